"""Haze after the public descriptions of three test sets, on held-out photos.

It shares no code with the haze that training makes, but for the guess at depth, and its truth is the whole
clear photo, sky included. So it shows how a model does on haze that it was not taught.
"""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.random import Generator
from skimage.segmentation import slic

from drncli.images.plain import through_jpeg
from drncli.report.pictures import as_picture
from drncli.synthesis.layout import guess_layout

Pair = tuple[np.ndarray, np.ndarray]


def like_ots(clear: np.ndarray, depth: np.ndarray, sky: np.ndarray, rng: Generator) -> Pair:
    """RESIDE's outdoor recipe: a depth for each superpixel, its lists of A and β, and a JPEG of quality 75."""
    regions = slic(clear, 300, start_label=0)
    depth = (np.bincount(regions.ravel(), depth.ravel()) / np.bincount(regions.ravel()))[regions]
    depth = cv2.GaussianBlur(depth, (0, 0), 4) * rng.uniform(0.5, 2) + rng.uniform(2, 3)
    t = np.exp(-rng.choice((0.08, 0.1, 0.12, 0.16, 0.2)) * depth)[..., None]
    hazy = clear * t + rng.choice((0.8, 0.85, 0.9, 0.95, 1)) * (1 - t)
    return through_jpeg(as_picture(hazy), 75), as_picture(clear)


def like_hazerd(clear: np.ndarray, depth: np.ndarray, sky: np.ndarray, rng: Generator) -> Pair:
    """HazeRD's recipe: metres of depth, five visibilities, an A of 0.76 in linear light, and a sky lost in it."""
    visibility, nearest = rng.choice((50, 100, 200, 500, 1000)), rng.uniform(4, 20)
    metres = nearest * rng.uniform(3, 12) ** depth
    t = (0.02 ** (metres / visibility) * (1 - sky))[..., None]
    return through_jpeg(as_picture((clear**2.2 * t + 0.76 * (1 - t)) ** (1 / 2.2)), 90), as_picture(clear)


def like_o_haze(clear: np.ndarray, depth: np.ndarray, sky: np.ndarray, rng: Generator) -> Pair:
    """Drifting smoke that scatters blue most, and a camera that takes both photos with the same settings."""
    below = slice(min(len(clear) // 2, int((sky.mean(1) > 0.1).sum())), None)
    clear, depth = clear[below], depth[below]
    light = (0.7 * clear + 0.3 * clear.mean(2, keepdims=True)) ** 2.2 + 0.01
    light *= rng.uniform(0.13, 0.2) / light.mean()
    drifts = cv2.resize(rng.normal(0, 0.2, (3, 4)), depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
    by_colour = (np.array([610, 540, 460]) / 540) ** -rng.uniform(0.3, 1.5)
    t = np.exp(-((0.5 + depth) * np.exp(drifts) * rng.uniform(0.5, 1.2))[..., None] * by_colour)
    glow = cv2.GaussianBlur(light, (0, 0), clear.shape[1] / 20)
    veil = 0.3 * glow + rng.uniform(0.25, 0.42) * by_colour
    return _developed(light * t + veil * (1 - t)), _developed(light)


def stand_in_cases(photos: Iterable[np.ndarray]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for index, photo in enumerate(photos):
        layout = guess_layout(photo)
        for name, recipe in (("OTS", like_ots), ("HazeRD", like_hazerd), ("O-HAZE", like_o_haze)):
            yield f"like {name}", *recipe(photo / 255, *layout, np.random.default_rng(index))


def _developed(light: np.ndarray) -> np.ndarray:
    value = light.clip(0, 1) ** (1 / 2.2)
    return as_picture(0.6 * value + 0.4 * value**2 * (3 - 2 * value))
