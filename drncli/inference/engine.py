"""Two passes over an image of any size, in bounded memory: one to estimate its haze, one to restore it in tiles."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, product
from typing import TYPE_CHECKING

import numpy as np

from drncli.images.arrays import resized
from drncli.images.colour import Srgb, colour_space
from drncli.images.limits import keep_range
from drncli.images.photo import Photo
from drncli.inference.runtimes.base import Box, Runtime
from drncli.inference.settings import Settings
from drncli.inference.thumbnail import downsample
from drncli.model.finishing import Tone, finished, greyness, is_neutral, plan
from drncli.model.results import Haze, Outputs, Window
from drncli.model.sampling import pixel_centres

if TYPE_CHECKING:
    from drncli.inference.kernels.eight_bit import EightBit

_STRIP_PIXELS = 60_000
# Loading the compiled loops takes longer than they would save on a smaller image.
_KERNEL_PIXELS = 200_000
Strips = list[tuple[Box, Box]]  # each one's place in the image, and in its tile
TileWork = Callable[[np.ndarray, Window[np.ndarray], Strips], None]


@dataclass(frozen=True)
class Estimate:
    """An image with all that was decided for it."""

    pixels: np.ndarray  # H×W×C as stored
    space: Srgb
    mask: np.ndarray | None  # H×W uint8: how much of the correction each pixel gets
    thumbnail: np.ndarray  # 1×3×h×w sRGB, which is all that the model saw
    haze: Haze[np.ndarray]
    tone: Tone[np.ndarray]
    grey: np.ndarray  # 1×1×1×1: whether it is black-and-white
    detail: float
    found: bool  # whether the model found haze

    @property
    def changes_nothing(self) -> bool:
        return not self.haze.strength.any() and is_neutral(self.tone)


class Engine:
    def __init__(self, runtime: Runtime, workers: int = 1, tile: int | None = None) -> None:
        self.runtime = runtime
        self._tile, self._workers = tile or runtime.tile, workers

    def estimate(self, photo: Photo, settings: Settings) -> Estimate:
        return next(self.estimates(photo, settings, [(settings.strength, settings.tone)]))

    def estimates(self, photo: Photo, settings: Settings, choices: Iterable[tuple[float, str]]) -> Iterator[Estimate]:
        """One for each strength and tone, in place of those in `settings`. The network runs once."""
        pixels, mask = photo.pixels, _mask_of(photo, settings.mask)
        space = colour_space(pixels.dtype, pixels.shape[2], photo.metadata.profile)
        size = self.runtime.thumbnail_size(*pixels.shape[:2])
        thumbnail = space.to_srgb(downsample(pixels, space, *size, None if mask is None else mask > 0)).clip(0, 1)
        haze = self.runtime.estimate(thumbnail)
        found = bool(haze.strength.any())
        if photo.wraps:
            haze = haze._replace(coefficients=_joined(haze.coefficients), airlight=_joined(haze.airlight))
        if settings.airlight is not None:
            airlight = np.array(settings.airlight, np.float32).reshape(1, 3, 1, 1)
            haze = Haze(haze.coefficients[:, :4], airlight, haze.strength)  # It is not matched to the pixels.
        trusted, white, grey = settings.airlight is None, photo.metadata.white, greyness(thumbnail)
        for amount, mode in choices:
            strength, toned = (
                np.full((1, 1, 1, 1), value, np.float32) for value in (amount, mode == "auto" and self.runtime.has_tone)
            )
            scaled, tone = plan(thumbnail, haze, self.runtime.invert, strength, toned, trusted, white)
            yield Estimate(pixels, space, mask, thumbnail, scaled, tone, grey, settings.detail, found)

    def restore(self, estimate: Estimate, region: Box | None = None) -> np.ndarray:
        """The result, stored as the input was. Where nothing changes, it is the input itself."""
        if estimate.changes_nothing:
            return estimate.pixels if region is None else estimate.pixels[region]
        pixels, result = estimate.pixels, np.empty(estimate.pixels.shape, estimate.pixels.dtype)
        compiled = self.runtime.has_kernel and math.prod(pixels.shape[:2]) >= _KERNEL_PIXELS
        space = _compiled_space(estimate) if compiled else estimate.space

        def finals(tile: np.ndarray, window: Window[np.ndarray]) -> Callable[[Box], np.ndarray]:
            if compiled:
                return self.runtime.kernel(tile, estimate.haze, window, estimate.detail, estimate.tone, estimate.grey)
            outputs_of = self._finished(estimate, tile, window)
            return lambda part: outputs_of(part).final

        def work(tile: np.ndarray, window: Window[np.ndarray], strips: Strips) -> None:
            final_of = finals(tile, window)
            for box, part in strips:
                result[box] = space.encode(final_of(part), tile[..., *part], pixels[box])
                if estimate.mask is not None:
                    blended = _blended(result[box], pixels[box], estimate.mask[box][..., None])
                    result[box] = blended if result.dtype.kind == "f" else blended.round()

        self._each_tile(estimate, space.decode, work, region)
        return result if region is None else result[region].copy()

    def outputs(
        self, estimate: Estimate, names: Iterable[str] = Outputs._fields, dtype: type = np.float32
    ) -> dict[str, np.ndarray]:
        """Named outputs as H×W×C floats, in sRGB."""
        size = estimate.pixels.shape[:2]
        arrays: dict[str, np.ndarray] = {
            name: np.empty((*size, 1 if name == "transmission" else 3), dtype) for name in names
        }

        if not arrays.keys() & {"final", "detail"}:
            estimate = replace(estimate, detail=0)

        def store(box: Box, hazy: np.ndarray, outputs: Outputs[np.ndarray]) -> None:
            final = keep_range(outputs.final, hazy)
            if estimate.mask is not None:  # Each output is that share of the correction, and Eq. 2 still holds.
                mask = estimate.mask[box]
                final, coarse = _blended(final, hazy, mask), _blended(outputs.coarse, hazy, mask)
                t = 1 / _blended(1 / outputs.transmission, np.ones_like(hazy[:, :1]), mask)
                outputs = outputs._replace(coarse=coarse, transmission=t, detail=outputs.detail * (mask / 255))
            for name, array in arrays.items():
                array[box] = (final.clip(0, 1) if name == "final" else getattr(outputs, name))[0].transpose(1, 2, 0)

        def work(tile: np.ndarray, window: Window[np.ndarray], strips: Strips) -> None:
            outputs_of = self._finished(estimate, tile, window)
            for box, part in strips:
                store(box, tile[..., *part], outputs_of(part))

        self._each_tile(estimate, lambda stored: estimate.space.to_srgb(estimate.space.native(stored)), work)
        return arrays

    def _finished(
        self, estimate: Estimate, tile: np.ndarray, window: Window[np.ndarray]
    ) -> Callable[[Box], Outputs[np.ndarray]]:
        """From a part of the tile to its outputs, with the tone."""
        outputs_of = self.runtime.restore(tile, estimate.haze, window, estimate.detail)

        def finish(part: Box) -> Outputs[np.ndarray]:
            hazy = np.ascontiguousarray(tile[..., *part])
            outputs = outputs_of(part, hazy)
            final = finished(outputs.final, hazy, estimate.tone, estimate.grey, estimate.space.in_gamut)
            return outputs._replace(final=final)

        return finish

    def _each_tile(
        self, estimate: Estimate, decode: Callable[[np.ndarray], np.ndarray], use: TileWork, region: Box | None = None
    ) -> None:
        """The networks run on tiles, with a margin. The rest runs on strips of those, which stay in the cache."""
        size, margin, alignment = estimate.pixels.shape[:2], self.runtime.margin, self.runtime.alignment

        def work(box: Box) -> None:
            rows, columns = box
            top, left = max(0, rows.start - margin), max(0, columns.start - margin)
            tile = decode(estimate.pixels[top : rows.stop + margin, left : columns.stop + margin])
            places = zip((top, left), tile.shape[2:], size, strict=True)
            window = Window(*(pixel_centres(start, start + length, side, tile) for start, length, side in places))
            step = max(1, _STRIP_PIXELS // (columns.stop - columns.start) // alignment) * alignment
            inside, ends = (
                slice(columns.start - left, columns.stop - left),
                [*range(rows.start, rows.stop, step), rows.stop],
            )
            use(tile, window, [((slice(a, b), columns), (slice(a - top, b - top), inside)) for a, b in pairwise(ends)])

        down, across = region or (slice(None), slice(None))
        boxes = list(product(self._spans(down, size[0]), self._spans(across, size[1])))
        parallel = self._workers > 1 and len(boxes) > 1
        list(_pool(self._workers, os.getpid()).map(work, boxes) if parallel else map(work, boxes))

    def _spans(self, part: slice, side: int) -> list[slice]:
        """Nearly equal spans that cover `part` of a side, each starting where the model's grid does."""
        step = self.runtime.alignment
        start, stop, _ = part.indices(side)
        start -= start % step
        length = stop - start
        size = math.ceil(length / max(1, round(length / self._tile)) / step) * step
        return [slice(*ends) for ends in pairwise([*range(start, stop, size), stop])]


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Outside the engine, so that it can be pickled; and by process, since threads do not survive a fork."""
    return ThreadPoolExecutor(workers, "drn-tile")


def _compiled_space(estimate: Estimate) -> "Srgb | EightBit":
    matrix = estimate.space.byte_matrix()
    if matrix is None or estimate.pixels.shape[2] != 3:
        return estimate.space
    from drncli.inference.kernels.eight_bit import EightBit

    return EightBit(matrix)


def _mask_of(photo: Photo, given: np.ndarray | None) -> np.ndarray | None:
    """The user's mask at the photo's size, and black too where the photo has no picture."""
    valid = photo.valid()
    if given is None:
        return None if valid is None else valid * np.uint8(255)
    mask = resized(given, *photo.pixels.shape[:2])
    return mask if valid is None else mask * valid


def _blended(result: np.ndarray, hazy: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return hazy + (result.astype(np.float32) - hazy) * (mask / np.float32(255))


def _joined(grid: np.ndarray) -> np.ndarray:
    """A map whose left and right edges meet, as those of a 360° photo do."""
    columns = grid.shape[-1]
    to_edge = np.minimum(np.arange(columns), np.arange(columns)[::-1])
    share = (1 - to_edge / max(1, columns / 12)).clip(0, 1).astype(np.float32) / 2
    return grid + (grid[..., ::-1] - grid) * share
