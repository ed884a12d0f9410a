"""One photo under each choice of settings: a reduced copy, a crop at full size and the transmission map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from drncli.images.arrays import fitted, to_pixels
from drncli.images.colour import Srgb
from drncli.images.photo import Photo
from drncli.inference.engine import Engine
from drncli.inference.estimating import Estimate, estimate_haze, fit_settings
from drncli.inference.preparing import PreparedImage
from drncli.inference.restoring import load_tile, restore_tile
from drncli.inference.settings import Settings
from drncli.inference.tiles import Box
from drncli.report.pictures import as_picture

_BACKDROP = 0.5  # the grey behind transparent pixels


class View(NamedTuple):
    """Pictures as sRGB uint8."""

    whole: np.ndarray
    crop: np.ndarray
    transmission: np.ndarray


@dataclass(frozen=True)
class Views:
    before: View
    after: list[View]  # one for each choice. Choices with the same result share one.
    region: Box  # of the crop
    found: bool  # whether the model found haze


def render(engine: Engine, photo: Photo, choices: Sequence[Settings], side: int, crop_side: int) -> Views:
    """`choices` differ in strength and tone alone. The photo's one estimate is applied to the copy and the crop."""
    image, alpha = engine.prepare(photo, choices[0]), _alpha(photo)
    haze = estimate_haze(engine.runtime, image, choices[0].airlight)
    estimates = [fit_settings(engine.runtime, image, haze, choice) for choice in choices]
    small = image.reduced(side)
    tiny, small_alpha = small.reduced(crop_side), None if alpha is None else fitted(alpha, side)
    region = _telling_region(tiny, photo, crop_side)
    crop_alpha = None if alpha is None else alpha[region]

    def view(whole: np.ndarray, crop: np.ndarray, transmission: np.ndarray) -> View:
        return View(_shown(whole, small_alpha, image.space), _shown(crop, crop_alpha, image.space), transmission)

    before = view(small.pixels, photo.pixels[region], np.full((*tiny.pixels.shape[:2], 3), 255, np.uint8))
    distinct = {_key(estimate): estimate for estimate in estimates if not estimate.changes_nothing}
    height, width = small.pixels.shape[:2]
    wholes = _restored(engine, small, (slice(0, height), slice(0, width)), list(distinct.values()))
    if small.pixels.shape == photo.pixels.shape:
        crops = [whole[region] for whole in wholes]
    else:
        crops = _restored(engine, image, region, list(distinct.values()))
    maps = {
        depth: as_picture(engine.outputs(tiny, estimate, ["transmission"])["transmission"])
        for depth, estimate in {depth: each for (depth, _), each in distinct.items()}.items()
    }
    made = {key: view(whole, crop, maps[key[0]]) for key, whole, crop in zip(distinct, wholes, crops, strict=True)}
    return Views(before, [made.get(_key(estimate), before) for estimate in estimates], region, estimates[0].found)


def _restored(engine: Engine, image: PreparedImage, box: Box, estimates: Sequence[Estimate]) -> list[np.ndarray]:
    """Restore `box` once for each estimate. As one tile, it takes one run of the DRN."""
    if not estimates:
        return []
    tile = load_tile(engine.runtime, image, box, with_drn=True)
    return [restore_tile(engine.runtime, image, tile, estimate) for estimate in estimates]


def _key(estimate: Estimate) -> tuple[bytes, bytes]:
    """What decides t, and the tone."""
    return estimate.haze.strength.tobytes(), b"".join(part.tobytes() for part in estimate.tone)


def _alpha(photo: Photo) -> np.ndarray | None:
    return photo.alpha if photo.storage.extra_sample else None


def _shown(stored: np.ndarray, alpha: np.ndarray | None, space: Srgb) -> np.ndarray:
    planes = space.decode(stored)[0]
    if alpha is not None:
        planes = _BACKDROP + (planes - _BACKDROP) * (alpha / np.float32(np.iinfo(alpha.dtype).max))
    return to_pixels(planes)


def _telling_region(tiny: PreparedImage, photo: Photo, width: int) -> Box:
    """The 4:3 region with the most faint texture, which is what haze leaves. A plain sky or a caption tells little."""
    size = np.array(photo.pixels.shape[:2])
    crop = np.minimum(size, (width * 3 // 4, width))
    light = tiny.space.decode(tiny.pixels)[0].mean(0)
    texture = np.abs(cv2.Laplacian(light, -1)).clip(max=0.03) * light
    if tiny.mask is not None:
        texture *= tiny.mask
    rows, columns = np.maximum(crop * light.shape // size, 9).tolist()
    score = cv2.boxFilter(texture, -1, (columns, rows), borderType=cv2.BORDER_CONSTANT)
    centre = (np.array(np.unravel_index(score.argmax(), score.shape)) + 0.5) * size / light.shape
    top, left = (centre - crop / 2).astype(int).clip(0, size - crop).tolist()
    return slice(top, top + int(crop[0])), slice(left, left + int(crop[1]))
