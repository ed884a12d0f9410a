"""Cutting an image into tiles, which bounds the memory that restoring it takes."""

import math
from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from drncli.model.results import Window

Box = tuple[slice, slice]  # rows and columns
# NumPy is fastest on strips that stay in the cache. On larger ones BLAS also starts threads, which spin on every core.
_STRIP_PIXELS = 50_000


class Tile(NamedTuple):
    """A part of an image with its margin. Nothing in it depends on an estimate, so several estimates can share it."""

    box: Box  # its place in the image, less the margin
    inner: Box  # the place of that box in `hazy`
    hazy: np.ndarray  # 1×3×h×w sRGB
    window: Window[np.ndarray]
    residual: np.ndarray | None  # the DRN's output, which may reach past the bottom and the right of `hazy`

    @property
    def inner_window(self) -> Window[np.ndarray]:
        return Window(self.window.rows[:, self.inner[0]], self.window.columns[:, self.inner[1]])

    def strips(self) -> list["Tile"]:
        """Split the box into strips of whole rows. They share this tile's arrays."""
        (rows, columns), (inner_rows, inner_columns) = self.box, self.inner
        width = columns.stop - columns.start
        spans = zip(strip_rows(rows, width), strip_rows(inner_rows, width), strict=True)
        return [self._replace(box=(outer, columns), inner=(inner, inner_columns)) for outer, inner in spans]


def cut(size: Sequence[int], side: int) -> list[Box]:
    """Cut an image of that height and width into nearly equal boxes of about `side`."""
    rows, columns = (_spans(slice(0, length), math.ceil(length / max(1, round(length / side)))) for length in size)
    return list(product(rows, columns))


def with_margin(span: slice, margin: int, alignment: int, length: int) -> tuple[slice, slice]:
    """Widen `span` by `margin` and on to the model's grid, within a side of `length`. Also give its place in that."""
    start, stop = max(0, span.start - margin), span.stop + margin
    start, stop = start - start % alignment, min(length, stop + -stop % alignment)
    return slice(start, stop), slice(span.start - start, span.stop - start)


def strip_rows(rows: slice, width: int) -> list[slice]:
    """Cut `rows`, which have that width, into strips for NumPy."""
    return _spans(rows, max(1, _STRIP_PIXELS // width))


def _spans(whole: slice, step: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*range(whole.start, whole.stop, step), whole.stop])]
