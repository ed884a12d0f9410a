"""More sky or less over a clear scene. Photos of the weather show far more of it than most."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from drncli.data.views import View, clouds

# The colours high up and at the horizon: deep blue, pale blue, grey, bright overcast and dusk.
_GRADIENTS = np.array(
    [
        [(0.22, 0.42, 0.75), (0.62, 0.74, 0.88)],
        [(0.5, 0.65, 0.85), (0.8, 0.84, 0.88)],
        [(0.62, 0.66, 0.71), (0.72, 0.73, 0.74)],
        [(0.84, 0.87, 0.91), (0.88, 0.88, 0.88)],
        [(0.4, 0.5, 0.66), (0.86, 0.73, 0.6)],
    ]
)


def with_taller_sky(view: View, rng: Generator) -> View:
    """Stretch the open sky, if there is any."""
    height, width = view.depth.shape
    open_rows = int(np.argmax(view.sky.mean(1) < 0.9))
    if open_rows < 0.04 * height:
        return view
    extra = round(min(5 * open_rows, rng.uniform(0.15, 0.5) * height))

    def stretched(plane: np.ndarray) -> np.ndarray:
        return np.vstack([cv2.resize(plane[:open_rows], (width, open_rows + extra)), plane[open_rows:]])[:height]

    return view.each_plane(stretched)


def below_skyline(view: View) -> View:
    """Stretch what lies under the sky over the frame, or the lower half at least."""
    height, width = view.depth.shape
    first = min(height // 2, int(np.argmax(view.sky.mean(1) < 0.05)))
    return view.each_plane(lambda plane: cv2.resize(plane[first:], (width, height)))


def under_sky(view: View, sky: np.ndarray | None, rng: Generator) -> View:
    """`view` pressed into the bottom of the frame, under `sky` (3×H×W, of any size) or a painted one."""
    height, width = view.depth.shape
    has_skyline = view.sky[:2].mean() > 0.7 and view.sky.mean() > 0.08
    drop = round(height * (rng.uniform(0, 0.4) if has_skyline else rng.uniform(0.05, 0.35)))
    view = view.each_plane(lambda plane: np.pad(cv2.resize(plane, (width, height - drop)), ((drop, 0), (0, 0)), "edge"))
    above = view.sky.copy() if has_skyline else np.maximum(view.sky, _over_roofs(view, drop, rng))
    above[:drop] = 1
    rows = max(2, height - int(np.argmax(above.mean(1)[::-1] > 0.05)))
    if sky is None:
        sky = _painted(view, rows, rng)
    else:
        stretched = [cv2.resize(plane, (width, rows), interpolation=cv2.INTER_CUBIC) for plane in sky]
        sky = np.pad(stretched, ((0, 0), (0, height - rows), (0, 0)), "edge")
    clear = view.clear + (sky.clip(0, 1) - view.clear) * above
    return replace(view, clear=clear, depth=np.maximum(view.depth, above), sky=above)


def _over_roofs(view: View, top: int, rng: Generator) -> np.ndarray:
    """The mask above a city's outline, whose tallest tower may reach the row `top`."""
    height, width = view.depth.shape
    horizon, towers = top + (height - top) * rng.uniform(0.15, 0.55), rng.integers(3, 25)
    heights = rng.random(towers) ** 2 * (rng.random(towers) < 0.7)
    which = np.searchsorted(np.sort(rng.random(towers - 1)), np.linspace(0, 1, width))
    above = np.arange(height)[:, None] < horizon - (horizon - top) * heights[which]
    return cv2.GaussianBlur(above.astype(np.float32), (3, 3), 0.5)


def _painted(view: View, rows: int, rng: Generator) -> np.ndarray:
    """A gradient down to the horizon at `rows`, at times with clouds."""
    height, width = view.depth.shape
    blend = rng.dirichlet(np.full(len(_GRADIENTS), 0.25))
    high, low = (np.tensordot(blend, _GRADIENTS, 1) * rng.uniform(0.8, 1.12)).astype(np.float32)[..., None, None]
    down = np.minimum(np.arange(height, dtype=np.float32) / rows, 1)[:, None] ** rng.uniform(1, 2.5)
    sky = (high + (low - high) * down) * (1 + np.linspace(-1, 1, width, dtype=np.float32) * rng.normal(0, 0.05))
    if rng.random() < 0.4:
        billows = sum(clouds(view, rng, cells) * 3 / cells**0.9 for cells in (4, 9, 20, 45))
        cover = np.clip(billows * rng.uniform(0.2, 0.8) + rng.uniform(-0.4, 0.4), 0, 1)
        sky = sky + (rng.uniform(0.65, 0.95) - sky) * cover
    return sky
