"""The steps of dehazing with one model, which every command and the Python API go through.

image = engine.prepare(photo, settings)
estimate = engine.estimate(image, settings)
pixels = engine.restore(image, estimate)
"""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np

from drncli.images.photo import Photo
from drncli.inference.cores import cores, usual_workers
from drncli.inference.estimating import Estimate, estimate_haze, fit_settings
from drncli.inference.preparing import PreparedImage, prepare
from drncli.inference.restoring import load_tile, restore_tile, tile_outputs
from drncli.inference.runtimes import open_runtime
from drncli.inference.runtimes.base import Runtime
from drncli.inference.settings import Settings
from drncli.inference.tiles import Box, Tile, cut
from drncli.model.custom.config import NetworkSource
from drncli.model.results import WHOLE_IMAGE, Outputs
from drncli.weights.reading import Weights, read_weights

_UNSAVED = Weights("a network in training")


class Engine:
    """An engine keeps nothing from one image to the next, so several threads may share it."""

    def __init__(self, runtime: Runtime, workers: int = 1, tile: int | None = None, weights: Weights = _UNSAVED):
        self.runtime, self.workers, self.weights = runtime, workers, weights
        self._tile = WHOLE_IMAGE if runtime.margin == WHOLE_IMAGE else max(tile or runtime.tile, runtime.alignment)

    @classmethod
    def open(
        cls,
        model: str = "default",
        device: str = "auto",
        workers: int | None = None,
        tile: int | None = None,
        network: NetworkSource | None = None,
    ) -> "Engine":
        """Load a model by its name or path. The arguments are those of `drncli.Dehazer`."""
        weights = read_weights(model, network)
        runtime = open_runtime(weights, device, threads=max(1, cores() // (workers or usual_workers())))
        workers = workers or (1 if runtime.uses_torch else usual_workers())
        return cls(runtime, workers if runtime.device == "cpu" and not runtime.heavy else 1, tile, weights)

    def dehaze(self, photo: Photo, settings: Settings) -> np.ndarray:
        """Take all three steps."""
        image = self.prepare(photo, settings)
        return self.restore(image, self.estimate(image, settings))

    def prepare(self, photo: Photo, settings: Settings) -> PreparedImage:
        return prepare(photo, settings.mask, self.runtime.thumbnail_size(*photo.pixels.shape[:2]))

    def estimate(self, image: PreparedImage, settings: Settings) -> Estimate:
        return fit_settings(self.runtime, image, estimate_haze(self.runtime, image, settings.airlight), settings)

    def restore(self, image: PreparedImage, estimate: Estimate, preloaded: Sequence[Tile] = ()) -> np.ndarray:
        """Return the result, stored as the input was. Where nothing changes, it is the input itself."""
        if estimate.changes_nothing:
            return image.pixels
        result = np.empty(image.pixels.shape, image.pixels.dtype)

        def restore_box(box: Box) -> None:
            ready = [tile for tile in preloaded if tile.box == box]
            tile = ready[0] if ready else load_tile(self.runtime, image, box, bool(estimate.detail))
            result[box] = restore_tile(self.runtime, image, tile, estimate)

        self._for_each_tile(image, restore_box)
        return result

    def preload(self, image: PreparedImage, with_drn: bool) -> Future[list[Tile]]:
        """Load the first tiles for `restore` on another thread, so that the DRN runs while the haze is estimated."""
        boxes = cut(image.pixels.shape[:2], self._tile)[: self.workers]
        tiles = (load_tile(self.runtime, image, box, with_drn) for box in boxes)
        return _pool(self.workers, os.getpid()).submit(list, tiles)

    def outputs(
        self, image: PreparedImage, estimate: Estimate, names: Iterable[str] = Outputs._fields, dtype: type = np.float32
    ) -> dict[str, np.ndarray]:
        """Return the named outputs as H×W×C floats in sRGB, in place of `restore`."""
        size = image.pixels.shape[:2]
        arrays: dict[str, np.ndarray] = {
            name: np.empty((*size, 1 if name == "transmission" else 3), dtype) for name in names
        }
        if not arrays.keys() & {"final", "detail"}:
            estimate = replace(estimate, detail=0)

        def fill_box(box: Box) -> None:
            tile = load_tile(self.runtime, image, box, bool(estimate.detail), exact=True)
            for strip, outputs in tile_outputs(self.runtime, image, tile, estimate, "final" in arrays):
                for name, array in arrays.items():
                    array[strip] = getattr(outputs, name)[0].transpose(1, 2, 0)

        self._for_each_tile(image, fill_box)
        return arrays

    def caveats(self, photo: Photo) -> list[str]:
        """Return what a user should know about how the model treats this photo."""
        return self.runtime.caveats(*photo.pixels.shape[:2])

    def _for_each_tile(self, image: PreparedImage, work: Callable[[Box], None]) -> None:
        boxes = cut(image.pixels.shape[:2], self._tile)
        in_parallel = self.workers > 1 and len(boxes) > 1
        list(_pool(self.workers, os.getpid()).map(work, boxes) if in_parallel else map(work, boxes))


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """The threads live outside the engine, which can then be pickled. They do not survive a fork, hence `process`."""
    return ThreadPoolExecutor(workers, "drn-tile")
