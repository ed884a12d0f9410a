"""Holding the estimate of the haze steady from frame to frame.

Only the estimate is averaged over time, never pixels, and its fine part only where nothing moved.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from drncli.inference.engine import Scene
from drncli.model.base import Haze, Model
from drncli.model.sampling import whole
from drncli.physics.scattering import deepened, keep_range, unscatter

_MEMORY = 0.7  # seconds over which the past fades to 1/e
_STILL = 0.008  # a cell whose value changed by much more than this has moved
_CUT = 0.3  # change of an 8×8 copy, as a share of the two frames' contrast
_PROBE = (64, 64)


@dataclass(frozen=True)
class _Past:
    time: float
    probe: Tensor
    haze: Haze
    depth: Tensor  # mean optical depth
    shift: Tensor  # mean change of brightness that dehazing makes


class Steadier:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._past: _Past | None = None

    @torch.inference_mode()
    def __call__(self, scene: Scene, time: float) -> Scene:
        """`scene`, the frame at `time` seconds, with its haze steadied. Frames must come in order."""
        probe, haze, past = F.adaptive_avg_pool2d(scene.view, _PROBE), scene.haze, self._past
        t, airlight = self._model.maps(probe, haze, whole(probe))
        depth, shift = -t.log().mean(), _shift(probe, t, airlight)
        if past is not None and not _is_cut(past.probe, probe):
            kept = math.exp(-max(time - past.time, 1e-3) / _MEMORY)
            depth, shift = torch.lerp(depth, past.depth, kept), torch.lerp(shift, past.shift, kept)
            moved = F.max_pool2d((probe - past.probe).abs().mean(1, keepdim=True), 5, 1, 2)
            still = F.interpolate(torch.exp(-((moved / _STILL) ** 2)), haze.field.shape[-2:], mode="bilinear")
            field = torch.lerp(haze.field, past.haze.field, still * kept**4)
            haze = Haze(field, torch.lerp(haze.airlight, past.haze.airlight, kept), torch.ones_like(haze.level))
            haze = haze._replace(level=haze.level * self._level_for(probe, haze, depth, shift))
        self._past = _Past(time, probe, haze, depth, shift)
        return replace(scene, haze=haze)

    def _level_for(self, probe: Tensor, haze: Haze, depth: Tensor, shift: Tensor) -> Tensor:
        """The level that gives the steady optical depth, corrected to give the steady brightness."""
        if depth < 1e-4:
            return torch.zeros_like(depth)
        t, airlight = self._model.maps(probe, haze, whole(probe))
        level = start = (depth / -t.log().mean().clamp(max=-1e-3)).clamp(max=3)
        for _ in range(2):  # Newton's method, damped where the level hardly affects the brightness.
            here = _shift(probe, deepened(t, level), airlight)
            slope = (_shift(probe, deepened(t, level + 0.02), airlight) - here) / 0.02
            level = (level + (shift - here) * slope / (slope**2 + 1e-4)).clamp(start * 0.7, start * 1.4)
        return level


def _shift(probe: Tensor, t: Tensor, airlight: Tensor) -> Tensor:
    return (keep_range(unscatter(probe, t, airlight), probe) - probe).mean()


def _is_cut(before: Tensor, after: Tensor) -> bool:
    before, after = F.adaptive_avg_pool2d(before, 8), F.adaptive_avg_pool2d(after, 8)
    contrast = before.std((2, 3)).mean() + after.std((2, 3)).mean()
    return bool((after - before).abs().mean() > _CUT * contrast + 0.005)
