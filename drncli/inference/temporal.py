"""Smoothing the estimate from frame to frame, against flicker.

Only the estimate is averaged over time, never pixels, and its fine part along the optical flow. What is held
steady is the change that dehazing makes to the brightness, so the input's own changes pass through.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from drncli.images.arrays import resized
from drncli.images.limits import keep_range
from drncli.inference.engine import Engine
from drncli.inference.estimating import Estimate
from drncli.inference.motion import PROBE, Motion, MotionTracker, warped
from drncli.inference.preparing import PreparedImage
from drncli.inference.settings import Settings
from drncli.model.postprocessing import greyness, postprocess
from drncli.model.results import Haze
from drncli.model.sampling import whole
from drncli.model.tone import Tone

_MEMORY = 0.7  # seconds over which the past fades to 1/e
_DRIFT = 10 / 255  # the most by which dehazing may change the mean brightness in a second
_CARRIED = 0.09  # seconds for which the network's estimate may stand in for those of later frames
_UNSEEN = 1e-3  # an optical depth or a change of brightness that is too small to see
Value = TypeVar("Value", float, np.ndarray)


@dataclass(frozen=True)
class _Frame:
    time: float
    probe: np.ndarray  # 1×3×h×w, a small copy
    weights: np.ndarray | float  # the mask at that size, from 0 to 1
    haze: Haze[np.ndarray]
    tone: Tone[np.ndarray]
    transmission: np.ndarray  # t at the probe's size
    depth: float  # mean optical depth
    shift: float  # mean change of brightness that dehazing makes


class TemporalSmoother:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._runtime, self._tracker = engine, engine.runtime, MotionTracker()
        self._past: _Frame | None = None
        self._unsmoothed: Estimate | None = None
        self._estimated_at = 0.0

    def restore(self, image: PreparedImage, settings: Settings, time: float) -> np.ndarray:
        """Estimate and restore a frame with the least delay: after a hazy one, the DRN does not wait for the haze."""
        after_haze = self._unsmoothed and not self._unsmoothed.changes_nothing
        tiles = self._engine.preload(image, bool(settings.detail)) if after_haze and self._engine.workers > 1 else None
        estimate = self.estimate(image, settings, time)
        return self._engine.restore(image, estimate, tiles.result() if tiles else ())

    def estimate(self, image: PreparedImage, settings: Settings, time: float) -> Estimate:
        """Return the smoothed estimate of the frame at `time` seconds. Frames come in order, with the same settings."""
        probe, motion = self._tracker(image.thumbnail)
        if self._unsmoothed and motion and motion.explains_the_frame and 0 < time - self._estimated_at < _CARRIED:
            estimate = _carried(self._unsmoothed, image, motion)
        else:
            estimate, self._estimated_at = self._engine.estimate(image, settings), time
        self._unsmoothed, haze, tone = estimate, estimate.haze, estimate.tone

        weights = 1.0 if image.mask is None else resized(image.mask, PROBE, PROBE) / np.float32(255)
        coarse, _, t, _, _ = self._runtime.invert(probe, haze)
        frame = _Frame(time, probe, weights, haze, tone, t, _depth(t), _shift(probe, weights, coarse, tone))
        if self._past and motion:
            steady = self._steadied(frame, self._past, motion)
            if not estimate.changes_nothing or max(abs(steady.depth), abs(steady.shift)) > _UNSEEN:
                frame = steady
        self._past = frame
        return replace(estimate, haze=frame.haze, tone=frame.tone, transmission=float(frame.transmission.mean()))

    def _steadied(self, now: _Frame, past: _Frame, motion: Motion) -> _Frame:
        elapsed = max(now.time - past.time, 1e-3)
        kept, still = math.exp(-elapsed / _MEMORY), motion.undisturbed()
        coefficients, airlight, _ = _moved(past.haze, motion)
        lag = (airlight - now.haze.airlight) * kept
        even = lag.mean((2, 3), keepdims=True)
        haze = Haze(
            _mixed(now.haze.coefficients, coefficients, _on_grid(still, coefficients) * kept**3),
            (now.haze.airlight + even + (lag - even) * _on_grid(still, lag)).clip(0, 1),
            np.ones_like(now.haze.strength),
        )
        depth = _mixed(now.depth, past.depth, kept)
        full = _depth(self._runtime.invert(now.probe, haze).transmission)
        strength = depth / full if full > _UNSEEN else now.haze.strength.item()  # A user's own network has no depth.
        haze = haze._replace(strength=haze.strength * min(3, max(-3, strength)))

        # Darkening goes with the input's brightness, as in a fade. Brightening must not, or it would enlarge a jump.
        ratio = float((now.probe.mean() + _UNSEEN) / (past.probe.mean() + _UNSEEN))
        before = past.shift * (ratio if past.shift < 0 else 1)
        shift = before + min(_DRIFT * elapsed, max(-_DRIFT * elapsed, (now.shift - before) * (1 - kept)))
        earlier = _moved_tone(past.tone, motion)
        tone = Tone(*(_mixed(ours, theirs, kept) for ours, theirs in zip(now.tone, earlier, strict=True)))
        tone = tone._replace(maps=_mixed(now.tone.maps, earlier.maps, _on_grid(still, earlier.maps) * kept**3))
        _, coarse, t, _, _ = self._runtime.invert(now.probe, haze)
        tone, shift = _with_shift(now, coarse, tone, shift)
        return replace(now, haze=haze, tone=tone, transmission=t, depth=depth, shift=shift)


def _moved(haze: Haze[np.ndarray], motion: Motion) -> Haze[np.ndarray]:
    flow = motion.flow
    return Haze(warped(haze.coefficients, flow), warped(haze.airlight, flow) * motion.exposure, haze.strength)


def _moved_tone(tone: Tone[np.ndarray], motion: Motion) -> Tone[np.ndarray]:
    return tone._replace(white=tone.white * motion.exposure.mean(), maps=warped(tone.maps, motion.flow))


def _carried(estimate: Estimate, image: PreparedImage, motion: Motion) -> Estimate:
    """Move the last frame's estimate onto this one, which spares the network."""
    tone = _moved_tone(estimate.tone, motion)
    return replace(estimate, haze=_moved(estimate.haze, motion), tone=tone, grey=greyness(image.thumbnail))


def _with_shift(frame: _Frame, coarse: np.ndarray, tone: Tone[np.ndarray], shift: float) -> tuple[Tone, float]:
    """Find by Newton's method the gain that comes nearest to `shift`. Return `tone` with it, and the shift reached."""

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


def _on_grid(plane: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return resized(plane, *grid.shape[2:])


def _depth(t: np.ndarray) -> float:
    return -float(np.log(t).mean())


def _shift(probe: np.ndarray, weights: np.ndarray | float, coarse: np.ndarray, tone: Tone[np.ndarray]) -> float:
    result = postprocess(coarse, probe, whole(probe), tone, np.zeros(1, bool))
    return float(((keep_range(result, probe) - probe) * weights).mean())
