"""Two passes over an image of any size, in bounded memory: one to judge it, one to restore it in tiles."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from types import EllipsisType
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor

from drncli.inference.colour import Srgb
from drncli.model.base import Haze, Model, Outputs, greyed, greyness
from drncli.model.sampling import Window, area_weights, centres
from drncli.physics.scattering import keep_range

# A CPU is fastest on tiles that stay in its cache, a GPU on few large ones.
_CPU_TILE, _GPU_TILE = 768, 1536
Box = tuple[slice, slice]
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Scene:
    """An image that has been judged."""

    pixels: np.ndarray  # H×W×C as stored
    space: Srgb
    view: Tensor  # 1×3×h×w sRGB, which is all that the estimate saw
    haze: Haze
    grey: bool


class _Tile(NamedTuple):
    hazy: Tensor  # with its margin
    window: Window
    core: tuple[EllipsisType, slice, slice]  # the part of `hazy` that is kept
    box: Box  # and where that lies in the image


class Engine:
    def __init__(self, model: Model, device: torch.device, workers: int = 1, tile: int | None = None) -> None:
        self.model, self.device = model, device
        self._tile = tile or (_CPU_TILE if device.type == "cpu" else _GPU_TILE)
        self._pool = ThreadPoolExecutor(workers, "drn-tile") if workers > 1 else None

    @torch.inference_mode()
    def judge(self, pixels: np.ndarray, space: Srgb) -> Scene:
        view = space.to_srgb(self._reduced(pixels, space, *self.model.view_size(*pixels.shape[:2]))).clamp(0, 1)
        return Scene(pixels, space, view, self.model.estimate(view), bool(greyness(view)))

    def dehaze(self, scene: Scene) -> np.ndarray:
        """The result, stored as the input was. Where nothing changes, it is the input itself."""
        if not scene.haze.level.any():
            return scene.pixels
        result = np.empty(scene.pixels.shape, scene.pixels.dtype)

        def restore(tile: _Tile) -> None:
            final = self.model.final(tile.hazy, scene.haze, tile.window)[tile.core]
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
            outputs = self.model.restore(tile.hazy, scene.haze, tile.window)
            final = greyed(outputs.final, tile.hazy) if scene.grey else outputs.final
            outputs = outputs._replace(final=keep_range(final, tile.hazy).clamp_(0, 1))
            for name, array in arrays.items():
                array[tile.box] = getattr(outputs, name)[tile.core][0].permute(1, 2, 0).cpu().numpy()

        self._each_tile(scene, restore)
        return arrays

    def _each_tile(self, scene: Scene, restore: Callable[[_Tile], None]) -> None:
        (height, width), margin = scene.pixels.shape[:2], self.model.margin

        def work(box: Box) -> None:
            rows, columns = box
            top, bottom = max(0, rows.start - margin), min(height, rows.stop + margin)
            left, right = max(0, columns.start - margin), min(width, columns.stop + margin)
            window = Window(centres(top, bottom, height, self.device), centres(left, right, width, self.device))
            core = (..., slice(rows.start - top, rows.stop - top), slice(columns.start - left, columns.stop - left))
            restore(_Tile(scene.space.decode(scene.pixels[top:bottom, left:right]), window, core, box))

        self._map(work, [(rows, columns) for rows in self._spans(height) for columns in self._spans(width)])

    def _spans(self, length: int) -> list[slice]:
        """Nearly equal parts of a side, each starting where the model's grid does."""
        step = self.model.alignment
        size = math.ceil(length / max(1, round(length / self._tile)) / step) * step
        return [slice(*ends) for ends in pairwise([*range(0, length, size), length])]

    def _reduced(self, pixels: np.ndarray, space: Srgb, height: int, width: int) -> Tensor:
        """`sampling.resize` of the image, a strip at a time."""
        if pixels.shape[:2] == (height, width):
            return space.own(pixels)
        down = area_weights(pixels.shape[0], height, self.device)
        across = area_weights(pixels.shape[1], width, self.device).T
        if space.in_plain_bytes and len(pixels) >= 4 * height:
            summed = torch.from_numpy(_summed_rows(pixels, down.numpy())).permute(2, 0, 1).contiguous()
            return (summed @ across / 255).expand(1, 3, -1, -1)
        step = max(1, 2**17 // pixels.shape[1])

        def share(top: int) -> tuple[slice, Tensor]:
            weights = down[:, top : top + step]
            touched = weights.any(1).nonzero()
            rows = slice(int(touched[0]), int(touched[-1]) + 1)
            return rows, weights[rows] @ space.own(pixels[top : top + step])

        view = down.new_zeros(1, 3, height, pixels.shape[1])
        for rows, part in self._map(share, list(range(0, len(pixels), step))):
            view[:, :, rows] += part
        return view @ across

    def _map(self, work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
        work = torch.inference_mode()(work)  # The mode belongs to a thread.
        return list(self._pool.map(work, items) if self._pool and len(items) > 1 else map(work, items))


def _summed_rows(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights` times the rows of `pixels`. A run's inner rows weigh the same, so they are added as integers."""
    flat = pixels.reshape(len(pixels), -1)
    rows = np.empty((len(weights), flat.shape[1]), np.float32)
    for row, run in zip(rows, weights, strict=True):
        first, *_, last = np.flatnonzero(run)
        inner = cv2.reduce(flat[first + 1 : last], 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[0]
        row[:] = inner * run[first + 1] + flat[first] * run[first] + flat[last] * run[last]
    return rows.reshape(len(weights), *pixels.shape[1:])
