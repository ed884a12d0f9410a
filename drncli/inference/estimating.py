"""The second step, on the thumbnail alone: the model estimates the haze, and the strength and tone are fitted to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drncli.inference.lut import Lut
from drncli.inference.preparing import PreparedImage
from drncli.inference.runtimes.base import Runtime
from drncli.inference.settings import Colour, Settings
from drncli.model.postprocessing import fit_correction, greyness, probe_of
from drncli.model.results import Haze
from drncli.model.tone import Tone
from drncli.physics.scattering import scale_optical_depth


class HazeStats(NamedTuple):
    """What the model found in an image, averaged over it."""

    airlight: Colour
    transmission: float
    found: bool  # whether it found any haze


@dataclass(frozen=True)
class Estimate:
    """All that is decided for an image before its pixels are restored. It applies to the image at any size."""

    haze: Haze[np.ndarray]  # at the user's strength
    tone: Tone[np.ndarray]
    grey: np.ndarray  # 1×1×1×1: whether the image is black-and-white
    detail: float  # a factor on the DRN's correction
    found: bool  # whether the model found haze
    transmission: float  # the mean of t
    stops: float = 0  # the user's exposure, which follows the tone
    lut: Lut | None = None  # a set's correction, in place of Eq. 2, the tone and the exposure

    @property
    def stats(self) -> HazeStats:
        red, green, blue = self.haze.airlight.mean((0, 2, 3)).tolist()
        return HazeStats((red, green, blue), self.transmission, self.found)

    @property
    def changes_nothing(self) -> bool:
        if self.lut:
            return self.lut.changes_nothing
        toned = self.tone.amount.any() or self.tone.veil.any() or (self.tone.gain != 1).any()
        return not (self.haze.strength.any() or toned or self.stops)


def estimate_haze(runtime: Runtime, image: PreparedImage, airlight: Colour | None) -> Haze[np.ndarray]:
    """Run the model on the thumbnail. The user's `airlight` replaces the model's."""
    haze = runtime.estimate(image.thumbnail)
    if image.wraps:
        haze = haze._replace(coefficients=_seamless(haze.coefficients), airlight=_seamless(haze.airlight))
    if airlight is None:
        return haze
    # The fifth coefficient is dropped, since it would match the given airlight to each pixel's colour.
    return Haze(haze.coefficients[:, :4], np.array(airlight, np.float32).reshape(1, 3, 1, 1), haze.strength)


def fit_settings(runtime: Runtime, image: PreparedImage, haze: Haze[np.ndarray], settings: Settings) -> Estimate:
    """Fit the user's strength and tone to `haze`, which `estimate_haze` gave for the same airlight."""
    probe, one = probe_of(image.thumbnail), np.ones_like(haze.strength)
    inversion = runtime.invert(probe, haze._replace(strength=one))
    toned, trusted = settings.tone == "auto" and runtime.has_tone, settings.airlight is None
    sure = one if settings.force else haze.strength
    expose, neutralise = settings.exposure is None, settings.white_balance == "auto"
    strength, tone = fit_correction(
        probe, inversion, sure, one * settings.strength, one * toned, trusted, image.white, expose, neutralise
    )
    if image.wraps:
        tone = tone._replace(maps=_seamless(tone.maps))
    found, stops, grey = bool(haze.strength.any()), settings.exposure or 0, greyness(image.thumbnail)
    t = float(scale_optical_depth(inversion.transmission, strength).mean())
    return Estimate(haze._replace(strength=strength), tone, grey, settings.detail, found, t, stops, settings.lut)


def _seamless(grid: np.ndarray) -> np.ndarray:
    """Blend a map's left and right edges until they meet, as those of a 360° photo do."""
    columns = grid.shape[-1]
    to_edge = np.minimum(np.arange(columns), np.arange(columns)[::-1])
    share = (1 - to_edge / max(1, columns / 12)).clip(0, 1).astype(np.float32) / 2
    return grid + (grid[..., ::-1] - grid) * share
