"""More sky or less over a clear scene. Photos of the weather show far more of it than most."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from drncli.synthesis.scene import Scene, smooth_noise, tint

# The colours high up and at the horizon: deep blue, pale blue, grey, bright overcast, sunset and twilight.
_GRADIENTS = np.array(
    [
        [(0.22, 0.42, 0.75), (0.62, 0.74, 0.88)],
        [(0.5, 0.65, 0.85), (0.8, 0.84, 0.88)],
        [(0.62, 0.66, 0.71), (0.72, 0.73, 0.74)],
        [(0.84, 0.87, 0.91), (0.88, 0.88, 0.88)],
        [(0.4, 0.5, 0.66), (0.86, 0.73, 0.6)],
        [(0.1, 0.16, 0.32), (0.3, 0.36, 0.5)],
    ]
)


def with_taller_sky(scene: Scene, rng: Generator) -> Scene:
    """Stretch the open sky, if there is any."""
    height, width = scene.depth.shape
    open_rows = int(np.argmax(scene.sky.mean(1) < 0.9))
    if open_rows < 0.04 * height:
        return scene
    extra = round(min(5 * open_rows, rng.uniform(0.15, 0.5) * height))

    def stretched(plane: np.ndarray) -> np.ndarray:
        return np.vstack([cv2.resize(plane[:open_rows], (width, open_rows + extra)), plane[open_rows:]])[:height]

    return scene.map_planes(stretched)


def below_skyline(scene: Scene) -> Scene:
    """Stretch what lies under the sky over the whole height, or the lower half at least."""
    height, width = scene.depth.shape
    first = min(height // 2, int(np.argmax(scene.sky.mean(1) < 0.05)))
    return scene.map_planes(lambda plane: cv2.resize(plane[first:], (width, height)))


def under_sky(scene: Scene, sky: np.ndarray | None, rng: Generator) -> Scene:
    """`scene` pressed into the bottom of the image, under `sky` (3×H×W, of any size) or a painted one."""
    height, width = scene.depth.shape
    has_skyline = scene.sky[:2].mean() > 0.7 and scene.sky.mean() > 0.08
    drop = round(height * (rng.uniform(0, 0.6) if has_skyline else rng.uniform(0.05, 0.35)))
    scene = scene.map_planes(
        lambda plane: np.pad(cv2.resize(plane, (width, height - drop)), ((drop, 0), (0, 0)), "edge")
    )
    above = scene.sky.copy() if has_skyline else np.maximum(scene.sky, _over_roofs(scene, drop, rng))
    above[:drop] = 1
    rows = max(2, height - int(np.argmax(above.mean(1)[::-1] > 0.05)))
    if sky is None:
        sky = _painted(scene, rows, rng)
    else:
        stretched = [cv2.resize(plane, (width, rows), interpolation=cv2.INTER_CUBIC) for plane in sky]
        sky = np.pad(stretched, ((0, 0), (0, height - rows), (0, 0)), "edge")
    clear = scene.clear + (sky.clip(0, 1) - scene.clear) * above
    return replace(scene, clear=clear, depth=np.maximum(scene.depth, above), sky=above)


def painted_sky(scene: Scene, rng: Generator) -> Scene:
    """Nothing but sky, of the size of `scene`."""
    everywhere = np.ones_like(scene.depth)
    return Scene(_painted(scene, len(everywhere), rng).clip(0, 1), everywhere, everywhere, measured=False)


def with_masts(scene: Scene, rng: Generator) -> Scene:
    """Poles and lattice towers against the sky. In an empty sky they are all that shows the haze."""
    height, width = scene.depth.shape
    clear, sky = scene.clear, scene.sky
    for _ in range(rng.integers(1, 6)):
        drawn = np.zeros((height, width), np.uint8)
        middle, top, half = rng.random() * width, rng.uniform(-0.1, 0.55) * height, rng.uniform(0.01, 0.07) * width
        rows = np.linspace(top, height, rng.integers(8, 24))
        spread = np.linspace(0.2, 1, len(rows)) * half
        if rng.random() < 0.5:
            lines = [np.stack([middle + spread * side, rows], 1) for side in (-1, 1, (-1) ** np.arange(len(rows)))]
            cv2.polylines(drawn, [line.astype(np.int32) for line in lines], False, 255, 1, cv2.LINE_AA)
        else:
            cv2.line(drawn, (int(middle), int(top)), (int(middle), height), 255, int(rng.integers(1, 7)), cv2.LINE_AA)
        cover = drawn * sky / 255
        shade = rng.uniform(0.02, 0.25) if rng.random() < 0.75 else rng.uniform(0.7, 0.95)
        clear, sky = clear + (shade * tint(rng, 0.06) - clear) * cover, sky - cover
    return replace(scene, clear=clear, sky=sky, depth=scene.depth * (1 - (scene.sky - sky) * rng.uniform(0, 0.6)))


def _over_roofs(scene: Scene, top: int, rng: Generator) -> np.ndarray:
    """The mask above a city's outline, whose tallest tower may reach the row `top`."""
    height, width = scene.depth.shape
    horizon, towers = top + (height - top) * rng.uniform(0.15, 0.55), rng.integers(3, 25)
    heights = rng.random(towers) ** 2 * (rng.random(towers) < 0.7)
    which = np.searchsorted(np.sort(rng.random(towers - 1)), np.linspace(0, 1, width))
    above = np.arange(height)[:, None] < horizon - (horizon - top) * heights[which]
    return cv2.GaussianBlur(above.astype(np.float32), (3, 3), 0.5)


def _painted(scene: Scene, rows: int, rng: Generator) -> np.ndarray:
    """A gradient down to the horizon at `rows`, at times with clouds."""
    height, width = scene.depth.shape
    blend = rng.dirichlet(np.full(len(_GRADIENTS), 0.25))
    high, low = (np.tensordot(blend, _GRADIENTS, 1) * rng.uniform(0.8, 1.12)).astype(np.float32)[..., None, None]
    down = np.minimum(np.arange(height, dtype=np.float32) / rows, 1)[:, None] ** rng.uniform(1, 2.5)
    sky = (high + (low - high) * down) * (1 + np.linspace(-1, 1, width, dtype=np.float32) * rng.normal(0, 0.05))
    if rng.random() < 0.4:
        billows = sum(smooth_noise(scene, rng, cells) * 3 / cells**0.9 for cells in (4, 9, 20, 45))
        cover = np.clip(billows * rng.uniform(0.2, 0.8) + rng.uniform(-0.4, 0.4), 0, 1)
        sky = sky + (rng.uniform(0.65, 0.95) - sky) * cover
    return sky
