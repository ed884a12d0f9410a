"""The atmospheric scattering model, on arrays or tensors alike.

Images and airlight are N×3×H×W, t is N×1×H×W; all broadcast.
"""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", np.ndarray, "Tensor")

MIN_TRANSMISSION = 0.05
_SHADOW_KEPT, _HIGHLIGHT_KEPT = 0.03, 0.15
_HEADROOM = 3 / 255  # so that neither rounding nor JPEG takes a value the rest of the way


def transmission(depth: "Tensor", beta: "Tensor | float") -> "Tensor":
    """t = exp(−β·d)."""
    return (-beta * depth).exp()


def transmission_from_logit(logit: "Tensor") -> "Tensor":
    """A network's unbounded output as a t between the floor and 1."""
    return logit.sigmoid() * (1 - MIN_TRANSMISSION) + MIN_TRANSMISSION


def deepened(t: "Tensor", factor: "Tensor") -> "Tensor":
    """The transmission with `factor` times the optical depth: t ** factor, by a quicker way."""
    return (t.log() * factor).exp()


def scatter(scene: Array, t: Array, airlight: Array) -> Array:
    """Eq. 1: I = J·t + A·(1 − t)."""
    return scene * t + airlight * (1 - t)


def unscatter(hazy: Array, t: Array, airlight: Array) -> Array:
    """Eq. 2: J = (I − A·(1 − t)) / t, as I + (I − A)·(1/t − 1) so that t = 1 returns I exactly."""
    return hazy + (hazy - airlight) * (1 / t.clip(min=MIN_TRANSMISSION) - 1)


def keep_range(result: Array, hazy: Array) -> Array:
    """Bring `result` into [0, 1], keeping a share of each value's distance from black and from white.

    Where t was underestimated, shadows and highlights are then compressed instead of clipped.
    """
    floor = (hazy * _SHADOW_KEPT + _HEADROOM).clip(max=hazy)
    ceiling = (hazy * _HIGHLIGHT_KEPT + (1 - _HIGHLIGHT_KEPT - _HEADROOM)).clip(min=hazy)
    return result.clip(min=floor).clip(max=ceiling)
