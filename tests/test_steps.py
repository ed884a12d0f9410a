"""`Dehazer`'s steps, taken apart, give what they give together."""

import numpy as np
import pytest
from scenes import gap, hazed, scene

from drncli import Dehazer
from drncli.images.formats import Format
from drncli.images.photo import Photo
from drncli.inference.settings import Settings


def test_each_choice_from_one_estimate_is_that_choice_alone(dehazer, hazy):
    choices = [(1.5, "auto"), (0.5, "keep"), (0.5, "auto"), (0, "auto")]
    estimates = dehazer.estimates(Photo(hazy, Format.PNG), Settings(), choices)
    for (strength, tone), estimate in zip(choices, estimates, strict=True):
        assert gap(dehazer.restore(estimate), dehazer(hazy, strength=strength, tone=tone)) == 0


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize("region", [np.s_[45:150, 51:203], np.s_[:9, :9], np.s_[190:, 250:999], np.s_[77:78, :]])
def test_a_region_is_that_part_of_the_whole_result(region, strength):
    dehazer = Dehazer(device="cpu", tile=64)
    estimate = dehazer.estimate(Photo(hazed(scene(0, 203, 261)), Format.PNG), Settings(strength))
    part, whole = dehazer.restore(estimate, region), dehazer.restore(estimate)[region]
    assert part.shape == whole.shape
    assert gap(part, whole) <= 1
