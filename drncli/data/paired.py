"""Training on stored pairs."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from drncli.data.cache import Cache
from drncli.data.example import Example, fitted, resized, to_planes
from drncli.data.pairs import Loaded, Pair
from drncli.data.samples import (
    Sample,
    Shape,
    crop_only,
    digest_of,
    evenly,
    patch,
    positions,
    random_box,
    random_span,
    split_by_scene,
    with_scene,
)

# Thumbnails are cut from a copy of this size, and not from 20 megapixels each time.
_REDUCED_SIDE = 768


class PairedSource:
    def __init__(self, name: str, pairs: Sequence[Pair], validation_share: float, cache_mb: int) -> None:
        self._name = name
        self._training, self._held = split_by_scene(pairs, lambda pair: pair.scene, validation_share)
        self.scenes = len({pair.scene for pair in self._training})
        self.held_scenes = len({pair.scene for pair in self._held})
        self.digest = digest_of(pair.name for pair in pairs)
        self._cache = Cache(_full_and_reduced, cache_mb)

    def draw(self, choice: Generator, rng: Generator, shape: Shape) -> Sample[np.ndarray]:
        full, reduced = self._cache[self._training[choice.integers(len(self._training))]]
        size, small_size = full.hazy.shape[:2], reduced.hazy.shape[:2]
        box = random_box(rng, small_size, smallest=0.7 if shape.thumbnail else 1)
        mirrored = rng.random() < 0.5
        indices, places = [], []
        for span, length, small_length in zip(box, size, small_size, strict=True):
            start, stop = (round(edge * length / small_length) for edge in (span.start, span.stop))
            within = random_span(rng, stop - start, shape.crop)
            indices.append(start + within)
            places.append(positions(within, stop - start))
        if mirrored:
            indices[1], places[1] = indices[1][::-1], 1 - places[1][::-1]
        cut = [None if part is None else part.take(indices[0], 0).take(indices[1], 1) for part in full[:3]]
        crop = patch(_example(cut, full.airlight), places[0], places[1])
        if shape.thumbnail is None:
            return crop_only(crop)
        side, step = shape.thumbnail, -1 if mirrored else 1
        small = [None if part is None else resized(part[box], side, side)[:, ::step] for part in reduced[:3]]
        return with_scene(crop, _example(small, full.airlight), rng)

    def validation(self, count: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for pair in evenly(self._held, count):
            yield self._name, *pair.images()


def _full_and_reduced(pair: Pair) -> tuple[Loaded, Loaded]:
    full = pair.load()
    t = None if full.transmission is None else fitted(full.transmission, _REDUCED_SIDE)
    return full, Loaded(fitted(full.hazy, _REDUCED_SIDE), fitted(full.clear, _REDUCED_SIDE), t, full.airlight)


def _example(parts: Sequence[np.ndarray | None], airlight: np.ndarray | None) -> Example:
    hazy, clear, t = parts
    assert hazy is not None and clear is not None
    light = None if airlight is None else airlight[:, None, None]
    return Example(to_planes(hazy), to_planes(clear), None if t is None else t[None], light)
