"""Cutting an image into tiles for the networks, and those into strips, which stay in the cache, for the rest."""

import math
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, product

import numpy as np

from drncli.inference.runtimes.base import Box, Runtime, Tile
from drncli.model.results import Window
from drncli.model.sampling import pixel_centres

_STRIP_PIXELS = 60_000
Strips = list[tuple[Box, Box]]  # each one's place in the image, and in its tile


@dataclass
class Tiles:
    runtime: Runtime
    side: int
    workers: int
    pixels: np.ndarray  # H×W×C as stored
    decode: Callable[[np.ndarray], np.ndarray]
    detail: float
    region: Box | None = None
    _ahead: Future[list[tuple[Tile, Strips]]] | None = field(default=None, init=False)

    @property
    def wanted(self) -> Box:
        """The region, or the whole image, with each end as a number."""
        rows, columns = self.region or (slice(None), slice(None))
        return slice(*rows.indices(self.pixels.shape[0])[:2]), slice(*columns.indices(self.pixels.shape[1])[:2])

    @property
    def covered(self) -> Box:
        """That, from where a cell of the model's grid starts."""
        rows, columns = (slice(part.start - part.start % self.runtime.alignment, part.stop) for part in self.wanted)
        return rows, columns

    def start(self) -> None:
        """Prepare the first tiles on another thread, while this one estimates the haze."""
        if self.workers > 1:
            boxes = self._boxes()[: self.workers]
            self._ahead = _pool(self.workers, os.getpid()).submit(lambda: [self._prepared(box) for box in boxes])

    def each(self, use: Callable[[Tile, Strips], None]) -> None:
        ready, boxes = self._ahead.result() if self._ahead else [], self._boxes()

        def work(number: int) -> None:
            use(*(ready[number] if number < len(ready) else self._prepared(boxes[number])))

        mapped = _pool(self.workers, os.getpid()).map if self.workers > 1 and len(boxes) > 1 else map
        list(mapped(work, range(len(boxes))))

    def _boxes(self) -> list[Box]:
        """Nearly equal tiles, each a whole number of cells from the start."""
        step, spans = self.runtime.alignment, []
        for part in self.covered:
            length = part.stop - part.start
            spans.append(_cut(part, math.ceil(length / max(1, round(length / self.side)) / step) * step))
        return list(product(spans[0], spans[1]))

    def _prepared(self, box: Box) -> tuple[Tile, Strips]:
        (rows, columns), margin, alignment = box, self.runtime.margin, self.runtime.alignment
        top, left = max(0, rows.start - margin), max(0, columns.start - margin)
        hazy = self.decode(self.pixels[top : rows.stop + margin, left : columns.stop + margin])
        places = zip((top, left), hazy.shape[2:], self.pixels.shape[:2], strict=True)
        window = Window(*(pixel_centres(start, start + length, side, hazy) for start, length, side in places))
        step = max(1, _STRIP_PIXELS // (columns.stop - columns.start) // alignment) * alignment
        strips = [((part, columns), within((part, columns), top, left)) for part in _cut(rows, step)]
        return self.runtime.prepare(hazy, window, self.detail), strips


def within(box: Box, top: int, left: int) -> Box:
    """`box` as seen from that corner."""
    rows, columns = box
    return slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left)


def _cut(part: slice, size: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*range(part.start, part.stop, size), part.stop])]


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Outside the engine, so that it can be pickled; and by process, since threads do not survive a fork."""
    return ThreadPoolExecutor(workers, "drn-tile")
