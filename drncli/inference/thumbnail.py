"""The thumbnail that a model estimates from: `model.sampling.resize` of a stored image, in little memory."""

from itertools import pairwise

import cv2
import numpy as np

from drncli.images.arrays import resized
from drncli.images.colour import Srgb

_STRIP_PIXELS = 2**17


def downsample(pixels: np.ndarray, space: Srgb, height: int, width: int, valid: np.ndarray | None = None) -> np.ndarray:
    """H×W×C stored values as 1×3×height×width native values. Only `valid` pixels count, and a cell with few is black.

    One side changes at a time: OpenCV averages by area only if neither grows.
    """
    if valid is None and space.in_plain_bytes and len(pixels) >= 2 * height:
        return space.native(np.atleast_3d(resized(_averaged_rows(pixels, height), height, width)))
    step = max(1, _STRIP_PIXELS // pixels.shape[1])
    narrow = []
    for rows in (slice(top, top + step) for top in range(0, len(pixels), step)):
        planes = space.native(pixels[rows])[0]
        if valid is not None:
            planes = np.concatenate([planes * valid[rows], valid[None, rows]])
        narrow.append([resized(plane, len(plane), width) for plane in planes])
    small = np.stack([resized(plane, height, width) for plane in np.hstack(narrow)])[None]
    return small if valid is None else small[:, :3] * (small[:, 3:] > 0.5) / small[:, 3:].clip(min=0.5)


def _averaged_rows(pixels: np.ndarray, count: int) -> np.ndarray:
    """`count` rows of floats, by area. Whole rows are summed as stored, which spares a float copy of the image."""
    flat = pixels.reshape(len(pixels), -1)
    rows = np.empty((count, flat.shape[1]), np.float32)
    edges, shares = np.divmod(np.arange(count + 1) * len(flat), count)
    for row, (first, stop) in zip(rows[:, None], pairwise(edges.tolist()), strict=True):
        cv2.reduce(flat[first:stop], 0, cv2.REDUCE_SUM, row, cv2.CV_32F)
    above = flat[edges[1:-1]] * (shares[1:-1, None] / count).astype(np.float32)  # of each row that an edge cuts
    rows[:-1] += above
    rows[1:] -= above
    rows *= count / len(flat)
    return rows.reshape(count, *pixels.shape[1:])
