"""Training on stored pairs."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from drncli.datasets.cache import Cache
from drncli.datasets.example import Example
from drncli.datasets.pairs import Loaded, Pair
from drncli.datasets.samples import Sample, Shape, digest_of, evenly, random_box, random_span, sample_of, split_by_scene
from drncli.images.arrays import fitted, resized, to_planes

# Thumbnails are cut from a copy of this size, and not from 20 megapixels each time.
_DOWNSAMPLED_SIDE = 768


class PairedSource:
    def __init__(self, name: str, pairs: Sequence[Pair], validation_share: float, cache_mb: int) -> None:
        self._name = name
        self._training, self._held = split_by_scene(pairs, lambda pair: pair.scene, validation_share)
        self.scenes = len({pair.scene for pair in self._training})
        self.held_scenes = len({pair.scene for pair in self._held})
        self.digest = digest_of(pair.name for pair in pairs)
        self._cache = Cache(_full_and_downsampled, cache_mb)

    def draw(self, choice: Generator, rng: Generator, shape: Shape) -> Sample[np.ndarray]:
        full, downsampled = self._cache[self._training[choice.integers(len(self._training))]]
        step = -1 if rng.random() < 0.5 else 1
        crop = thumbnail = None
        if shape.crop:
            rows, columns = (random_span(rng, length, shape.crop) for length in full.hazy.shape[:2])
            cut = [None if part is None else part.take(rows, 0).take(columns[::step], 1) for part in full[:3]]
            crop = _example(cut, full.airlight)
        if side := shape.thumbnail:
            box = random_box(rng, downsampled.hazy.shape[:2], smallest=0.7)
            small = [None if part is None else resized(part[box], side, side)[:, ::step] for part in downsampled[:3]]
            thumbnail = _example(small, full.airlight)
        return sample_of(crop, thumbnail, rng)

    def validation(self, count: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for pair in evenly(self._held, count):
            yield self._name, *pair.images()


def _full_and_downsampled(pair: Pair) -> tuple[Loaded, Loaded]:
    full = pair.load()
    t = None if full.transmission is None else fitted(full.transmission, _DOWNSAMPLED_SIDE)
    return full, Loaded(fitted(full.hazy, _DOWNSAMPLED_SIDE), fitted(full.clear, _DOWNSAMPLED_SIDE), t, full.airlight)


def _example(parts: Sequence[np.ndarray | None], airlight: np.ndarray | None) -> Example:
    hazy, clear, t = parts
    assert hazy is not None and clear is not None
    light = None if airlight is None else airlight[:, None, None]
    return Example(to_planes(hazy), to_planes(clear), None if t is None else t[None], light)
