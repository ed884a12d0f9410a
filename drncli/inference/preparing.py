"""The first step: a photo's colour space, its mask, and the thumbnail that the model estimates from."""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from drncli.images.arrays import fitted, resized
from drncli.images.colour import Srgb, colour_space
from drncli.images.masks import mask_for
from drncli.images.photo import Photo

_STRIP_PIXELS = 2**17


@dataclass(frozen=True)
class PreparedImage:
    """A photo, ready for a model."""

    pixels: np.ndarray  # H×W×C as stored
    space: Srgb
    mask: np.ndarray | None  # H×W uint8: how much of the correction each pixel gets
    thumbnail: np.ndarray  # 1×3×h×w sRGB
    wraps: bool  # whether it is a 360° panorama
    white: float  # the value of a white surface
    profile: bytes | None = None

    def reduced(self, side: int) -> "PreparedImage":
        """Return a copy that is no longer than `side`. The original's estimate applies to it."""
        mask = None if self.mask is None else fitted(self.mask, side)
        return replace(self, pixels=np.atleast_3d(fitted(self.pixels, side)), mask=mask)


def prepare(photo: Photo, user_mask: np.ndarray | None, thumbnail_size: tuple[int, int]) -> PreparedImage:
    pixels, mask = photo.pixels, mask_for(photo, user_mask)
    space = colour_space(pixels.dtype, pixels.shape[2], photo.metadata.profile)
    thumbnail = space.to_srgb(downsample(pixels, space, *thumbnail_size, None if mask is None else mask > 0))
    return PreparedImage(
        pixels, space, mask, thumbnail.clip(0, 1), photo.wraps, photo.metadata.white, photo.metadata.profile
    )


def downsample(pixels: np.ndarray, space: Srgb, height: int, width: int, valid: np.ndarray | None = None) -> np.ndarray:
    """Resize H×W×C stored values to 1×3×height×width native values, as `model.sampling.resize` does, in little memory.

    Only `valid` pixels count, and a cell with few of them is black. The sides are resized one at a time, since
    OpenCV averages by area only if neither grows.
    """
    tall = len(pixels) >= 2 * height
    if valid is None and space.in_plain_bytes and (tall or (len(pixels) >= height and pixels.shape[1] >= width)):
        floats = _averaged_rows(pixels, height) if tall else pixels.astype(np.float32)
        return space.native(np.atleast_3d(resized(floats, height, width)))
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
    """Average by area into `count` rows of floats. Summing the rows as stored spares a float copy of the image."""
    flat = pixels.reshape(len(pixels), -1)
    rows = np.empty((count, flat.shape[1]), np.float32)
    edges, shares = np.divmod(np.arange(count + 1) * len(flat), count)
    for row, (first, stop) in zip(rows[:, None], pairwise(edges.tolist()), strict=True):
        cv2.reduce(flat[first:stop], 0, cv2.REDUCE_SUM, row, cv2.CV_32F)
    # A stored row that an edge cuts was summed below the edge, so its upper share moves to the row above.
    above = flat[edges[1:-1]] * (shares[1:-1, None] / count).astype(np.float32)
    rows[:-1] += above
    rows[1:] -= above
    rows *= count / len(flat)
    return rows.reshape(count, *pixels.shape[1:])
