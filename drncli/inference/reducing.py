"""The view that a model judges: `model.sampling.resize` of a stored image, in little memory."""

from itertools import pairwise

import cv2
import numpy as np

from drncli.inference.colour import Srgb

_STRIP_PIXELS = 2**17


def reduced(pixels: np.ndarray, space: Srgb, height: int, width: int) -> np.ndarray:
    """H×W×C stored values as 1×3×height×width own values."""
    if space.in_plain_bytes and len(pixels) >= 2 * height:
        return space.own(np.atleast_3d(_resized(_averaged_rows(pixels, height), height, width)))
    step = max(1, _STRIP_PIXELS // pixels.shape[1])
    strips = (space.own(pixels[top : top + step])[0] for top in range(0, len(pixels), step))
    narrow = np.hstack([[_resized(plane, len(plane), width) for plane in strip] for strip in strips])
    return np.stack([_resized(plane, height, width) for plane in narrow])[None]


def _resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Change one side only: OpenCV averages by area only if neither grows."""
    smaller = height * width < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if smaller else cv2.INTER_LINEAR)


def _averaged_rows(pixels: np.ndarray, count: int) -> np.ndarray:
    """`count` rows of floats, by area. Whole rows are added as integers, ten times as fast as `cv2.resize`."""
    flat = pixels.reshape(len(pixels), -1)
    rows = np.empty((count, flat.shape[1]), np.float32)
    edges = [divmod(number * len(flat), count) for number in range(count + 1)]
    for row, ((first, before), (stop, after)) in zip(rows, pairwise(edges), strict=True):
        row[:] = cv2.reduce(flat[first:stop], 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[0]
        row -= flat[first] * np.float32(before / count)
        if after:
            row += flat[stop] * np.float32(after / count)
    rows *= count / len(flat)
    return rows.reshape(count, *pixels.shape[1:])
