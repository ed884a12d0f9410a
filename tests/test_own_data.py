"""Users' own folders: what is paired, what is refused, and which scenes are kept out of training."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import hazed, load, save, scene, write_pairs

from drncli.config.loading import load_config
from drncli.datasets import sots
from drncli.datasets.layouts import find_pairs
from drncli.errors import DrnError
from drncli.training.sources import canonical_source, open_sources

SAME = {f"{number}.png": f"{number}.png" for number in range(3)}


def scenes_trained_on(data, allow=False):
    sources = open_sources([canonical_source(data)], Path("data"), load_config("default"), allow, lambda _: None)
    return sum(source.scenes + source.held_scenes for source in sources)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("hazy", "clear"),
    [
        ("Hazy Images", "Clear Images"),
        ("foggy", "clear"),
        ("input", "label"),
        ("HazyImages", "GroundTruth"),
        ("haze", "haze-free"),
        ("smoke_imgs", "no smoke"),
        ("LQ", "HQ"),
    ],
)
def test_the_usual_folder_names_are_paired(hazy, clear):
    folder = write_pairs("set", SAME, hazy, clear)
    for training in (True, False):
        pairs = find_pairs(folder, training).require_sound()
        assert [(pair.hazy, pair.clear) for pair in pairs] == [(folder / hazy / n, folder / clear / n) for n in SAME]
    with pytest.raises(DrnError, match="holds hazy images"):
        scenes_trained_on(f"set/{hazy}")
    assert scenes_trained_on(f"set/{clear}") == 3


@pytest.mark.parametrize(
    ("hazy", "clear"),
    [("{}_foggy", "{}_clear"), ("input-{}", "target-{}"), ("{}_hazy", "{}"), ("{}_haze", "{}_haze_free")],
)
def test_the_usual_file_names_are_paired_in_one_folder(hazy, clear):
    names = {f"{hazy.format(number)}.png": f"{clear.format(number)}.png" for number in range(3)}
    pairs = find_pairs(write_pairs("set", names, ".", "."), for_training=True).require_sound()
    assert {pair.name: pair.clear.name for pair in pairs} == names


def test_folders_for_training_and_for_testing_are_never_mixed():
    for part in ("train", "test"):
        write_pairs("set", SAME, f"{part}_hazy", f"{part}_gt")
    for training, part in ((True, "train"), (False, "test")):
        pair = find_pairs(Path("set"), training).pairs[0]
        assert (pair.hazy.parent.name, pair.clear.parent.name) == (f"{part}_hazy", f"{part}_gt")


@pytest.mark.parametrize(
    ("hazy", "clear"), [("A", "B"), ("before", "after"), ("noisy", "clear"), ("foggy", "sunny"), ("x/1/A", "x/1/B")]
)
def test_what_looks_like_pairs_but_cannot_be_told_is_refused(drn, hazy, clear):
    write_pairs("set", SAME, hazy, clear)
    assert "folders named hazy and clear" in drn("train", "--data", "set", "--steps", 1, status=1).err
    assert "--clear" in drn("evaluate", "--split", "set", status=1).err


def test_pairs_are_not_scored_as_if_all_were_hazy(drn):
    write_pairs("set", SAME, "foggy", "clear")
    assert "--split" in drn("evaluate", "--hazy", "set", status=2).err


def test_equal_names_alone_do_not_make_pairs():
    for number in range(2):
        save(f"photos/2019/IMG_{number}.png", scene(number))
        save(f"photos/2020/IMG_{number}.png", scene(number + 2))
    shutil.copytree("photos/2019", "photos/backup")
    assert scenes_trained_on("photos") == 6


@pytest.mark.parametrize("name", ["{}.png", "{}_1.png", "{}_hazy.png", "{}_0.85_1.32.png"])
def test_other_sets_keep_the_numbers_that_sots_has(name):
    write_pairs("mine", {name.format(number): f"{number}.png" for number in (1399, 1400, 1449)})
    write_pairs("data/SOTS/indoor", {"1449_1.png": "1449.png", "1400_1.png": "1400.png"})
    assert (scenes_trained_on("mine"), scenes_trained_on("mine/clear")) == (3, 3)


@pytest.mark.parametrize("sign", ["folder", "name", "size", "picture"])
def test_sots_indoor_is_known_by_more_than_its_numbers(sign):
    folder, name = "ITS" if sign == "folder" else "mine", "{}_1_0.9.png" if sign == "name" else "{}_1.png"
    write_pairs(folder, {name.format(number): f"{number}.png" for number in (1400, 7)})
    if sign == "size":
        save("mine/hazy/1400_1.png", scene(0, 460, 620))
        save("mine/clear/1400.png", scene(0, 480, 640))
    elif sign == "picture":
        write_pairs("data/SOTS/indoor", {"1400_1.png": "1400.png"})
    assert (scenes_trained_on(folder), scenes_trained_on(f"{folder}/clear")) == (1, 1)


@pytest.mark.parametrize("folder", ["OTS/clear", "data/OTS_BETA/clear/clear_images", "renamed"])
def test_the_clear_photos_of_ots_alone_lose_their_sots_scenes_or_stop(monkeypatch, folder):
    for number in range(3):
        save(f"{folder}/000{number + 1}.jpg", scene(number))
    write_pairs("data/SOTS/outdoor", {"0001_0.8_0.2.jpg": "0001.png", "0002_1_0.08.jpg": "0002.png"})
    with pytest.raises(DrnError, match="only 2 of"):
        scenes_trained_on(folder)
    monkeypatch.setattr(sots, "OUTDOOR_SCENES", 2)
    assert scenes_trained_on(folder) == 1


def test_photos_that_only_share_the_ids_of_sots_outdoor_are_kept():
    for number in (1, 2):
        save(f"mine/000{number}.jpg", scene(number + 1))
    write_pairs("data/SOTS/outdoor", {"0001_0.8_0.2.jpg": "0001.png", "0002_1_0.08.jpg": "0002.png"})
    assert scenes_trained_on("mine") == 2


@pytest.mark.parametrize("place", ["data/ITS", "RESIDE/ITS"])
def test_reside_in_capitals(place):
    write_pairs(place, {"1_1_0.9.png": "1.png", "2_1_0.9.png": "2.png"})
    write_pairs(Path(place).with_name("SOTS") / "indoor", {"1400_1.png": "1400.png"})
    assert scenes_trained_on("RESIDE") == 2


@pytest.mark.parametrize("width", [48, 64])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_predictions_that_lost_the_orientation_are_scored_upright(drn, orientation, width):
    exif = Image.Exif()
    exif[0x0112] = orientation
    save("set/clear/a.png", scene(0, 48, width), exif=exif)
    save("set/hazy/a.png", hazed(scene(0, 48, width)), exif=exif)
    save("stored/a.png", load("set/hazy/a.png"))
    save("noise/a.png", np.random.default_rng(0).integers(256, size=(48, width, 3), dtype=np.uint8), exif=exif)
    predictions = [f"--predictions={folder}" for folder in ("stored", "set/hazy", "noise")]
    done = drn("evaluate", "--split", "set", *predictions, "--json")
    report = json.loads(done.out)
    assert [method["psnr"] for method in report["methods"][:2]] == [report["input"]["psnr"]] * 2
    assert [line.split(":")[1] for line in done.err.splitlines()] == [" stored"] * (orientation != 1)
