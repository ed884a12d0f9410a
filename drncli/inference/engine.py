"""Two passes over an image of any size, in bounded memory: one to judge it, one to restore it in tiles."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from drncli.inference.colour import Srgb
from drncli.inference.reducing import reduced
from drncli.inference.runtimes.base import Runtime, window_of
from drncli.model.results import Haze, Outputs, Window, greyed, greyness
from drncli.physics.scattering import keep_range

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Scene:
    """An image that has been judged."""

    pixels: np.ndarray  # H×W×C as stored
    space: Srgb
    view: np.ndarray  # 1×3×h×w sRGB, which is all that the estimate saw
    haze: Haze[np.ndarray]
    grey: bool


class _Tile(NamedTuple):
    hazy: np.ndarray  # with its margin
    window: Window[np.ndarray]
    core: tuple[EllipsisType, slice, slice]  # the part of `hazy` that is kept
    box: Box  # and where that lies in the image


class Engine:
    def __init__(self, runtime: Runtime, workers: int = 1, tile: int | None = None) -> None:
        self.runtime = runtime
        self._tile = tile or runtime.tile
        self._pool = ThreadPoolExecutor(workers, "drn-tile") if workers > 1 else None

    def judge(self, pixels: np.ndarray, space: Srgb) -> Scene:
        view = space.to_srgb(reduced(pixels, space, *self.runtime.view_size(*pixels.shape[:2]))).clip(0, 1)
        return Scene(pixels, space, view, self.runtime.estimate(view), bool(greyness(view).item()))

    def dehaze(self, scene: Scene) -> np.ndarray:
        """The result, stored as the input was. Where nothing changes, it is the input itself."""
        if not scene.haze.level.any():
            return scene.pixels
        result = np.empty(scene.pixels.shape, scene.pixels.dtype)

        def restore(tile: _Tile) -> None:
            final = self.runtime.final(tile.hazy, scene.haze, tile.window)[tile.core]
            hazy = tile.hazy[tile.core]
            final = greyed(final, hazy) if scene.grey else final
            result[tile.box] = scene.space.encode(final, hazy, scene.pixels[tile.box])

        self._each_tile(scene, restore)
        return result

    def named(
        self, scene: Scene, names: Iterable[str] = Outputs._fields, dtype: type = np.float32
    ) -> dict[str, np.ndarray]:
        """Named outputs as H×W×C floats, in sRGB."""
        size = scene.pixels.shape[:2]
        arrays: dict[str, np.ndarray] = {
            name: np.empty((*size, 1 if name == "transmission" else 3), dtype) for name in names
        }

        def restore(tile: _Tile) -> None:
            outputs = self.runtime.restore(tile.hazy, scene.haze, tile.window)
            final = greyed(outputs.final, tile.hazy) if scene.grey else outputs.final
            outputs = outputs._replace(final=keep_range(final, tile.hazy).clip(0, 1))
            for name, array in arrays.items():
                array[tile.box] = getattr(outputs, name)[tile.core][0].transpose(1, 2, 0)

        self._each_tile(scene, restore)
        return arrays

    def _each_tile(self, scene: Scene, restore: Callable[[_Tile], None]) -> None:
        (height, width), margin = scene.pixels.shape[:2], self.runtime.margin

        def work(box: Box) -> None:
            rows, columns = box
            top, left = max(0, rows.start - margin), max(0, columns.start - margin)
            wider = slice(top, rows.stop + margin), slice(left, columns.stop + margin)
            core = (..., slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left))
            restore(_Tile(scene.space.decode(scene.pixels[wider]), window_of(*wider, height, width), core, box))

        boxes = [(rows, columns) for rows in self._spans(height) for columns in self._spans(width)]
        list(self._pool.map(work, boxes) if self._pool and len(boxes) > 1 else map(work, boxes))

    def _spans(self, length: int) -> list[slice]:
        """Nearly equal parts of a side, each starting where the model's grid does."""
        step = self.runtime.alignment
        size = math.ceil(length / max(1, round(length / self._tile)) / step) * step
        return [slice(*ends) for ends in pairwise([*range(0, length, size), length])]
