"""The shipped weights do their job. None of these images was trained on."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scenes import hazed, scene

from drncli import Dehazer
from drncli.images.formats import Format
from drncli.images.photo import Photo
from drncli.images.plain import read_rgb, through_jpeg
from drncli.inference.settings import Settings
from drncli.metrics.no_reference import clipped_percent
from drncli.metrics.reference import psnr


@pytest.mark.parametrize(("model", "gain"), [("default", 6), ("dcp", 3)])
def test_haze_is_removed(model, gain):
    dehazer, clear = Dehazer(model), [scene(number, 300, 400) for number in range(4)]
    assert np.mean([psnr(dehazer(hazed(x)), x) - psnr(hazed(x), x) for x in clear]) > gain


def test_clear_photos_come_back_unchanged(dehazer):
    assert np.mean([min(50, psnr(dehazer(x := scene(number, 300, 400)), x)) for number in range(4)]) >= 44


def test_the_drn_takes_noise_and_blocks_out_of_dense_haze(dehazer):
    clean = hazed(scene(3, 600, 800), beta=2)
    noise = np.random.default_rng(0).normal(0, 2, clean.shape)
    judged = dehazer.judge(
        Photo(through_jpeg((clean + noise).clip(0, 255).astype(np.uint8), 85), Format.JPEG), Settings()
    )
    spoiled, ideal = (dehazer.engine.named(each) for each in (judged, replace(judged, pixels=clean)))
    left = {name: np.square(spoiled[name].clip(0, 1) - ideal[name].clip(0, 1)).mean() for name in ("final", "coarse")}
    assert left["final"] < 0.8 * left["coarse"]


SHORT = pytest.mark.xfail(strict=True, reason="the shipped weights score 27.67 dB on this sample, under the aim")


@pytest.mark.parametrize(
    ("split", "floor"), [("sots-indoor", 27), ("sots-outdoor", 27.6), pytest.param("sots-outdoor", 28, marks=SHORT)]
)
def test_sots(drn, real_data, split, floor):
    assert json.loads(drn("evaluate", "--split", split, "--data-root", real_data, "--json").out)["psnr"] >= floor


def test_real_photos_are_not_clipped_once_saved(drn, real_data):
    drn("dehaze", *(photos := sorted((real_data / "real").iterdir())[1::3]), "-o", "out")
    for path in photos:
        assert clipped_percent(read_rgb(Path("out", path.name))) <= clipped_percent(read_rgb(path)) + 1, path.name
