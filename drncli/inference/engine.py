"""Two passes over an image of any size, in bounded memory: one to judge it, one to restore it in tiles."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from drncli.inference.colour import Srgb
from drncli.model.base import Haze, Model, Outputs, greyed, greyness
from drncli.model.sampling import Window, area_weights, centres
from drncli.physics.scattering import keep_range

# A CPU is fastest on tiles that stay in its cache, a GPU on few large ones.
_CPU_TILE, _GPU_TILE = 640, 1536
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


class Engine:
    def __init__(self, model: Model, device: torch.device, workers: int = 1, tile: int | None = None) -> None:
        self.model, self.device = model, device
        self._tile = tile or (_CPU_TILE if device.type == "cpu" else _GPU_TILE)
        self._pool = ThreadPoolExecutor(workers, "drn-tile") if workers > 1 else None

    @torch.inference_mode()
    def judge(self, pixels: np.ndarray, space: Srgb) -> Scene:
        view = self._reduced(pixels, space, *self.model.view_size(*pixels.shape[:2])).clamp_(0, 1)
        return Scene(pixels, space, view, self.model.estimate(view))

    def dehaze(self, scene: Scene) -> np.ndarray:
        """The result, stored as the input was."""
        if not scene.haze.level.any():
            return scene.pixels.copy()
        result = np.empty(scene.pixels.shape, scene.pixels.dtype)

        def store(box: Box, hazy: Tensor, outputs: Outputs) -> None:
            result[box] = scene.space.encode(outputs.final, hazy, scene.pixels[box])

        self._each_tile(scene, store)
        return result

    def named(self, scene: Scene, names: Iterable[str] = Outputs._fields) -> dict[str, np.ndarray]:
        """Named outputs as H×W×C float32, in sRGB."""
        size = scene.pixels.shape[:2]
        arrays = {name: np.empty((*size, 1 if name == "transmission" else 3), np.float32) for name in names}

        def store(box: Box, hazy: Tensor, outputs: Outputs) -> None:
            outputs = outputs._replace(final=keep_range(outputs.final, hazy).clamp_(0, 1))
            for name, array in arrays.items():
                array[box] = getattr(outputs, name)[0].permute(1, 2, 0).cpu().numpy()

        self._each_tile(scene, store)
        return arrays

    def _each_tile(self, scene: Scene, store: Callable[[Box, Tensor, Outputs], None]) -> None:
        height, width = scene.pixels.shape[:2]
        margin, grey = self.model.margin, greyness(scene.view)

        def restore(box: Box) -> None:
            top, left = (max(0, span.start - margin) for span in box)
            bottom, right = min(height, box[0].stop + margin), min(width, box[1].stop + margin)
            hazy = scene.space.decode(scene.pixels[top:bottom, left:right])
            window = Window(centres(top, bottom, height, self.device), centres(left, right, width, self.device))
            outputs = self.model.restore(hazy, scene.haze, window)
            if grey:
                outputs = outputs._replace(final=greyed(outputs.final, hazy))
            core = (
                ...,
                slice(box[0].start - top, box[0].stop - top),
                slice(box[1].start - left, box[1].stop - left),
            )
            store(box, hazy[core], Outputs(*(part[core] for part in outputs)))

        self._map(restore, [(rows, columns) for rows in self._spans(height) for columns in self._spans(width)])

    def _spans(self, length: int) -> list[slice]:
        """Nearly equal parts of a side, each starting where the model's grid does."""
        step = self.model.alignment
        size = math.ceil(length / max(1, round(length / self._tile)) / step) * step
        return [slice(*ends) for ends in pairwise([*range(0, length, size), length])]

    def _reduced(self, pixels: np.ndarray, space: Srgb, height: int, width: int) -> Tensor:
        """`sampling.resize` of the decoded image, a strip at a time."""
        if pixels.shape[:2] == (height, width):
            return space.decode(pixels).clone()
        down = area_weights(pixels.shape[0], height, self.device)
        across = area_weights(pixels.shape[1], width, self.device).T
        step = max(1, 2**17 // pixels.shape[1])

        def share(top: int) -> tuple[slice, Tensor]:
            weights = down[:, top : top + step]
            touched = weights.any(1).nonzero()
            rows = slice(int(touched[0]), int(touched[-1]) + 1)
            return rows, weights[rows] @ space.decode(pixels[top : top + step])

        view = down.new_zeros(1, 3, height, pixels.shape[1])
        for rows, part in self._map(share, list(range(0, len(pixels), step))):
            view[:, :, rows] += part
        return view @ across

    def _map(self, work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
        work = torch.inference_mode()(work)  # The mode belongs to a thread.
        return list(self._pool.map(work, items) if self._pool and len(items) > 1 else map(work, items))
