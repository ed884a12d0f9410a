"""Training on clear photos, hazed anew for every sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from drncli.config.schema import HazeMix
from drncli.data.cache import Cache
from drncli.data.depth import guess_layout
from drncli.data.example import Example, fitted, resized, to_pixels, to_planes
from drncli.data.frames import Frame
from drncli.data.haze import KINDS, add_haze, as_stored, as_thumbnail, softened
from drncli.data.samples import (
    Sample,
    Shape,
    crop_only,
    digest_of,
    patch,
    positions,
    random_box,
    random_span,
    split_by_scene,
    with_scene,
)
from drncli.data.skies import below_skyline, under_sky, with_taller_sky
from drncli.data.views import View, behind, refocused, varied
from drncli.physics.guided import guided_filter
from drncli.physics.scattering import MIN_TRANSMISSION

_LONGEST_SIDE = 1024
# How often a kind of haze goes on a photo with measured depth, where there are photos of both sorts.
_MEASURED_SHARE = {
    "room": 1,
    "thin": 0.03,
    "distance": 0.15,
    "smog": 0.1,
    "smoke": 0.15,
    "night": 0,
    "clear": 0.2,
}
# How often a scene is put behind another's foreground. Some stay clear, or the seam would mean haze.
_BEHIND_SHARE = {"thin": 0.05, "distance": 0.25, "smog": 0.28, "night": 0.2, "clear": 0.15}
# How often it gets a wide sky. Were that rare in some kinds, a wide sky would tell them from the others.
_OPEN_SKY_SHARE = {"thin": 0.4, "distance": 0.3, "smog": 0.35, "night": 0.2, "clear": 0.25}
_MOST_ENLARGEMENT = 30
_ZOOMS = (0.4, 1, 4)  # the most that a crop is magnified


class _Scene(NamedTuple):
    pixels: np.ndarray  # H×W×3 uint8
    depth: np.ndarray  # H×W uint8
    sky: np.ndarray | None  # H×W uint8; None where the depth was measured

    def view(self, cut: Callable[[np.ndarray], np.ndarray] = np.asarray) -> View:
        depth = cut(self.depth) * np.float32(1 / 255)
        sky = np.zeros_like(depth) if self.sky is None else cut(self.sky) * np.float32(1 / 255)
        return View(to_planes(cut(self.pixels)), depth, sky, measured=self.sky is None)

    def framed(self, box: tuple[slice, slice], height: int, width: int) -> View:
        # The maps are smooth, and averaging them by area would cost as much as the haze does.
        return self.view(
            lambda part: resized(part[box], height, width) if part.ndim == 3 else cv2.resize(part[box], (width, height))
        )

    def open_sky(self) -> np.ndarray | None:
        """The rows at the top that hold only sky, as 3×H×W, if they are enough to use again."""
        rows = 0 if self.sky is None else int(np.argmax(self.sky[:, ::4].mean(1) < 240))
        return to_planes(self.pixels[2:rows, 2:-2]) if rows > max(16, 0.12 * len(self.pixels)) else None


class SyntheticSource:
    def __init__(self, frames: Sequence[Frame], mix: HazeMix, validation_share: float, cache_mb: int) -> None:
        self._training, self._held = (
            [[frame for frame in part if (frame.depth is not None) == measured] for measured in (False, True)]
            for part in split_frames(frames, validation_share)
        )
        self.scenes = sum(map(len, self._training))
        self.held_scenes = sum(map(len, self._held))
        self.digest = digest_of(frame.name for frame in frames)
        shares = np.array([getattr(mix, kind) for kind in KINDS])
        self._shares = shares / shares.sum()
        self._cache = Cache(_load, cache_mb)

    def draw(self, choice: Generator, rng: Generator, shape: Shape) -> Sample[np.ndarray]:
        kind = list(KINDS)[choice.choice(len(KINDS), p=self._shares)]
        frames = _pool(self._training, choice.random() < _MEASURED_SHARE[kind])
        scene = self._cache[frames[choice.integers(len(frames))]]
        # Pixel for pixel, a large photo is smoother than those that sets are made of, and a far city is finer.
        zoom = float(rng.choice(_ZOOMS)) ** rng.random() if shape.thumbnail else 1
        crop = softened(add_haze(varied(_cropped(scene, shape.crop, zoom, rng), rng), kind, rng), kind, rng)
        crop = replace(crop, hazy=as_stored(crop, kind, rng))
        places = positions(np.arange(shape.crop), shape.crop)
        if shape.thumbnail is None:
            return crop_only(patch(crop, places, places))

        box = random_box(rng, scene.depth.shape, smallest=0.65 if kind == "room" else 0.5)
        small = self._staged(scene.framed(box, shape.thumbnail, shape.thumbnail), kind, self._training, rng)
        whole = add_haze(refocused(varied(small, rng), rng), kind, rng)
        whole = replace(whole, hazy=as_thumbnail(whole, kind, rng))
        return with_scene(patch(_with_enlarged_t(crop, rng), places, places), whole, rng)

    def validation(self, count: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        kinds = [kind for kind, share in zip(KINDS, self._shares, strict=True) if share]
        for index in range(count if any(self._held) else 0):
            turn, kind = index // len(kinds), kinds[index % len(kinds)]
            frames = _pool(self._held, kind == "room" or (kind == "clear" and turn % 5 == 0))
            rng = np.random.default_rng([turn, list(KINDS).index(kind)])
            view = self._cache[frames[turn * 7919 % len(frames)]].view()
            example = add_haze(self._staged(view, kind, self._held, rng.spawn(1)[0]), kind, rng)
            yield kind, to_pixels(as_stored(example, kind, rng, severity=0.7)), to_pixels(example.clear)

    def _staged(self, view: View, kind: str, pools: list[list[Frame]], rng: Generator) -> View:
        """`view` as such haze is often photographed, with a sky or a foreground from other photos."""
        if view.measured:
            return view
        if kind == "smoke":
            return below_skyline(view) if rng.random() < 0.7 else view

        def another() -> _Scene:
            return self._cache[pools[False][rng.integers(len(pools[False]))]]

        if rng.random() < _OPEN_SKY_SHARE.get(kind, 0):
            skies = (another().open_sky() for _ in range(4))
            view = under_sky(view, next((sky for sky in skies if sky is not None), None), rng)
        elif rng.random() < 0.4:
            view = with_taller_sky(view, rng)
        if rng.random() < _BEHIND_SHARE.get(kind, 0):
            front = another()
            view = behind(view, front.framed(random_box(rng, front.depth.shape, 0.6), *view.depth.shape), rng)
        return view


def split_frames(frames: Sequence[Frame], share: float) -> tuple[list[Frame], list[Frame]]:
    """Training and validation frames. Frames with depth that come in many folders are a video a folder."""
    videos = len({frame.image.parent for frame in frames if frame.depth}) > 2
    return split_by_scene(
        frames, lambda f: f.name.rpartition("/")[0] or f.name if videos and f.depth else f.name, share
    )


def _load(frame: Frame) -> _Scene:
    pixels, depth = frame.load()
    pixels = fitted(pixels, _LONGEST_SIDE)
    depth, sky = guess_layout(pixels) if depth is None else (fitted(depth, _LONGEST_SIDE), None)
    return _Scene(pixels, _bytes(depth), None if sky is None else _bytes(sky))


def _pool(frames: list[list[Frame]], measured: bool) -> list[Frame]:
    return frames[measured] or frames[not measured]


def _bytes(plane: np.ndarray) -> np.ndarray:
    return (plane * 255 + 0.5).astype(np.uint8)


def _cropped(scene: _Scene, side: int, zoom: float, rng: Generator) -> View:
    rows, columns = (random_span(rng, length, round(side / zoom)) for length in scene.depth.shape)
    view = scene.view(lambda part: part.take(rows, 0).take(columns, 1))
    view = view.each_plane(lambda plane: cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC).clip(0, 1))
    return replace(view, span=min(1, side / zoom / scene.depth.shape[1]))


def _with_enlarged_t(crop: Example, rng: Generator) -> Example:
    """Swap the true t for one that was fitted on a thumbnail and enlarged up to 30 times."""
    assert crop.transmission is not None
    side = crop.hazy.shape[1]
    cells = max(2, round(side / (2 * _MOST_ENLARGEMENT ** rng.random())))
    coarse = cv2.resize(crop.transmission[0], (cells, cells), interpolation=cv2.INTER_AREA)
    enlarged = guided_filter(crop.hazy, coarse, 1, 1e-3).clip(MIN_TRANSMISSION, 1)
    return replace(crop, transmission=enlarged[None], certainty=None)
