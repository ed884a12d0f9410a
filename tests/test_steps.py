"""The engine's steps, taken apart, give what they give together."""

import numpy as np
import pytest
from scenes import gap, hazed, scene

from drncli import Dehazer
from drncli.images.formats import Format
from drncli.images.photo import Photo
from drncli.inference.estimating import estimate_haze, fit_settings
from drncli.inference.restoring import load_tile, restore_tile
from drncli.inference.settings import Settings


def test_each_choice_from_one_estimate_is_that_choice_alone(dehazer, engine, hazy):
    image = engine.prepare(Photo(hazy, Format.PNG), Settings())
    haze = estimate_haze(engine.runtime, image, None)
    for strength, tone in [(1.5, "auto"), (0.5, "keep"), (0.5, "auto"), (0, "auto")]:
        estimate = fit_settings(engine.runtime, image, haze, Settings(strength, tone=tone))
        assert gap(engine.restore(image, estimate), dehazer(hazy, strength=strength, tone=tone)) == 0


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize(
    "region", [np.s_[45:150, 51:203], np.s_[0:9, 0:9], np.s_[190:203, 250:261], np.s_[77:78, 0:261]]
)
def test_a_region_is_that_part_of_the_whole_result(region, strength):
    engine, settings = Dehazer(device="cpu", tile=64).engine, Settings(strength)
    image = engine.prepare(Photo(hazed(scene(0, 203, 261)), Format.PNG), settings)
    estimate = engine.estimate(image, settings)
    part = restore_tile(engine.runtime, image, load_tile(engine.runtime, image, region, True), estimate)
    whole = engine.restore(image, estimate)[region]
    assert part.shape == whole.shape
    assert gap(part, whole) <= 1
