"""The third step, for one tile: from its pixels and the image's estimate to the result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from drncli.images.colour import Srgb, exposed
from drncli.images.limits import keep_range
from drncli.images.lookup import look_up
from drncli.inference import kernels
from drncli.inference.estimating import Estimate
from drncli.inference.lut import table_for
from drncli.inference.preparing import PreparedImage
from drncli.inference.runtimes.base import Runtime
from drncli.inference.tiles import Box, Tile, strip_rows, with_margin
from drncli.model.postprocessing import postprocess
from drncli.model.results import Outputs, Window
from drncli.model.sampling import pixel_centres

# A smaller image is not worth the wait for the kernels to compile after an install.
_KERNEL_PIXELS = 100_000


def load_tile(runtime: Runtime, image: PreparedImage, box: Box, with_drn: bool, exact: bool = False) -> Tile:
    """Convert `box` and its margin to sRGB. With `exact`, the conversion takes no short cut for Display P3."""
    height, width = image.pixels.shape[:2]
    rows, inner_rows = with_margin(box[0], runtime.margin, runtime.alignment, height)
    columns, inner_columns = with_margin(box[1], runtime.margin, runtime.alignment, width)
    stored, space = image.pixels[rows, columns], image.space
    hazy = space.to_srgb(space.native(stored)) if exact else _decoded(image, stored)
    window = Window(
        pixel_centres(rows.start, rows.stop, height, hazy), pixel_centres(columns.start, columns.stop, width, hazy)
    )
    return Tile(box, (inner_rows, inner_columns), hazy, window, runtime.residual(hazy) if with_drn else None)


def restore_tile(runtime: Runtime, image: PreparedImage, tile: Tile, estimate: Estimate) -> np.ndarray:
    """Return the result for the tile's box, stored as the image is."""
    stored, hazy = image.pixels[tile.box], tile.hazy[..., *tile.inner]
    if estimate.lut:
        table = estimate.lut.table
        # Stored values are looked up, as in an editor, unless they are linear and would leave the shadows few nodes.
        if image.profile and stored.shape[2] == 3 and not image.space.is_linear:
            image, table = replace(image, space=Srgb(stored.dtype)), table_for(estimate.lut, image.profile)
            hazy = _decoded(image, stored)
        final = (kernels.look_up if _uses_kernels(image) else look_up)(table, hazy)
        if estimate.detail:
            final += np.concatenate([outputs.detail for _, outputs in _dehazed_strips(runtime, tile, estimate)], 2)
    elif runtime.fits_kernels and _uses_kernels(image):
        final = exposed(kernels.restore(tile, estimate, runtime.detail_opacity), estimate.stops)
    else:
        strips = _dehazed_strips(runtime, tile, estimate)
        final = np.concatenate([_postprocessed(outputs, image, strip, estimate) for strip, outputs in strips], 2)
    result = _encoded(image, final, hazy, stored)
    if image.mask is None:
        return result
    blend = _blended(result, stored, image.mask[tile.box][..., None])
    return blend if stored.dtype.kind == "f" else blend.round().astype(stored.dtype)


def tile_outputs(
    runtime: Runtime, image: PreparedImage, tile: Tile, estimate: Estimate, with_final: bool
) -> Iterator[tuple[Box, Outputs[np.ndarray]]]:
    """Yield each strip's box and named outputs. `final` gets its tone and its range only `with_final`."""
    for strip, outputs in _dehazed_strips(runtime, tile, estimate):
        hazy, (final, coarse, t, airlight, detail) = strip.hazy[..., *strip.inner], outputs
        if with_final and estimate.lut:
            final = keep_range(look_up(estimate.lut.table, hazy) + detail, hazy).clip(0, 1)
        elif with_final:
            final = keep_range(_postprocessed(outputs, image, strip, estimate), hazy).clip(0, 1)
        if image.mask is not None:
            mask = image.mask[strip.box]
            final, coarse = _blended(final, hazy, mask).clip(0, 1), _blended(coarse, hazy, mask)
            # Eq. 2 is linear in 1/t, so it still holds for the blended coarse image if 1/t is blended.
            t, detail = 1 / _blended(1 / t, np.ones_like(t), mask), detail * (mask / 255)
        yield strip.box, Outputs(final, coarse, t, airlight, detail)


def _dehazed_strips(runtime: Runtime, tile: Tile, estimate: Estimate) -> Iterator[tuple[Tile, Outputs[np.ndarray]]]:
    strips = tile.strips()
    return zip(strips, runtime.restore(strips, estimate.haze, estimate.detail), strict=True)


def _postprocessed(outputs: Outputs[np.ndarray], image: PreparedImage, strip: Tile, estimate: Estimate) -> np.ndarray:
    hazy, in_gamut = strip.hazy[..., *strip.inner], image.space.in_gamut
    final = postprocess(outputs.final, hazy, strip.inner_window, estimate.tone, estimate.grey, in_gamut)
    return exposed(final, estimate.stops)


def _decoded(image: PreparedImage, stored: np.ndarray) -> np.ndarray:
    matrix = _kernel_matrix(image)
    return image.space.decode(stored) if matrix is None else kernels.decode(stored, matrix)


def _encoded(image: PreparedImage, final: np.ndarray, hazy: np.ndarray, stored: np.ndarray) -> np.ndarray:
    if (matrix := _kernel_matrix(image)) is not None:
        return kernels.encode(final, stored, matrix)
    strips = strip_rows(slice(0, len(stored)), stored.shape[1])
    return np.concatenate([image.space.encode(final[:, :, rows], hazy[:, :, rows], stored[rows]) for rows in strips])


def _uses_kernels(image: PreparedImage) -> bool:
    return kernels.ENABLED and image.pixels[..., 0].size >= _KERNEL_PIXELS


def _kernel_matrix(image: PreparedImage) -> np.ndarray | None:
    """Return the matrix to sRGB, if the kernels are to convert this image's colours too."""
    return image.space.byte_matrix() if image.pixels.shape[2] == 3 and _uses_kernels(image) else None


def _blended(result: np.ndarray, hazy: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return hazy + (result.astype(np.float32) - hazy) * (mask / np.float32(255))
