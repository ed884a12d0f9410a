"""Training on clear photos, hazed anew for every sample."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from drncli.config.schema import HazeMix
from drncli.datasets.cache import Cache
from drncli.datasets.clear_images import ClearImage
from drncli.datasets.example import Example
from drncli.datasets.samples import (
    Sample,
    Shape,
    digest_of,
    positions,
    random_box,
    random_span,
    sample_of,
    split_by_scene,
)
from drncli.images.arrays import fitted, resized, to_pixels, to_planes
from drncli.synthesis.camera import as_thumbnail, photographed
from drncli.synthesis.crops import detail_crop
from drncli.synthesis.foregrounds import behind
from drncli.synthesis.kinds import KINDS, Kind
from drncli.synthesis.layout import HAZE_FREE, guess_layout, own_haze
from drncli.synthesis.overlays import random_overlay
from drncli.synthesis.rendering import render
from drncli.synthesis.scene import Scene, augmented
from drncli.synthesis.skies import below_skyline, painted_sky, under_sky, with_masts, with_taller_sky

_LONGEST_SIDE = 1024
_TRIES = 12  # photos drawn in search of one without haze


class _Decoded(NamedTuple):
    pixels: np.ndarray  # H×W×3 uint8
    depth: np.ndarray  # H×W uint8
    sky: np.ndarray | None  # H×W uint8; None where the depth was measured
    haze: float

    def scene(self, size: Sequence[int], box: tuple[slice, slice] = (slice(None), slice(None))) -> Scene:
        def plane(stored: np.ndarray) -> np.ndarray:  # The maps are smooth, so they need no averaging by area.
            return cv2.resize(stored[box], size[::-1]) * np.float32(1 / 255)

        sky = np.zeros(size, np.float32) if self.sky is None else plane(self.sky)
        return Scene(to_planes(resized(self.pixels[box], *size)), plane(self.depth), sky, measured=self.sky is None)

    def random_scene(self, size: Sequence[int], rng: Generator) -> Scene:
        return self.scene(size, random_box(rng, self.depth.shape, smallest=0.65 if self.sky is None else 0.5))

    def open_sky(self) -> np.ndarray | None:
        """The rows at the top that hold only sky, as 3×H×W, if they are enough to use again."""
        rows = 0 if self.sky is None else int(np.argmax(self.sky[:, ::4].mean(1) < 240))
        return to_planes(self.pixels[2:rows, 2:-2]) if rows > max(16, 0.12 * len(self.pixels)) else None


class _Pool:
    """Photos to draw from."""

    def __init__(self, images: Sequence[ClearImage], cache: Cache[ClearImage, _Decoded]) -> None:
        self._by_depth = [[image for image in images if (image.depth is not None) == has] for has in (False, True)]
        self._cache = cache

    def any(self, rng: Generator, measured: bool = False) -> _Decoded:
        images = self._by_depth[measured] or self._by_depth[not measured]
        return self._cache[images[rng.integers(len(images))]]

    def haze_free(self, rng: Generator, measured: bool = False) -> _Decoded:
        """A truth with haze of its own would teach the model to keep haze."""
        tried = []
        for _ in range(_TRIES):
            tried.append(self.any(rng, measured))
            if tried[-1].haze <= HAZE_FREE:
                break
        return min(tried, key=lambda photo: photo.haze)

    def staged(self, scene: Scene, kind: Kind, rng: Generator) -> Scene:
        """`scene` as such haze is often photographed, with a sky or a foreground from other photos."""
        if scene.measured:
            return scene
        if rng.random() < kind.only_sky:
            return with_masts(painted_sky(scene, rng), rng)
        if rng.random() < kind.below_skyline:
            return below_skyline(scene)
        if rng.random() < kind.open_sky:
            skies = (self.any(rng).open_sky() for _ in range(4))
            scene = under_sky(scene, next((sky for sky in skies if sky is not None), None), rng)
        elif kind.open_sky and rng.random() < 0.4:
            scene = with_taller_sky(scene, rng)
        if scene.sky.mean() > 0.3 and rng.random() < 0.3:
            scene = with_masts(scene, rng)
        if rng.random() < kind.foreground:
            scene = behind(scene, self.haze_free(rng).random_scene(scene.depth.shape, rng), rng)
        return scene


class SyntheticSource:
    def __init__(self, images: Sequence[ClearImage], mix: HazeMix, validation_share: float, cache_mb: int) -> None:
        cache = Cache(_load, cache_mb)
        training, held = split_clear_images(images, validation_share)
        self._training, self._held = _Pool(training, cache), _Pool(held, cache)
        self.scenes, self.held_scenes = len(training), len(held)
        self.digest = digest_of(image.name for image in images)
        shares = np.array([getattr(mix, name) for name in KINDS])
        self._shares = shares / shares.sum()

    def draw(self, choice: Generator, rng: Generator, shape: Shape) -> Sample[np.ndarray]:
        kind = list(KINDS.values())[choice.choice(len(KINDS), p=self._shares)]
        pick = self._training.haze_free if shape.thumbnail or shape.whole_crop else self._training.any
        photo = pick(choice, choice.random() < kind.measured)
        if shape.whole_crop:
            assert shape.crop
            whole = _hazed(augmented(photo.random_scene((shape.crop, shape.crop), rng), rng), kind, rng)
            return sample_of(replace(whole, hazy=to_planes(photographed(whole.hazy, rng, kind.camera))), None, rng)
        if shape.nested:
            assert shape.crop and shape.thumbnail
            thumbnail = self._thumbnail(photo, kind, shape.thumbnail, rng)
            spans = [random_span(rng, shape.thumbnail, shape.crop) for _ in range(2)]
            return sample_of(thumbnail.cut(*spans), thumbnail, rng, [positions(s, shape.thumbnail) for s in spans])
        crop = detail_crop(photo.pixels, shape.crop, rng) if shape.crop else None
        return sample_of(crop, self._thumbnail(photo, kind, shape.thumbnail, rng) if shape.thumbnail else None, rng)

    def foreground(self, side: int, rng: Generator) -> np.ndarray:
        """A clear picture to lay over another, 3×side×side."""
        return self._training.haze_free(rng, rng.random() < 0.5).random_scene((side, side), rng).clear

    def validation(self, count: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        names = [name for name, share in zip(KINDS, self._shares, strict=True) if share]
        for index in range(count if self.held_scenes else 0):
            turn, name = index // len(names), names[index % len(names)]
            rng, kind = np.random.default_rng([turn, list(KINDS).index(name)]), KINDS[name]
            photo = self._held.haze_free(rng, rng.random() < kind.measured)
            example = _hazed(self._held.staged(photo.scene(photo.depth.shape), kind, rng), kind, rng)
            yield name, photographed(example.hazy, rng, 0.7 * kind.camera), to_pixels(example.clear)

    def _thumbnail(self, photo: _Decoded, kind: Kind, side: int, rng: Generator) -> Example:
        overlay = None
        if rng.random() < kind.overlay:
            overlay = random_overlay(side, lambda: self.foreground(side, rng), rng)
        scene = photo.random_scene(overlay.inner_size if overlay else (side, side), rng)
        example = _hazed(augmented(self._training.staged(scene, kind, rng), rng), kind, rng)
        example = overlay.over_example(example) if overlay else example
        return replace(example, hazy=as_thumbnail(example.hazy, rng, kind.camera))


def split_clear_images(images: Sequence[ClearImage], share: float) -> tuple[list[ClearImage], list[ClearImage]]:
    """Training and validation images. Where those with depth come in many folders, each folder is one scene."""
    videos = len({image.path.parent for image in images if image.depth}) > 2
    return split_by_scene(
        images, lambda i: i.name.rpartition("/")[0] or i.name if videos and i.depth else i.name, share
    )


def _hazed(scene: Scene, kind: Kind, rng: Generator) -> Example:
    return render(kind.atmosphere(scene, rng), scene.sky)


def _load(image: ClearImage) -> _Decoded:
    pixels, depth = image.load()
    pixels = fitted(pixels, _LONGEST_SIDE)
    if depth is not None:
        return _Decoded(pixels, _bytes(fitted(depth, _LONGEST_SIDE)), None, 0)
    depth, sky = guess_layout(pixels)
    return _Decoded(pixels, _bytes(depth), _bytes(sky), own_haze(pixels, depth, sky))


def _bytes(plane: np.ndarray) -> np.ndarray:
    return (plane * 255 + 0.5).astype(np.uint8)
