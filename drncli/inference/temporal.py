"""Smoothing the estimate from frame to frame, against flicker.

Only the estimate is averaged over time, never pixels, and its fine part along the optical flow. What is held
steady is the change that dehazing makes to the brightness, so the input's own changes pass through.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np

from drncli.images.arrays import resized
from drncli.images.limits import keep_range
from drncli.inference.engine import Estimate
from drncli.inference.runtimes.base import Runtime
from drncli.model.finishing import Tone, apply_tone
from drncli.model.results import Haze

_MEMORY = 0.7  # seconds over which the past fades to 1/e
_DRIFT = 10 / 255  # a second: the fastest that dehazing may change the mean brightness
_STILL = 0.025  # a cell that differs by much more than this from where the flow says it was shows something new
_CUT = 0.3  # change of an 8×8 copy that exposure does not explain, as a share of the two frames' contrast
_PROBE = 64
_UNSEEN = 1e-3  # an optical depth or a change of brightness that is too small to see
Value = TypeVar("Value", float, np.ndarray)


@dataclass(frozen=True)
class _Frame:
    time: float
    probe: np.ndarray  # 1×3×h×w, a small copy
    guide: np.ndarray  # a grey copy with its contrast evened out, for the optical flow
    weights: np.ndarray | float  # the mask at that size, from 0 to 1
    haze: Haze[np.ndarray]
    tone: Tone[np.ndarray]
    depth: float  # mean optical depth
    shift: float  # mean change of brightness that dehazing makes


class TemporalSmoother:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._past: _Frame | None = None

    def __call__(self, estimate: Estimate, time: float) -> Estimate:
        """`estimate`, of the frame at `time` seconds, smoothed. Frames must come in order."""
        probe, haze, tone, past = _pooled(estimate.thumbnail, _PROBE), estimate.haze, estimate.tone, self._past
        weights = 1.0 if estimate.mask is None else resized(estimate.mask, _PROBE, _PROBE) / np.float32(255)
        coarse, _, t, _, _ = self._runtime.invert(probe, haze)
        frame = _Frame(
            time,
            probe,
            _guide(estimate.thumbnail),
            weights,
            haze,
            tone,
            _depth(t),
            _shift(probe, weights, coarse, tone),
        )
        if past is not None and _same_shot(past, frame):
            steady = self._steadied(frame, past)
            if not estimate.changes_nothing or max(abs(steady.depth), abs(steady.shift)) > _UNSEEN:
                frame = steady
        self._past = frame
        return replace(estimate, haze=frame.haze, tone=frame.tone)

    def _steadied(self, now: _Frame, past: _Frame) -> _Frame:
        elapsed = max(now.time - past.time, 1e-3)
        kept, exposure = math.exp(-elapsed / _MEMORY), _exposure(past.probe, now.probe)
        flow = self._flow.calc(now.guide, past.guide, None)  # type: ignore[call-overload]
        change = abs(now.probe - _warped(past.probe, flow)).mean((0, 1))
        still = np.exp(-((cv2.dilate(change, np.ones((3, 3), np.uint8)) / _STILL) ** 2))
        lag = (_warped(past.haze.airlight, flow) * exposure - now.haze.airlight) * kept
        coefficients = _warped(past.haze.coefficients, flow)
        even = lag.mean((2, 3), keepdims=True)
        haze = Haze(
            _mixed(now.haze.coefficients, coefficients, _on_grid(still, coefficients) * kept**3),
            (now.haze.airlight + even + (lag - even) * _on_grid(still, lag)).clip(0, 1),
            np.ones_like(now.haze.strength),
        )
        depth = _mixed(now.depth, past.depth, kept)
        strength = depth / max(_UNSEEN, _depth(self._runtime.invert(now.probe, haze).transmission))
        haze = haze._replace(strength=haze.strength * min(3, max(-3, strength)))

        # Darkening goes with the input's brightness, as in a fade. Brightening must not, or it would enlarge a jump.
        ratio = float((now.probe.mean() + _UNSEEN) / (past.probe.mean() + _UNSEEN))
        before = past.shift * (ratio if past.shift < 0 else 1)
        shift = before + min(_DRIFT * elapsed, max(-_DRIFT * elapsed, (now.shift - before) * (1 - kept)))
        tone = Tone(*(_mixed(ours, theirs, kept) for ours, theirs in zip(now.tone, past.tone, strict=True)))
        tone, shift = _with_shift(now, self._runtime.invert(now.probe, haze).coarse, tone, shift)
        return replace(now, haze=haze, tone=tone, depth=depth, shift=shift)


def _with_shift(frame: _Frame, coarse: np.ndarray, tone: Tone[np.ndarray], shift: float) -> tuple[Tone, float]:
    """`tone` with the gain that comes nearest to `shift`, by Newton's method, and the shift that it gives."""

    def scaled(factor: float) -> Tone[np.ndarray]:
        return tone._replace(gain=tone.gain * factor)

    def shift_at(factor: float) -> float:
        return _shift(frame.probe, frame.weights, coarse, scaled(factor))

    own = float((frame.tone.gain / tone.gain).mean())
    factor, here = 1.0, shift_at(1)
    for _ in range(3):
        slope = (shift_at(factor + 0.02) - here) / 0.02
        factor = min(2 * own, max(own / 4, factor + (shift - here) * slope / (slope**2 + 1e-6)))
        here = shift_at(factor)
    return scaled(factor), here


def _mixed(now: Value, before: Value, kept: Value | float) -> Value:
    return now + (before - now) * kept


def _guide(thumbnail: np.ndarray) -> np.ndarray:
    return cv2.equalizeHist(cv2.convertScaleAbs(resized(thumbnail[0, 1], 256, 256), alpha=255))


def _warped(grid: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The last frame's `grid`, moved to where its content is now."""
    height, width = grid.shape[2:]
    shift = resized(flow, height, width) * np.array([width, height], np.float32) / len(flow)
    places = shift + np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0)
    across, down = cv2.split(places)
    return np.stack([cv2.remap(p, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for p in grid[0]])[
        None
    ]


def _on_grid(plane: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return resized(plane, *grid.shape[2:])


def _pooled(image: np.ndarray, side: int) -> np.ndarray:
    return np.stack([cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA) for plane in image[0]])[None]


def _depth(t: np.ndarray) -> float:
    return -float(np.log(t).mean())


def _shift(probe: np.ndarray, weights: np.ndarray | float, coarse: np.ndarray, tone: Tone[np.ndarray]) -> float:
    return float(((keep_range(apply_tone(coarse, probe, tone), probe) - probe) * weights).mean())


def _exposure(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The factor by which each channel changed, as 1×3×1×1. It is a median, so what moves counts little."""
    lit = (before + after).max(1)[0] > 0.04
    return np.median(((after + 0.01) / (before + 0.01))[..., lit | ~lit.any()], axis=2)[..., None, None]


def _same_shot(past: _Frame, now: _Frame) -> bool:
    if any(ours.shape != theirs.shape for ours, theirs in zip(now.haze, past.haze, strict=True)):
        return False
    before, after = _pooled(past.probe, 8), _pooled(now.probe, 8)
    before = before * (after.mean() / max(before.mean(), _UNSEEN))
    contrast = before.std((2, 3)).mean() + after.std((2, 3)).mean()
    return bool(abs(after - before).mean() <= _CUT * contrast + 0.005)
