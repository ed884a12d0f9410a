"""Training on stored pairs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from drncli.datasets.cache import Cache
from drncli.datasets.example import Example
from drncli.datasets.pairs import Loaded, Pair
from drncli.datasets.remixing import Variation, rehazed, spliced
from drncli.datasets.samples import (
    Sample,
    SampleSpec,
    digest_of,
    evenly,
    positions,
    random_box,
    random_span,
    sample_of,
    split_by_scene,
)
from drncli.images.arrays import fitted, resized, to_planes

# Thumbnails are cut from a copy of this size, and not from 20 megapixels each time.
_DOWNSAMPLED_SIDE = 768
_SPLICED_SHARE = 0.7  # of the augmented thumbnails. The rest show whole scenes, as a test does.


class _Stored(NamedTuple):
    full: Loaded
    downsampled: Loaded
    density: float  # the optical depth of the farthest point, or 0 where t or A is unknown


class PairedSource:
    def __init__(
        self,
        name: str,
        pairs: Sequence[Pair],
        validation_share: float,
        cache_mb: int,
        remix: bool = False,
        augment: bool = False,
    ) -> None:
        """With `remix`, a scene is shown in the haze of a random other pair. With `augment`, the scene varies too."""
        self._name, self._remix, self._augment = name, remix, augment
        self._training, self._held = split_by_scene(pairs, lambda pair: pair.scene, validation_share)
        self.scenes = len({pair.scene for pair in self._training})
        self.held_scenes = len({pair.scene for pair in self._held})
        self.digest = digest_of(pair.name for pair in pairs)
        self._cache = Cache(_stored, cache_mb)

    def draw(self, choice: Generator, rng: Generator, spec: SampleSpec) -> Sample[np.ndarray]:
        full, downsampled, density = self._any(choice)
        step = -1 if rng.random() < 0.5 else 1
        crop = thumbnail = None
        place: list[np.ndarray] = []
        if spec.nested:
            crop, thumbnail, place = _nested(full, downsampled, spec, step, rng)
        else:
            if spec.crop:
                crop = _crop(full, [random_span(rng, length, spec.crop) for length in full.hazy.shape[:2]], step)
            if spec.thumbnail:
                thumbnail = _thumbnail(downsampled, _box(downsampled, rng), spec.thumbnail, step)
        variation = Variation.drawn(rng) if self._augment else None
        if self._remix and density and (donor := self._any(rng)).density:
            crop = crop and _in_haze_of(donor, crop, density, variation, place)
            thumbnail = thumbnail and _in_haze_of(donor, thumbnail, density, variation)
            if thumbnail and variation and rng.random() < _SPLICED_SHARE:
                other = _thumbnail(donor.downsampled, _box(donor.downsampled, rng), len(thumbnail.hazy[0]), step)
                other = _in_haze_of(donor, other, donor.density, variation)
                thumbnail = spliced(thumbnail, other, place[1] if place else None, rng)
        if variation:
            crop, thumbnail = (part and variation.shuffled(part) for part in (crop, thumbnail))
        return sample_of(crop, thumbnail, rng, place)

    def _any(self, rng: Generator) -> _Stored:
        return self._cache[self._training[rng.integers(len(self._training))]]

    def validation(self, count: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for pair in evenly(self._held, count):
            yield self._name, *pair.images()


def _stored(pair: Pair) -> _Stored:
    full = pair.load()
    t = None if full.transmission is None else fitted(full.transmission, _DOWNSAMPLED_SIDE)
    downsampled = Loaded(fitted(full.hazy, _DOWNSAMPLED_SIDE), fitted(full.clear, _DOWNSAMPLED_SIDE), t, full.airlight)
    density = 0.0 if t is None or full.airlight is None else -float(np.log(t.min().clip(1 / 255, 1)))
    return _Stored(full, downsampled, density)


def _in_haze_of(
    donor: _Stored, example: Example, density: float, variation: Variation | None, place: Sequence[np.ndarray] = ()
) -> Example:
    """Give `example`, whose pair has `density`, the donor's density and A. Without a `place`, it spans its scene."""
    assert donor.full.airlight is not None
    if variation:
        rows, columns = place or (positions(np.arange(length), length) for length in example.hazy.shape[1:])
        example = variation.relit(example, rows, columns)
    return rehazed(example, donor.density / density, donor.full.airlight)


def _box(downsampled: Loaded, rng: Generator) -> tuple[slice, slice]:
    return random_box(rng, downsampled.hazy.shape[:2], smallest=0.7)


def _crop(full: Loaded, spans: Sequence[np.ndarray], step: int) -> Example:
    rows, columns = spans
    cut = [None if part is None else part.take(rows, 0).take(columns[::step], 1) for part in full[:3]]
    return _example(cut, full.airlight)


def _thumbnail(downsampled: Loaded, box: tuple[slice, slice], side: int, step: int) -> Example:
    small = [None if part is None else resized(part[box], side, side)[:, ::step] for part in downsampled[:3]]
    return _example(small, downsampled.airlight)


def _nested(
    full: Loaded, downsampled: Loaded, spec: SampleSpec, step: int, rng: Generator
) -> tuple[Example, Example, list[np.ndarray]]:
    """A crop, a thumbnail that holds it, and its place there."""
    assert spec.crop and spec.thumbnail
    box, spans, place = _box(downsampled, rng), [], []
    for part, small, large in zip(box, downsampled.hazy.shape, full.hazy.shape, strict=False):
        start, stop = (round(end * large / small) for end in (part.start, part.stop))
        span = random_span(rng, stop - start, spec.crop)
        spans.append(start + span)
        place.append(positions(span, stop - start))
    if step < 0:
        place[1] = 1 - place[1][::-1]
    return _crop(full, spans, step), _thumbnail(downsampled, box, spec.thumbnail, step), place


def _example(parts: Sequence[np.ndarray | None], airlight: np.ndarray | None) -> Example:
    hazy, clear, t = parts
    assert hazy is not None and clear is not None
    light = None if airlight is None else airlight[:, None, None]
    return Example(to_planes(hazy), to_planes(clear), None if t is None else t[None], light)
