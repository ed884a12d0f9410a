"""Clear scenes before they are hazed, and ways to get more of them from the same photos."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator


@dataclass(frozen=True)
class View:
    """A clear image (3×H×W), its depth from 0 to 1 (H×W) and its sky mask (H×W)."""

    clear: np.ndarray
    depth: np.ndarray
    sky: np.ndarray
    measured: bool
    span: float = 1.0  # how much of the scene's width it shows
    near: np.ndarray | None = None  # H×W, the mask of a foreground that stands before that depth

    def each_plane(self, change: Callable[[np.ndarray], np.ndarray]) -> "View":
        near = None if self.near is None else change(self.near)
        clear = np.stack([change(plane) for plane in self.clear])
        return replace(self, clear=clear, depth=change(self.depth), sky=change(self.sky), near=near)


def clouds(view: View, rng: Generator, cells: int) -> np.ndarray:
    """Smooth noise of about unit deviation, with `cells` bumps across the scene."""
    cells = math.ceil(cells * view.span)
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, view.depth.shape[::-1], interpolation=cv2.INTER_CUBIC)


def varied(view: View, rng: Generator) -> View:
    """Mirror and recolour, keeping black and white where they are: they are what shows the haze."""
    clear = view.clear
    if rng.random() < 0.7:
        bend = (rng.normal(0, 0.16) + rng.normal(0, 0.06, (3, 1, 1))).clip(-0.9, 0.9).astype(np.float32)
        clear = clear + clear * (1 - clear) * bend
    if rng.random() < 0.15:
        clear = clear[rng.permutation(3)] if view.measured else clear + (clear.mean(0) - clear) * rng.random()
    view = replace(view, clear=clear)
    return view.each_plane(lambda plane: cv2.flip(plane, 1)) if rng.random() < 0.5 else view


def refocused(view: View, rng: Generator) -> View:
    """At times softer, as the thumbnail of a small copy is, or crisper, as that of a large photo."""
    chance = rng.random()
    if chance > 0.4:
        return view
    across, down = rng.uniform(0.3, 0.7), rng.uniform(0.4, 1)
    soft = np.stack([cv2.GaussianBlur(plane, (5, 5), across, sigmaY=down) for plane in view.clear])
    return replace(view, clear=soft if chance < 0.28 else (2 * view.clear - soft).clip(0, 1))


def behind(view: View, front: View, rng: Generator) -> View:
    """`view`, seen past a part of `front`. A guessed depth has no such leaps, and real haze is full of them."""
    height, width = view.depth.shape
    if 0.1 < front.sky.mean() < 0.7 and front.sky[:2].mean() > 0.7:  # Its own skyline, lowered.
        drop = round(rng.uniform(0.1, 0.55) * height)
        front = front.each_plane(lambda plane: cv2.copyMakeBorder(plane, drop, 0, 0, 0, cv2.BORDER_REPLICATE)[:height])
        near = cv2.erode((1.5 - 2.5 * front.sky).clip(0, 1), np.ones((2, 2), np.uint8))
        near[:drop] = 0
    else:  # Its dark parts along a side or around the frame, which are ragged as foliage is.
        rows, columns = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
        place = rows * rng.uniform(-0.3, 1) + columns * rng.normal(0, 0.4) + columns**2 * rng.uniform(0, 1)
        shade = cv2.GaussianBlur(front.clear.mean(0), (5, 5), rng.uniform(0.5, 1.5))
        score = (place + clouds(view, rng, 5) * 0.2 - shade * rng.uniform(0.3, 2) - front.sky * 3).astype(np.float32)
        inside = score > np.quantile(score[::4, ::4], rng.uniform(0.45, 0.85))
        near = cv2.GaussianBlur(inside.astype(np.float32), (3, 3), 0.5)
    clear = view.clear + (front.clear * np.float32(rng.uniform(0.6, 1)) - view.clear) * near
    return replace(view, clear=clear, sky=view.sky * (1 - near), near=near)
