from dataclasses import replace

import numpy as np
import pytest
from scenes import scene

from drncli.data.example import to_planes
from drncli.data.haze import add_haze
from drncli.data.skies import below_skyline, under_sky, with_taller_sky
from drncli.data.views import View, behind


def view(number, sky_rows=0):
    sky = np.zeros((60, 80), np.float32)
    sky[:sky_rows] = 1
    return View(to_planes(scene(number, 60, 80)), np.full_like(sky, 0.7), sky, measured=False)


@pytest.mark.parametrize("sky_rows", [0, 15])
@pytest.mark.parametrize("seed", range(4))
def test_a_foreground_hides_the_scene_and_gets_less_haze(seed, sky_rows):
    rng, far = np.random.default_rng(seed), view(0)
    both = behind(far, view(1, sky_rows), rng)
    near, away = both.near == 1, both.near == 0
    assert min(near.mean(), away.mean()) > 0.02
    np.testing.assert_array_equal(both.clear[:, away], far.clear[:, away])
    # As if measured, so that no noise is added to the depth.
    t = add_haze(replace(both, measured=True), "night", rng).transmission[0]
    assert t[near].min() > t[away].max()


def test_only_an_open_sky_is_made_taller():
    rng, closed = np.random.default_rng(0), view(0)
    assert with_taller_sky(closed, rng) is closed
    taller = with_taller_sky(view(0, 10), rng)
    rows = int(taller.sky[:, 0].sum())
    assert rows > 10
    np.testing.assert_array_equal(taller.clear[:, rows:], closed.clear[:, 10 : 70 - rows])


@pytest.mark.parametrize("sky_rows", [0, 15])
@pytest.mark.parametrize("seed", range(4))
def test_another_sky_fills_the_top_and_lies_farthest(seed, sky_rows):
    blue = np.broadcast_to(np.float32([0.1, 0.2, 0.9])[:, None, None], (3, 5, 9)).copy()
    result = under_sky(view(0, sky_rows), blue, np.random.default_rng(seed))
    sky = result.sky == 1
    assert result.clear.shape == (3, 60, 80)
    assert sky[0].all()
    assert not result.sky[-1].any()
    assert np.abs(result.clear[:, sky] - blue[:, 0, :1]).max() < 1e-5
    assert (result.depth[sky] == 1).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_painted_sky_is_smoother_than_the_scene(seed):
    result = under_sky(view(0, 15), None, np.random.default_rng(seed))
    steps = np.abs(np.diff(result.clear, axis=2)).mean((0, 2))
    assert 0 <= result.clear.min() <= result.clear.max() <= 1
    assert steps[:10].mean() < steps[-10:].mean()


def test_the_view_below_a_skyline_has_no_sky():
    assert not below_skyline(view(0, 20)).sky.any()
