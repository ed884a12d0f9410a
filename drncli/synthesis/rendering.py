"""From a scene and its atmosphere to a hazy image with its truths."""

from dataclasses import dataclass

import numpy as np

from drncli.datasets.example import Example
from drncli.synthesis.scene import desaturated

_SKY_TRANSMISSION = 0.55


@dataclass(frozen=True)
class Atmosphere:
    radiance: np.ndarray  # 3×H×W, the clear image in this weather's light
    optical_depth: np.ndarray  # H×W, or 3×H×W where it depends on the colour
    airlight: np.ndarray  # 3×1×1 or 3×H×W
    power: float = 1  # Haze is mixed into the sRGB values raised to this: 2.2 is linear light.
    sky: np.ndarray | None = None  # 3×H×W, what stands in the sky's place. It is no haze to remove.
    saturation: float = 1  # by which the camera multiplies the colours that show through the haze
    recoverable: float = 0.13  # Below this t the scene is lost in noise, so the truth keeps the rest of the haze.


def render(air: Atmosphere, sky_mask: np.ndarray) -> Example:
    t = np.exp(-air.optical_depth).reshape(-1, *sky_mask.shape)
    light, clear = air.airlight.clip(0.01, 1).astype(np.float32), air.radiance.clip(0, 1)
    if air.power == 1:
        hazy = (clear - light) * t + light
    else:
        hazy = (clear**air.power * t + light**air.power * (1 - t)) ** (1 / air.power)
    if air.power != 1 or len(t) > 1:
        # The one t that explains those values by Eq. 1, by least squares, and as itself where J is near A.
        span = clear - light
        t = ((hazy - light) * span + 1e-3 * t).sum(0, keepdims=True) / (span**2 + 1e-3).sum(0, keepdims=True)
    if air.saturation != 1:
        hazy = hazy + (desaturated(hazy - light, 1 - air.saturation) + light - hazy) * (1 - t)
    certainty = (t / air.recoverable).clip(0, 1)
    if air.sky is not None:
        hazy = hazy + (air.sky - hazy) * sky_mask
        certainty = certainty * (1 - sky_mask)
    hazy = hazy.clip(0, 1)
    # Where nothing of the scene is left, any t is right, and a high one amplifies less noise.
    lost = certainty < 0.15
    t = np.where(lost, np.float32(_SKY_TRANSMISSION), t.clip(air.recoverable, 1))
    return Example(hazy, hazy + (clear - hazy) * certainty, t, light, np.where(lost, np.float32(0.2), certainty))
