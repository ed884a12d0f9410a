"""Smoothing the estimate from frame to frame, against flicker.

Only the estimate is averaged over time, never pixels, and its fine part only where nothing moved.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np

from drncli.images.limits import keep_range
from drncli.inference.engine import Estimate
from drncli.inference.runtimes.base import Runtime
from drncli.model.finishing import Tone
from drncli.model.results import Haze
from drncli.physics.scattering import unscatter

_MEMORY = 0.7  # seconds over which the past fades to 1/e
_STILL = 0.008  # a cell whose value changed by much more than this has moved
_CUT = 0.3  # change of an 8×8 copy, as a share of the two frames' contrast
_PROBE = 64
Value = TypeVar("Value", float, np.ndarray)


@dataclass(frozen=True)
class _Past:
    time: float
    probe: np.ndarray
    haze: Haze[np.ndarray]
    tone: Tone[np.ndarray]
    depth: float  # mean optical depth
    shift: float  # mean change of brightness that dehazing makes


class TemporalSmoother:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._past: _Past | None = None

    def __call__(self, estimate: Estimate, time: float) -> Estimate:
        """`estimate`, of the frame at `time` seconds, smoothed. Frames must come in order."""
        probe, haze, past = _pooled(estimate.thumbnail, _PROBE), estimate.haze, self._past
        tone = estimate.tone
        _, _, t, airlight, _ = self._runtime.invert(probe, haze)
        depth, shift = _depth(t), _shift(probe, unscatter(probe, t, airlight))
        if past is not None and not _is_cut(past.probe, probe):
            kept = math.exp(-max(time - past.time, 1e-3) / _MEMORY)
            depth, shift = _mixed(depth, past.depth, kept), _mixed(shift, past.shift, kept)
            tone = Tone(*(_mixed(now, before, kept) for now, before in zip(tone, past.tone, strict=True)))
            moved = cv2.dilate(abs(probe - past.probe).mean((0, 1)), np.ones((5, 5), np.uint8))
            still = cv2.resize(np.exp(-((moved / _STILL) ** 2)), haze.coefficients.shape[:1:-1])
            coefficients = _mixed(haze.coefficients, past.haze.coefficients, still * kept**4)
            haze = Haze(coefficients, _mixed(haze.airlight, past.haze.airlight, kept), np.ones_like(haze.strength))
            haze = haze._replace(strength=haze.strength * self._strength_for(probe, haze, depth, shift))
        self._past = _Past(time, probe, haze, tone, depth, shift)
        return replace(estimate, haze=haze, tone=tone)

    def _strength_for(self, probe: np.ndarray, haze: Haze[np.ndarray], depth: float, shift: float) -> float:
        """The strength that gives the steady optical depth, corrected to give the steady brightness."""
        if abs(depth) < 1e-4:
            return 0
        _, _, t, airlight, _ = self._runtime.invert(probe, haze)
        strength = start = min(3, max(-3, depth / max(1e-3, _depth(t))))
        for _ in range(2):  # Newton's method, damped where the strength hardly affects the brightness.
            here = _shift(probe, unscatter(probe, t**strength, airlight))
            slope = (_shift(probe, unscatter(probe, t ** (strength + 0.02), airlight)) - here) / 0.02
            strength = sorted((start * 0.7, strength + (shift - here) * slope / (slope**2 + 1e-4), start * 1.4))[1]
        return strength


def _mixed(now: Value, before: Value, kept: Value | float) -> Value:
    return now + (before - now) * kept


def _pooled(image: np.ndarray, side: int) -> np.ndarray:
    return np.stack([cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA) for plane in image[0]])[None]


def _depth(t: np.ndarray) -> float:
    return -float(np.log(t).mean())


def _shift(probe: np.ndarray, result: np.ndarray) -> float:
    return float((keep_range(result, probe) - probe).mean())


def _is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    before, after = _pooled(before, 8), _pooled(after, 8)
    contrast = before.std((2, 3)).mean() + after.std((2, 3)).mean()
    return bool(abs(after - before).mean() > _CUT * contrast + 0.005)
