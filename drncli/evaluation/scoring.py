"""Scores for every image and method, and the uncertainty of their differences."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from drncli.errors import DrnError
from drncli.evaluation.cases import Case, Split
from drncli.evaluation.measures import Measure, measured, standard_measures
from drncli.evaluation.methods import INPUT, Method
from drncli.images.arrays import fitted
from drncli.images.photo import failure
from drncli.images.plain import write_array
from drncli.metrics.reference import Protocol

_RESAMPLES = 5000
_PICTURE_SIDE = 640
_TIMED_CASES = 8
_Scored = tuple[np.ndarray, list[np.ndarray]]  # a case's scores, and its small pictures


@dataclass(frozen=True)
class Difference:
    """`method` minus `against`, a value a measure."""

    method: str
    against: str
    mean: np.ndarray
    interval: np.ndarray | None  # 2×measures; None with one scene, where nothing can be resampled


@dataclass(frozen=True)
class Evaluation:
    split: Split
    protocol: Protocol
    methods: Sequence[Method]  # the input first
    measures: Sequence[Measure]
    scores: np.ndarray  # cases × methods × measures
    seconds: Mapping[Method, float]  # each model's median for an image
    # Small copies for the worst cases, worst first: the input, each other method's result, and any truth.
    pictures: Mapping[int, Sequence[np.ndarray]]

    def worst_first(self) -> list[int]:
        return _worst_first(range(len(self.scores)), self.scores, self.split)

    def differences(self) -> list[Difference]:
        scenes = [case.scene for case in self.split.cases]
        found = []
        for earlier, later in combinations(range(len(self.methods)), 2):
            change = self.scores[:, later] - self.scores[:, earlier]
            names = self.methods[later].name, self.methods[earlier].name
            found.append(Difference(*names, change.mean(0), scene_interval(change, scenes)))
        return found


def evaluate(
    split: Split,
    methods: Sequence[Method],
    protocol: Protocol,
    threads: int = 1,
    advance: Callable[[int], None] = lambda _: None,
    added: Sequence[Measure] = (),
    targets: Mapping[tuple[Method, Case], Path] | None = None,
    pictured: int = 0,
) -> Evaluation:
    """`added` follow the standard measures. A result that has a path in `targets` is written there.
    Pictures are kept of the `pictured` worst cases.

    Images are read and scored `threads` at a time. Models run between the two, alone, so that their times are true.
    If all of them leave cores free, only the first `_TIMED_CASES` are timed, and the rest need not wait for each other.
    """
    everyone, measures = [INPUT, *methods], [*standard_measures(split.paired, protocol), *added]
    seconds: dict[Method, list[float]] = {method: [] for method in methods if method.model}

    def timed(method: Method, case: Case, hazy: np.ndarray) -> np.ndarray:
        began = time.perf_counter()
        with _memory_for(case):
            result = method.result(case, hazy)
        seconds[method].append(time.perf_counter() - began)
        return result

    def score(case: Case, images: tuple[np.ndarray, np.ndarray | None], made: dict[Method, np.ndarray]) -> _Scored:
        hazy, clear = images
        results = [made[method] if method.model else method.result(case, hazy) for method in everyone]
        try:
            with _memory_for(case):
                rows = measured(measures, results, clear)
        except ValueError as error:
            raise DrnError(f"{case.hazy}: {error}") from error
        for row, column in np.argwhere(~np.isfinite(rows)):
            raise DrnError(
                f"{case.hazy}: {measures[column].label} is undefined for this image from '{everyone[row].name}', "
                "as it is for a blank one"
            )
        if targets:
            for method, result in made.items():
                write_array(result, targets[method, case])
        advance(1)
        return rows, [fitted(image, _PICTURE_SIDE) for image in (*results, clear) if pictured and image is not None]

    def untimed(case: Case) -> _Scored:
        images = case.images()
        with _memory_for(case):
            return score(case, images, {method: method.result(case, images[0]) for method in seconds})

    def scored(pool: ThreadPoolExecutor) -> Generator[_Scored, None, None]:
        count = _TIMED_CASES if all(method.single_core for method in seconds) else len(split.cases)
        for start in range(0, count, threads):
            cases = split.cases[start : min(count, start + threads)]
            images = list(pool.map(Case.images, cases))
            made = [{m: timed(m, case, hazy) for m in seconds} for case, (hazy, _) in zip(cases, images, strict=True)]
            yield from pool.map(score, cases, images, made)
        yield from pool.map(untimed, split.cases[count:])

    scores: list[np.ndarray] = []
    pictures: dict[int, list[np.ndarray]] = {}
    with ThreadPoolExecutor(threads) as pool, closing(scored(pool)) as results:  # Closing cancels what still waits.
        for rows, small in results:
            pictures[len(scores)] = small
            scores.append(rows)
            pictures = {index: pictures[index] for index in _worst_first(pictures, scores, split)[:pictured]}
    medians = {method: float(np.median(times)) for method, times in seconds.items()}
    return Evaluation(split, protocol, everyone, measures, np.array(scores), medians, pictures)


@contextmanager
def _memory_for(case: Case) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise DrnError(failure(case.hazy, error)) from error


def _worst_first(cases: Iterable[int], scores: Sequence[np.ndarray] | np.ndarray, split: Split) -> list[int]:
    """By the first method's PSNR or, with no truth, by the haze that it left."""
    return sorted(cases, key=lambda index: scores[index][1, 0], reverse=not split.paired)


def scene_interval(values: np.ndarray, scenes: Sequence[str]) -> np.ndarray | None:
    """The 95% bootstrap interval of the mean over images, drawing whole scenes: their images are alike."""
    names, which = np.unique(scenes, return_inverse=True)
    if len(names) < 2:
        return None
    sums = np.zeros((len(names), values.shape[1]))
    np.add.at(sums, which, values)
    counts, rng = np.bincount(which), np.random.default_rng(0)
    draws = (rng.integers(len(names), size=len(names)) for _ in range(_RESAMPLES))
    return np.percentile([sums[draw].sum(0) / counts[draw].sum() for draw in draws], [2.5, 97.5], axis=0)
