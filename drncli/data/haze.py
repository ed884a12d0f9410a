"""Haze of seven kinds, put on clear photos. docs/training.md describes each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from drncli.data.example import Example, to_pixels, to_planes
from drncli.data.views import View, clouds
from drncli.images.plain import through_jpeg

_SKY_TRANSMISSION = 0.5
_GAMMA = 2.2


@dataclass(frozen=True)
class _Air:
    scene: np.ndarray
    optical_depth: np.ndarray  # H×W, or 3×H×W where it depends on the colour
    airlight: np.ndarray
    power: float = 1  # Haze is mixed into the sRGB values raised to this: 2.2 is linear light.
    hides_sky: bool = False
    recoverable: float = 0.1  # Below this t the scene is lost in noise, so the truth keeps the rest of the haze.


def add_haze(view: View, kind: str, rng: Generator) -> Example:
    """Haze `view`, before any camera has seen it."""
    air = KINDS[kind](view, rng)
    t = np.exp(-air.optical_depth).reshape(-1, *view.depth.shape)
    light = air.airlight.clip(0.01, 1).astype(np.float32)
    if air.power == 1:
        hazy = (air.scene - light) * t + light
        if len(t) > 1:  # Eq. 1 has one t for all colours, so the A that fits best makes up for the difference.
            t = t.mean(0, keepdims=True)
            veil = (hazy - air.scene * t).sum((1, 2), keepdims=True)
            light = (light * veil / (light * (1 - t)).sum((1, 2), keepdims=True)).clip(0.01, 1)
    else:
        hazy = (air.scene**air.power * t + light**air.power * (1 - t)) ** (1 / air.power)
        # The t that explains those values by Eq. 1, by least squares, and as itself where J is near A.
        span = air.scene - light
        t = ((hazy - light) * span + 1e-3 * t).sum(0, keepdims=True) / (span**2 + 1e-3).sum(0, keepdims=True)
    certainty = np.minimum(t / air.recoverable, 1)
    if air.hides_sky:
        hazy = (hazy + (light * _sky_shading(view, rng) - hazy) * view.sky).clip(0, 1)
        certainty = certainty * (1 - view.sky)
    # Where nothing of the scene is left, any t is right, and a high one amplifies less noise.
    lost = certainty < 0.2
    t = np.where(lost, np.float32(_SKY_TRANSMISSION), t.clip(air.recoverable, 1))
    return Example(hazy, hazy + (air.scene - hazy) * certainty, t, light, np.where(lost, 0.2, certainty))


def softened(example: Example, kind: str, rng: Generator) -> Example:
    """Real haze also turns light a little aside, which blurs fine detail in proportion to its opacity."""
    if kind in ("room", "thin", "clear") or example.transmission is None:
        return example
    sigma, share = rng.uniform(0.7, 1.6), (1 - example.transmission) * rng.uniform(0.1, 0.8)
    blurred = np.stack([cv2.GaussianBlur(plane, (7, 7), sigma) for plane in example.hazy])
    return replace(example, hazy=example.hazy + (blurred - example.hazy) * share)


def photographed(hazy: np.ndarray, rng: Generator, severity: float = 1.0) -> np.ndarray:
    """What a camera makes of `hazy`: softness, noise and JPEG, each only at times, as H×W×3 uint8."""
    if rng.random() < 0.3 * severity:
        sigma = rng.uniform(0.4, 0.8)
        hazy = np.stack([cv2.GaussianBlur(plane, (5, 5), sigma) for plane in hazy])
    if rng.random() < 0.6 * severity:
        noise = rng.standard_normal((rng.choice((1, 3)), *hazy.shape[1:]), np.float32)
        if rng.random() < 0.5:  # Demosaicing and in-camera smoothing make grain coarser than a pixel.
            noise = np.stack([cv2.GaussianBlur(plane, (5, 5), 0.8) for plane in noise]) * 2
        hazy = hazy + noise * _log_uniform(rng, 0.002, 0.015) * severity
    pixels = to_pixels(hazy)
    if rng.random() < 0.7 * severity:
        shift = int(rng.integers(8)) * (rng.random() < 0.3)
        padded = cv2.copyMakeBorder(pixels, shift, 0, shift, 0, cv2.BORDER_REFLECT)
        quality = round(rng.uniform(95 - 50 * severity, 96))
        pixels = np.ascontiguousarray(through_jpeg(padded, quality)[shift:, shift:])
    return pixels


def as_stored(example: Example, kind: str, rng: Generator, severity: float = 1.0) -> np.ndarray:
    """The hazy image of `example` as a file would hold it. Clear photos are their own truth."""
    severity *= {"clear": 0, "room": 0.1, "thin": 0.4}.get(kind, 1)
    return to_planes(photographed(example.hazy, rng, severity))


def as_thumbnail(example: Example, kind: str, rng: Generator) -> np.ndarray:
    """As `as_stored`, for a reduced photo. Reducing averages most noise and blocks away, unless it was small."""
    if kind in ("room", "clear") or rng.random() < (0.45 if kind == "thin" else 0.65):
        return as_stored(example, kind, rng, severity=0.3 if rng.random() < 0.75 else 0.9)
    # JPEG's ringing outlasts a slight reduction, and makes the darkest pixel darker than the haze left it.
    size, scale = example.hazy.shape[:0:-1], rng.uniform(1, 1.6)
    larger = cv2.resize(to_pixels(example.hazy), [int(side * scale) for side in size], interpolation=cv2.INTER_CUBIC)
    return to_planes(cv2.resize(through_jpeg(larger, int(rng.integers(70, 93))), size))


def _room(view: View, rng: Generator) -> _Air:
    beta, light = rng.uniform(0.5, 1.85), rng.uniform(0.68 if rng.random() < 0.85 else 0.5, 1)
    return _Air(view.clear, view.depth * beta, np.full((3, 1, 1), light))


def _thin(view: View, rng: Generator) -> _Air:
    relief = view.depth * rng.uniform(0, 0.7) + clouds(view, rng, 4) * rng.uniform(0, 0.12)
    relief = np.exp(relief - relief.mean())
    scene = _overcast(view, rng) if rng.random() < 0.2 else view.clear
    if rng.random() < 0.35:  # Even on a fine day the distance fades a little into the sky.
        horizon = ((scene * view.sky).sum((1, 2), keepdims=True) + 0.75) / (view.sky.sum() + 1)
        scene = scene + (horizon - scene) * (view.depth**2 * (1 - view.sky) * rng.uniform(0, 0.35))
    return _Air(scene, relief * rng.uniform(0.1, 0.85), np.full((3, 1, 1), rng.uniform(0.78, 1)))


def _distance(view: View, rng: Generator) -> _Air:
    light = rng.uniform(0.74, 0.96) * _tint(rng, 0.012) * (1 + _stains(view, rng, 0.012))
    linear = rng.random() < 0.75
    depth = _receding(view, rng) * _log_uniform(rng, 0.2 if linear else 0.6, 4)
    return _Air(_lifted(view.clear, rng), depth, light, _GAMMA if linear else 1, hides_sky=True, recoverable=0.06)


def _smog(view: View, rng: Generator) -> _Air:
    level, tint = rng.uniform(0.45, 0.95), _tint(rng, 0.05)
    rows, columns = (np.linspace(0.5, -0.5, side, dtype=np.float32) * view.span for side in view.depth.shape)
    vignette = (rows[:, None] ** 2 + columns**2) * rng.uniform(0, 0.2)
    uneven = rows[:, None] * rng.uniform(-0.03, 0.3) - vignette + clouds(view, rng, 3) * rng.uniform(0, 0.04)
    depth = _receding(view, rng, clear_foreground=0.6) * _log_uniform(rng, 1, 5) * np.exp(clouds(view, rng, 5) * 0.15)
    # Under haze the sky lights the scene: evenly, in its own colour, and little brighter than itself.
    lighting = min(1, level + rng.uniform(0.15, 0.5)) * (tint / tint.max()) ** 0.4
    scene = _lifted(view.clear, rng) * lighting.astype(np.float32)
    # Cameras' tone curves deepen shadows, which is the opposite of what linear light does to haze.
    return _Air(
        scene,
        depth,
        level * tint * (1 + uneven + _stains(view, rng, 0.02)),
        float(rng.choice((0.6, 1, 1, _GAMMA))),
        hides_sky=True,
    )


def _smoke(view: View, rng: Generator) -> _Air:
    scene, blueness = _wintry(view, rng), rng.uniform(0.05, 1.15)
    colour = 1 + np.array([-0.13, 0, 0.16])[:, None, None] * blueness
    light = rng.uniform(0.54, 0.84) * colour * _tint(rng, 0.012) * (1 + clouds(view, rng, 3) * 0.04)
    # Near smoke scatters the scene's own light forward, so it glows where the scene is bright.
    around = _around(scene, view)
    light = light + (around - around.mean()) * rng.uniform(0, 0.5)
    patches = sum(clouds(view, rng, cells) * rng.uniform(0, most) for cells, most in ((3, 0.35), (6, 0.15), (14, 0.06)))
    depth = (rng.uniform(0.25, 1) + view.depth * rng.uniform(0, 1)) * np.exp(patches)
    by_colour = (1 + np.array([-0.12, 0, 0.14], np.float32) * blueness * rng.random())[:, None, None]
    if rng.random() < 0.35:  # In linear light, as a camera's tone curve leaves it: dark things are veiled most.
        return _Air(scene, depth * by_colour * 0.8, light, 1.5)
    return _Air(scene, depth * by_colour, light)


def _night(view: View, rng: Generator) -> _Air:
    scene = _nightfall(view, rng)
    height, width = view.depth.shape
    rows, columns = np.linspace(0, 1, height)[:, None], np.linspace(0, 1, width)
    light = rng.uniform(0.12, 0.35) * _tint(rng, 0.15) * np.ones((height, width))
    for _ in range(rng.integers(1, 4)):
        reach = np.square(rows - rng.uniform(0, 0.7)) + np.square(columns - rng.random())
        colour = _tint(rng, 0.15)
        light += rng.uniform(0.1, 0.4) * colour / (1 + reach / rng.uniform(0.01, 0.06))
        scene = np.minimum(scene + (colour * np.exp(-reach / 2e-4) * 2).astype(np.float32), 1)
    return _Air(scene, _receding(view, rng) * rng.uniform(0.4, 1.6), light, hides_sky=True)


def _clear(view: View, rng: Generator) -> _Air:
    scene, chance = view.clear, rng.random()
    if chance < 0.15:
        scene = _overcast(view, rng)
    elif chance < 0.3:  # White walls and snow: bright and pale, with the shadows still dark.
        pale = scene + (scene.mean(0) - scene) * rng.uniform(0.2, 0.9)
        scene = np.minimum(pale * rng.uniform(1.1, 1.6), rng.uniform(0.88, 1))
    elif chance < 0.38:
        scene = _nightfall(view, rng)
    return _Air(to_planes(to_pixels(scene)), np.zeros_like(view.depth), np.ones((3, 1, 1)))


KINDS: dict[str, Callable[[View, Generator], _Air]] = {
    "room": _room,
    "thin": _thin,
    "distance": _distance,
    "smog": _smog,
    "smoke": _smoke,
    "night": _night,
    "clear": _clear,
}


def _receding(view: View, rng: Generator, clear_foreground: float = 0.25) -> np.ndarray:
    """Depth up to about 1 that starts at the lens or far away, and that may crowd toward the horizon."""
    depth = view.depth
    if not view.measured:
        crowding = _log_uniform(rng, 0.15, 4)
        depth = depth * crowding / (1 + crowding - depth) * np.exp(clouds(view, rng, 4) * 0.15)
    if view.near is not None:
        nearest = rng.uniform(0.05, 0.6)
        return (nearest + (1 - nearest) * depth) * (1 - view.near * min(1, rng.uniform(0.45, 1.1)))
    nearest = rng.uniform(-0.15, 0.03) if rng.random() < clear_foreground else rng.uniform(0, 0.75) ** 2
    return np.maximum(nearest + (1 - nearest) * depth, 0)


def _sky_shading(view: View, rng: Generator) -> np.ndarray:
    """The sky over the airlight: clouds, glare and drifts of colour, none of which is haze to remove."""
    glow = clouds(view, rng, 3) * rng.uniform(0, 0.06) + clouds(view, rng, 8) * rng.uniform(0, 0.012)
    glow += (view.clear.mean(0) - 0.7) * view.sky * rng.uniform(0, 0.2)
    return ((1 + glow * _tint(rng, 0.3) + _stains(view, rng, 0.012)) * _tint(rng, 0.008)).astype(np.float32)


def _stains(view: View, rng: Generator, most: float) -> np.ndarray:
    """3×H×W drifts of the airlight's colour across the scene and with distance, which Eq. 2 would amplify."""
    drift = rng.normal(0, most, (2, 3, 1, 1)).astype(np.float32) * rng.random()
    return drift[0] * clouds(view, rng, 3) + drift[1] * (view.depth - 0.7) * 2


