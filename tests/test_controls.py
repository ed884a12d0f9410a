"""The exposure, the white balance, and dehazing where no haze is found."""

import json
from pathlib import Path

import numpy as np
import pytest
from clips import frames_of, rgb, write_clip
from scenes import gap, hazed, load, save, scene

from drncli import Dehazer, DrnError, DrnWarning
from drncli.batch.ledger import recipe_of
from drncli.images.colour import exposed
from drncli.images.icc import linear_to_srgb
from drncli.images.in_memory import from_array
from drncli.images.writing import Encoding
from drncli.inference.settings import Settings
from drncli.weights.reading import Weights


@pytest.fixture(scope="module")
def murky():
    """A dim, green and hazy photo, whose exposure and white balance the tone changes."""
    return (hazed(scene(0, 120, 160), 0.85, 1.4) * np.array([0.55, 0.63, 0.48])).astype(np.uint8)


def light(pixels):
    return ((pixels / 255 + 0.055) / 1.055) ** 2.4


def tone_of(engine, pixels, **options):
    settings = Settings.of(force=True, **options)
    return engine.estimate(engine.prepare(from_array(pixels), settings), settings).tone


@pytest.mark.parametrize("stops", [-2, -0.5, 1])
def test_a_stop_doubles_the_light(stops):
    levels = np.linspace(0, 0.25, 300, dtype=np.float32).reshape(1, 3, 10, 10)
    assert gap(exposed(linear_to_srgb(levels), stops), linear_to_srgb(levels * 2**stops)) < 1e-4


def test_raised_highlights_stay_apart_and_keep_their_hue():
    colours = np.linspace(0.5, 1, 50, dtype=np.float32) * np.float32([1, 0.8, 0.6])[None, :, None, None]
    before, after = light(colours[0, :, 0] * 255), light(exposed(colours, 2)[0, :, 0] * 255)
    assert np.diff(after[0]).min() > 0
    assert after[0, -1] == pytest.approx(1, abs=1e-4)
    assert gap(after / after[0], before / before[0]) < 1e-3


def test_each_control_turns_off_its_own_part_of_the_tone(engine, murky):
    auto, as_shot = tone_of(engine, murky), tone_of(engine, murky, exposure=0)
    tinted, neither = (tone_of(engine, murky, white_balance="keep", exposure=each) for each in ("auto", 0))
    assert auto.gain.prod() > 1.1 and np.ptp(auto.gain) > 0.02
    assert as_shot.gain.prod() == pytest.approx(1, abs=1e-4) and np.ptp(as_shot.gain) > 0.02
    assert tinted.gain.prod() > 1.1 and np.ptp(tinted.gain) == 0 and not tinted.shadows.any()
    assert (neither.gain == 1).all() and neither.amount == auto.amount > 0


@pytest.mark.parametrize("options", [{}, {"tone": "keep"}, {"strength": 0}])
def test_stops_count_from_the_exposure_as_shot(dehazer, murky, options):
    as_shot, darker = (dehazer(murky, exposure=stops, **options) for stops in (0, -1))
    assert np.median((light(darker) / light(as_shot))[as_shot > 60]) == pytest.approx(0.5, abs=0.01)
    assert gap(dehazer.outputs(murky, exposure=-1, **options).final * 255, darker) <= 1


@pytest.mark.parametrize("size", [(60, 80), (650, 800)])
def test_a_clear_photo_takes_an_exposure(dehazer, finds_no_haze, size):
    grey = np.full((*size, 3), 100, np.uint8)
    with pytest.warns(DrnWarning, match=r"no haze was found in it, but an exposure of \+1 changed it"):
        assert (dehazer(grey, exposure=1) == 138).all()
    assert gap(dehazer(grey, exposure=0), grey) == 0


def test_a_model_without_a_tone_takes_an_exposure(murky):
    prior = Dehazer("dcp", "cpu")
    assert prior(murky, exposure=1).mean() > 1.25 * prior(murky).mean()


def test_force_dehazes_where_no_haze_is_found(drn, hazy, finds_no_haze):
    assert "--force" in drn("dehaze", save("a.png", hazy), "-o", "plain").err
    forced = drn("dehaze", "a.png", "-o", "forced", "--force", "--json")
    assert gap(load("plain/a.png"), hazy) == 0
    assert load("forced/a.png").std() > 1.2 * hazy.std()
    assert "but --force changed it" in forced.err and "1 dehazed" in forced.err
    assert json.loads(forced.out)["haze_found"] is False
    assert "--force changed nothing" in drn("dehaze", "a.png", "-o", "none", "--force", "--strength=0").err


def test_clips_and_streams_take_the_controls(drn, dehazer, hazy, finds_no_haze):
    write_clip("a.mp4", [hazy] * 3)
    assert "1 dehazed" in drn("dehaze", "a.mp4", "-o", "out", "--exposure", "-1").err
    assert [round(light(rgb(frame)).mean() / light(hazy).mean(), 1) for frame in frames_of("out/a.mp4")] == [0.5] * 3
    options = {"force": True, "exposure": 0.5, "white_balance": "keep"}
    for frame in dehazer.stream([hazy] * 3, **options):
        assert gap(frame, dehazer(hazy, **options)) <= 2 < gap(frame, hazy)


@pytest.mark.parametrize("control", ["--exposure=0", "--white-balance=keep", "--force"])
def test_each_control_is_another_setting_in_the_record(drn, hazy, control):
    drn("dehaze", save("a.png", hazy), "-o", "out", control)
    assert "1 skipped" in drn("dehaze", "a.png", "-o", "out", control).err
    assert "other weights or settings" in drn("dehaze", "a.png", "-o", "out", status=1).err


def test_the_recipe_without_controls_is_that_of_earlier_releases():
    recorded = json.dumps(json.loads(recipe_of(Weights("dcp"), Settings.of(), Encoding()))[1])
    assert recorded == '{"strength": 1.0, "airlight": null, "tone": "auto", "detail": 1.0, "mask": null}'


@pytest.mark.parametrize("given", ["--exposure=bright", "--exposure=6", "--exposure=nan", "--white-balance=warm"])
def test_a_wrong_value_is_refused_by_name(drn, hazy, given):
    name = given[2:].partition("=")[0].replace("-", " ")
    assert f"Error: {name}" in drn("dehaze", save("a.png", hazy), "-o", "out", given, status=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize("options", [{"force": "no"}, {"exposure": None}, {"exposure": np.zeros(2)}])
def test_the_api_refuses_a_wrong_value(dehazer, hazy, options):
    with pytest.raises(DrnError, match=f"{next(iter(options))}.* must be"):
        dehazer(hazy, **options)


def test_a_preview_shows_the_controls_and_puts_them_in_its_commands(drn, hazy, finds_no_haze):
    drn("preview", save("a.png", hazy), "--strengths=1", "-o", "plain.html")
    drn("preview", "a.png", "--strengths=1", "--exposure=-0.5", "--white-balance=keep", "--force")
    plain, page = Path("plain.html").read_text(), Path("preview.html").read_text()
    assert "--exposure -0.5 --white-balance keep --force" in page
    assert page.count("data:image/jpeg") > plain.count("data:image/jpeg")
