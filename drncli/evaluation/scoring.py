"""Scores for every image and method, and the uncertainty of their differences."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from drncli.errors import DrnError
from drncli.evaluation.cases import Case, Split
from drncli.evaluation.methods import INPUT, Method
from drncli.metrics import no_reference
from drncli.metrics.reference import Protocol, ciede2000, psnr, ssim

_RESAMPLES = 5000


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    digits: int


REFERENCE = (
    Measure("psnr", "PSNR (dB)", 2),
    Measure("ssim", "SSIM", 4),
    Measure("ciede2000", "CIEDE2000", 2),
)
NO_REFERENCE = (
    Measure("dark_channel_mean", "Dark channel mean", 3),
    Measure("rms_contrast", "RMS contrast", 3),
    Measure("mean_gradient", "Mean gradient", 2),
    Measure("clipped_percent", "Clipped (%)", 2),
)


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
    scores: np.ndarray  # cases × methods × measures

    @property
    def measures(self) -> Sequence[Measure]:
        return REFERENCE if self.split.paired else NO_REFERENCE

    def worst_first(self) -> list[int]:
        """Cases by the first method's PSNR or, with no truth, by the haze that it left."""
        first = self.scores[:, 1, 0]
        return np.argsort(first if self.split.paired else -first, kind="stable").tolist()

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
) -> Evaluation:
    everyone = [INPUT, *methods]

    def score(case: Case) -> list[list[float]]:
        hazy, clear = case.images()
        rows = []
        for method in everyone:
            result = method.result(case, hazy)
            try:
                rows.append(_measured(result, clear, protocol))
            except ValueError as error:
                raise DrnError(f"{case.hazy}: {error}") from error
        advance(1)
        return rows

    pool = ThreadPoolExecutor(threads)
    try:
        return Evaluation(split, protocol, everyone, np.array(list(pool.map(score, split.cases))))
    finally:
        pool.shutdown(cancel_futures=True)


def _measured(result: np.ndarray, clear: np.ndarray | None, protocol: Protocol) -> list[float]:
    if clear is None:
        return [getattr(no_reference, measure.key)(result) for measure in NO_REFERENCE]
    return [psnr(result, clear), ssim(result, clear, protocol), ciede2000(result, clear)]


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