def _tint(rng: Generator, amount: float) -> np.ndarray:
    """A 3×1×1 colour near white, mostly between warm and cool."""
    warm, green = rng.normal(0, amount), rng.normal(0, amount / 3)
    return np.exp(np.array([0.8 * warm, 0.2 * warm + green, -1.2 * warm]))[:, None, None]


def _lifted(scene: np.ndarray, rng: Generator) -> np.ndarray:
    """Haze softens shadows, so a dark sunlit photo is brightened toward a middle grey."""
    return scene + scene * (1 - scene) * min(0.9, max(0, rng.uniform(0.38, 0.55) - float(scene.mean())) * 5)


def _overcast(view: View, rng: Generator) -> np.ndarray:
    cloud = np.minimum(rng.uniform(0.6, 0.9) + 0.25 * view.clear.mean(0), 1)
    dull = view.clear + (view.clear.mean(0) - view.clear) * rng.uniform(0, 0.4)
    return dull + (cloud - dull) * view.sky * rng.uniform(0.6, 1)


def _wintry(view: View, rng: Generator) -> np.ndarray:
    """Smoke stays put only on a still, dull day: the scene is muted, often brown, and exposed for a dark grey."""
    scene = _overcast(view, rng)
    lush = np.maximum(scene[1] - np.maximum(scene[0], scene[2]), 0) * rng.random()
    scene[0] += lush * 0.9
    scene[1] -= lush * 0.3
    means = (scene * (1 - view.sky)).sum((1, 2), keepdims=True) / ((1 - view.sky).sum() + 1) + 0.02
    cast = (means.mean() / means).clip(0.7, 1.4) ** rng.uniform(0, 0.8)  # A white balance is set for the day.
    scene = np.minimum(scene * cast, 1) * (1 - rng.uniform(0, 0.3) * scene * (1 - view.sky))
    bend = float(np.clip((rng.uniform(0.33, 0.5) - means.mean()) * 5, -0.6, 0.9))
    return scene + scene * (1 - scene) * bend


def _around(scene: np.ndarray, view: View) -> np.ndarray:
    """The scene, blurred over about an eighth of its width."""
    cells = math.ceil(8 * view.span)
    coarse = [cv2.blur(cv2.resize(plane, (cells, cells), interpolation=cv2.INTER_AREA), (3, 3)) for plane in scene]
    return np.stack([cv2.resize(plane, scene.shape[:0:-1]) for plane in coarse])


def _nightfall(view: View, rng: Generator) -> np.ndarray:
    return view.clear ** rng.uniform(1.1, 1.8) * (1 - 0.85 * view.sky) * rng.uniform(0.35, 0.8)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()
