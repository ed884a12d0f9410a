"""Haze4K and RESIDE-6K, which mix indoor and outdoor scenes and have a part to train on and a part to score."""

import json

import numpy as np
import pytest
from scenes import TINY_DEFAULT, hazed, save, scene, sets, write_pairs

from drncli.datasets.catalogue import paired_set
from drncli.datasets.layouts import find_pairs

HAZE4K = {"1_0.68_0.66.png": "1.png", "2_0.59_1.95.png": "2.png", "1400_1.0_1.2.png": "1400.png"}
TEST = {"1_0.89_1.56.png": "1.png", "2_0.93_1.66.png": "2.png"}
SIX_K = [
    {name: name for name in names} for names in (["1.jpg", "2.jpg", "1400.jpg"], ["0001_0.8_0.2.jpg", "1400_1.png"])
]


@pytest.mark.parametrize(
    ("name", "places", "folders", "files"),
    [
        ("haze4k", ("Haze4K/Haze4K/train", "Haze4K/Haze4K/test"), ("haze", "gt"), (HAZE4K, TEST)),
        ("haze4k", ("HAZE4K/train", "HAZE4K/test"), ("hazy", "clear"), (HAZE4K, TEST)),
        ("haze4k", ("haze4k/Haze4K-T", "haze4k/Haze4K-V"), ("IN", "GT"), (HAZE4K, TEST)),
        ("reside-6k", ("RESIDE-6K/RESIDE-6K/train", "RESIDE-6K/RESIDE-6K/test"), ("hazy", "GT"), SIX_K),
    ],
)
def test_one_name_trains_on_one_part_and_scores_the_other(drn, name, places, folders, files):
    for place, names in zip(places, files, strict=True):
        write_pairs(f"data/{place}", names, *folders)
    report = json.loads(drn("evaluate", "--split", name, "--json").out)
    assert [image["name"] for image in report["input"]["images"]] == list(files[1])
    assert (report["split"], report["official_count"]) == (f"{name}-test", 1000)
    trained = drn("train", "--data", name, "--steps", 1, "-o", "run", *sets(*TINY_DEFAULT))
    assert f"{name}: 3 pairs; left out 0" in trained.err
    assert "is a test set" in drn("train", "--data", f"{name}-test", "-o", "other", status=2).err


def test_haze4k_gives_t_and_airlight_and_its_repeated_truths_are_one_scene(tmp_path):
    folder = write_pairs(tmp_path / "Haze4K/train", HAZE4K, "haze", "gt")
    save(folder / "haze/3_0.7_0.9.png", hazed(scene(0)))
    save(folder / "gt/3.png", scene(0))
    save(folder / "trans/3.png", np.full((48, 64), 51, np.uint8))
    pairs = {pair.clear.stem: pair for pair in paired_set("haze4k", tmp_path).require_sound()}
    assert {number: pair.scene for number, pair in pairs.items()} == {"1": "1", "2": "2", "3": "1", "1400": "1400"}
    loaded = pairs["3"].load()
    assert (loaded.transmission.mean(), *loaded.airlight) == pytest.approx((0.2, 0.7, 0.7, 0.7))


def test_fields_that_could_be_in_either_order_give_no_airlight(tmp_path):
    write_pairs(tmp_path, {"1_0.6_0.9.png": "1.png"})
    assert find_pairs(tmp_path, for_training=True).pairs[0].airlight is None
