"""What gets scored: a model, another tool's output, or the untouched input."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from drncli.datasets.likeness import SAME_SCENE, likeness, sketch
from drncli.datasets.matching import Index
from drncli.errors import DrnError, some
from drncli.evaluation.cases import Case, Split
from drncli.files.finding import images_in
from drncli.images.plain import read_rgb

if TYPE_CHECKING:
    from drncli.inference.dehazer import Dehazer

_CLEARLY_LIKER = 0.1


@dataclass(frozen=True)
class Method:
    name: str
    result: Callable[[Case, np.ndarray], np.ndarray]  # from a case and its hazy image
    weights_sha256: str | None = None
    turned: set[str] = field(default_factory=set)  # the cases whose results had to be turned or mirrored


INPUT = Method("input", lambda _, hazy: hazy)


def model_method(dehazer: "Dehazer") -> Method:
    return Method(dehazer.weights.name, lambda _, hazy: dehazer(hazy, tone="keep"), dehazer.weights.sha256)


def predictions_method(folder: Path, split: Split) -> Method:
    index = Index(folder, images_in(folder))
    found = {case.name: index.named(case.name) for case in split.cases}
    uses = Counter(path for paths in found.values() for path in paths)
    faults = [
        f"{name} has {'no prediction' if not paths else 'no prediction of its own: ' + ', '.join(map(str, paths))}"
        for name, paths in found.items()
        if len(paths) != 1 or uses[paths[0]] > 1
    ]
    if faults:
        raise DrnError(f"{folder}: each hazy file needs one prediction of the same name:{some(faults)}")

    turned: set[str] = set()

    def read(case: Case, hazy: np.ndarray) -> np.ndarray:
        result = read_rgb(path := found[case.name][0])
        if (aligned := _aligned(result, hazy)) is not None:
            turned.add(case.name)
            return aligned
        if result.shape != hazy.shape:
            sizes = ["{1}×{0}".format(*image.shape) for image in (result, hazy)]
            raise DrnError(f"{path} is {sizes[0]}, but {case.hazy} is {sizes[1]}")
        return result

    return Method(str(folder), read, turned=turned)


def _aligned(result: np.ndarray, hazy: np.ndarray) -> np.ndarray | None:
    """`result` turned or mirrored to lie as `hazy` does, or None if that is not called for.

    Tools ignore an input's EXIF orientation, or apply it and keep the tag, so only the pixels can tell.
    """
    target, small = sketch(hazy), sketch(result)
    as_given = likeness(small, target) if result.shape == hazy.shape else 0
    fits = {
        (turns, step): likeness(np.rot90(small, turns)[:, ::step], target)
        for turns in range(4)
        for step in (1, -1)
        if np.rot90(result, turns).shape == hazy.shape
    }
    if max(fits.values(), default=0) < max(SAME_SCENE, as_given + _CLEARLY_LIKER):
        return None
    turns, step = max(fits, key=fits.__getitem__)
    return np.ascontiguousarray(np.rot90(result, turns)[:, ::step])
