"""The atmospheric scattering model. Images and airlight are N×3×H×W, t is N×1×H×W; all broadcast."""

import torch
from torch import Tensor

MIN_TRANSMISSION = 0.05
_SHADOW_KEPT, _HIGHLIGHT_KEPT = 0.03, 0.15
_HEADROOM = 3 / 255  # so that neither rounding nor JPEG takes a value the rest of the way


def transmission(depth: Tensor, beta: Tensor | float) -> Tensor:
    """t = exp(−β·d)."""
    return torch.exp(-beta * depth)


def transmission_from_logit(logit: Tensor) -> Tensor:
    """A network's unbounded output as a t between the floor and 1."""
    return torch.sigmoid(logit) * (1 - MIN_TRANSMISSION) + MIN_TRANSMISSION


def deepened(t: Tensor, factor: Tensor) -> Tensor:
    """t ** factor: the transmission with `factor` times the optical depth."""
    if not torch.compiler.is_compiling() and bool((factor == 1).all()):
        return t
    return torch.exp(torch.log(t) * factor)


def scatter(scene: Tensor, t: Tensor, airlight: Tensor) -> Tensor:
    """Eq. 1: I = J·t + A·(1 − t)."""
    return scene * t + airlight * (1 - t)


def gain(t: Tensor) -> Tensor:
    """1/t − 1, with a floor on t: how much contrast Eq. 2 adds. Zero where there is no haze."""
    return t.clamp(min=MIN_TRANSMISSION).reciprocal() - 1


def unscatter(hazy: Tensor, t: Tensor, airlight: Tensor) -> Tensor:
    """Eq. 2: J = (I − A·(1 − t)) / t, as I + (I − A)·(1/t − 1) so that t = 1 returns I exactly."""
    return torch.addcmul(hazy, hazy - airlight, gain(t))


def keep_range(result: Tensor, hazy: Tensor) -> Tensor:
    """Bring `result` into [0, 1], keeping a share of each value's distance from black and from white.

    Where t was underestimated, shadows and highlights are then compressed instead of clipped.
    """
    floor = (hazy * _SHADOW_KEPT).add_(_HEADROOM).clamp_(max=hazy)
    ceiling = (hazy * _HIGHLIGHT_KEPT).add_(1 - _HIGHLIGHT_KEPT - _HEADROOM).clamp_(min=hazy)
    return torch.minimum(torch.maximum(result, floor), ceiling)
