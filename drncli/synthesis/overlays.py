"""What lies over a picture and has no haze: bars, borders, captions, no-data collars, dashboards and insets."""

import string
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from drncli.datasets.example import Example
from drncli.synthesis.scene import blurred, desaturated, tint

Margins = tuple[int, int, int, int]  # top, bottom, left, right
Donor = Callable[[], np.ndarray]  # gives another clear photo, 3×side×side


@dataclass(frozen=True)
class Overlay:
    """A square layer. The picture under it is squeezed to lie within the margins."""

    pixels: np.ndarray  # broadcasts to 3×side×side
    alpha: np.ndarray  # side×side
    margins: Margins = (0, 0, 0, 0)
    # Black and white stay where they are under any t, so they are left out of the loss, and t may run through them.
    scored: bool = False

    @property
    def inner_size(self) -> tuple[int, int]:
        top, bottom, left, right = self.margins
        return len(self.alpha) - top - bottom, len(self.alpha) - left - right

    def padded(self, planes: np.ndarray) -> np.ndarray:
        """C×h×w planes of the inner size, or C×1×1, at the full size."""
        if planes.shape[1:] == (1, 1) or not any(self.margins):
            return planes
        return np.stack([cv2.copyMakeBorder(plane, *self.margins, cv2.BORDER_REPLICATE) for plane in planes])

    def over(self, planes: np.ndarray) -> np.ndarray:
        planes = self.padded(planes)
        return planes + (self.pixels - planes) * self.alpha

    def over_example(self, example: Example) -> Example:
        assert example.transmission is not None and example.airlight is not None and example.certainty is not None
        t, certainty = self.padded(example.transmission), self.padded(example.certainty)
        hazy, clear, airlight = self.over(example.hazy), self.over(example.clear), self.padded(example.airlight)
        if self.scored:
            return Example(hazy, clear, t + (1 - t) * self.alpha, airlight, np.maximum(certainty, self.alpha))
        scored = (self.alpha < 0.01).astype(np.float32)[None]
        return Example(hazy, clear, t, airlight, certainty * scored, scored)


def random_overlay(side: int, donor: Donor, rng: Generator) -> Overlay:
    draw = (_bars, _border, _caption, _collar, _dashboard, _inset)[rng.choice(6, p=(0.06, 0.06, 0.1, 0.11, 0.25, 0.42))]
    return draw(side, donor, rng)


def random_text(rng: Generator, length: int) -> str:
    return "".join(rng.choice(list(string.ascii_letters + string.digits * 2 + " :-" * 5), length))


def _outside(side: int, margins: Margins) -> np.ndarray:
    top, bottom, left, right = margins
    alpha = np.ones((side, side), np.float32)
    alpha[top : side - bottom, left : side - right] = 0
    return alpha


def _black_or_white(rng: Generator) -> np.ndarray:
    return np.full((3, 1, 1), max(0, rng.uniform(-0.05, 0.03)) if rng.random() < 0.8 else 1, np.float32)


def _bars(side: int, _: Donor, rng: Generator) -> Overlay:
    bar = round(side * rng.uniform(0.03, 0.33))
    other = bar if rng.random() < 0.85 else 0
    margins = (other, bar, 0, 0) if rng.random() < 0.65 else (0, 0, other, bar)
    return Overlay(_black_or_white(rng), _outside(side, margins), margins)


def _border(side: int, _: Donor, rng: Generator) -> Overlay:
    across = 1 + round(side * 0.08 * rng.random() ** 3)
    down = round(across * rng.uniform(0.8, 1.6))
    margins = (down, down, across, across)
    return Overlay(_black_or_white(rng), _outside(side, margins), margins)


def _caption(side: int, _: Donor, rng: Generator) -> Overlay:
    """Text, mostly in a box, near the top or the bottom."""
    height, width = round(side * rng.uniform(0.03, 0.12)), round(side * rng.uniform(0.12, 0.7))
    top = round(side * 0.1 * rng.random() ** 2)
    top, left = top if rng.random() < 0.5 else side - height - top, int(rng.integers(side - width))
    letters = np.zeros((32, 320), np.uint8)
    cv2.putText(letters, random_text(rng, 24), (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    text, box = np.zeros((2, side, side), np.float32)
    where = slice(top, top + height), slice(left, left + width)
    text[where], box[where] = cv2.resize(letters, (width, height), interpolation=cv2.INTER_AREA) / 255, 1
    ground = _black_or_white(rng)
    return Overlay(np.abs(text - ground), box) if rng.random() < 0.8 else Overlay(1 - ground, text)


def _collar(side: int, _: Donor, rng: Generator) -> Overlay:
    """The black around a rotated orthophoto or a fisheye's circle. Transparent pixels are shown to the model so."""
    inside = np.zeros((side, side), np.uint8)
    centre, size = (tuple(side * rng.uniform(*span, 2)) for span in ((0.4, 0.6), (0.6, 1.1)))
    shape = centre, size, rng.uniform(0, 90)
    if rng.random() < 0.7:
        cv2.fillConvexPoly(inside, cv2.boxPoints(shape).astype(np.int32), 255, cv2.LINE_AA)
    else:
        cv2.ellipse(inside, shape, 255, -1, cv2.LINE_AA)
    return Overlay(np.zeros((3, 1, 1), np.float32), 1 - inside / np.float32(255))


def _dashboard(side: int, donor: Donor, rng: Generator) -> Overlay:
    """A dark, dull picture below a straight or curved edge, at times with a pillar or a mirror."""
    rows, columns = np.arange(side, dtype=np.float32)[:, None], np.linspace(-1, 1, side, dtype=np.float32)
    curve = (columns**2 * rng.uniform(-0.03, 0.12) + columns * rng.normal(0, 0.04)) * (rng.random() < 0.6)
    edge = side * (rng.uniform(0.42, 0.88) + curve)
    alpha = (rows - edge).clip(0, 1)
    if rng.random() < 0.25:
        pillar = side * (rng.uniform(0.65, 0.95) + rng.uniform(-0.1, 0.3) * rows / side)
        alpha = np.maximum(alpha, (columns * rng.choice((-side, side)).item() - pillar).clip(0, 1))
    if rng.random() < 0.15:
        cv2.ellipse(alpha, ((side * rng.uniform(0.3, 0.9), side * 0.05), (side * 0.4, side * 0.2), 0), 1, -1)
    pixels = blurred(desaturated(donor(), min(1, rng.uniform(0, 1.4))), rng.uniform(0.3, 2))
    pixels = pixels * (0.12 * 7 ** rng.random()) + rng.uniform(0, 0.03)
    bottom = max(0, side - 1 - int(edge.max()))
    return Overlay(pixels, blurred(alpha[None], rng.uniform(0.3, 1.2))[0], (0, bottom, 0, 0), scored=True)


def _inset(side: int, donor: Donor, rng: Generator) -> Overlay:
    """A clear picture along some of the sides, as a wall, a balcony or a window's frame is."""
    sides = rng.random(4) < (0.2, 0.6, 0.35, 0.35)
    sides[1] |= not sides.any()
    top, bottom, left, right = (side * rng.uniform(0.06, 0.32, 4) * sides).astype(int).tolist()
    margins = top, bottom, left, right
    vivid = donor() ** rng.uniform(1, 1.8) * tint(rng, 0.3 * rng.random())
    return Overlay(np.minimum(vivid * rng.uniform(0.6, 1.2), 1), _outside(side, margins), margins, scored=True)
