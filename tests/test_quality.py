"""The shipped weights do their job. None of these images was trained on."""

import json
from pathlib import Path

import numpy as np
import pytest
import real_haze
from detail_gain import detail_gains
from scenes import hazed, load, scene
from skimage import data

from drncli import Dehazer
from drncli.datasets.clear_images import find_clear_images
from drncli.images.plain import read_rgb
from drncli.metrics.no_reference import clipped_percent
from drncli.metrics.reference import psnr
from drncli.synthesis.source import split_clear_images
from drncli.weights.store import load_network


@pytest.fixture(scope="module")
def real(real_data):
    return real_haze.real_photos(real_data / "real")


@pytest.mark.parametrize(("model", "gain"), [("default", 6), ("dcp", 3)])
def test_haze_is_removed(model, gain):
    dehazer, clear = Dehazer(model), [scene(number, 300, 400) for number in range(4)]
    assert np.mean([psnr(dehazer(hazed(x), tone="keep"), x) - psnr(hazed(x), x) for x in clear]) > gain


def test_clear_photos_come_back_unchanged(dehazer):
    assert np.mean([min(50, psnr(dehazer(x := scene(number, 300, 400)), x)) for number in range(4)]) >= 42


def test_the_drn_brings_spoiled_input_nearer_the_truth():
    gains = detail_gains(load_network("default"), [data.astronaut(), data.coffee(), data.chelsea()])
    assert gains["noisy JPEGs"] >= 1
    assert gains["soft input"] >= 1


def test_the_drn_on_held_out_sharp_photos(real_data):
    held = [frame.load()[0] for frame in split_clear_images(find_clear_images(real_data / "sharp"), 0.1)[1]]
    gains = detail_gains(load_network("default"), held)
    assert gains["noisy JPEGs"] >= 1
    assert gains["clean input"] >= -0.2


def test_real_photos_are_neither_untouched_nor_dark(dehazer, real):
    results = {name: dehazer(photo) for name, photo in real.items()}
    assert len(real_haze.untouched(real, results)) <= 3
    assert real_haze.too_dark(real, results) == []


def test_real_photos_keep_their_correction_beside_things_without_haze(dehazer, real):
    assert min(real_haze.kept_corrections(list(real.values()), dehazer).values()) >= 0.92


@pytest.mark.parametrize(("split", "floor"), [("sots-indoor", 27.47), ("sots-outdoor", 26.67), ("o-haze", 19.5)])
def test_the_test_sets_are_within_1_db_of_release_0_3(drn, real_data, split, floor):
    assert json.loads(drn("evaluate", "--split", split, "--data-root", real_data, "--json").out)["psnr"] >= floor


def test_real_photos_are_not_clipped_once_saved(drn, real_data):
    drn("dehaze", *(photos := sorted((real_data / "real").iterdir())[1::3]), "-o", "out")
    for path in photos:
        assert clipped_percent(read_rgb(Path("out", path.name))) <= clipped_percent(read_rgb(path)) + 1, path.name


def test_paper_is_left_alone_and_a_distance_is_not(dehazer, real_data):
    paper, framed = (load(real_data.parent / "cases" / name) for name in ("paper.jpg", "clear-foreground.jpg"))
    assert real_haze.change(dehazer(paper), paper) < 1
    assert real_haze.change(dehazer(framed)[:180, 80:], framed[:180, 80:]) > 10
