"""What gets scored: a model, another tool's output, or the untouched input."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from drncli.evaluation.cases import Case
from drncli.evaluation.complexity import Complexity, complexity_of
from drncli.images.arrays import to_pixels
from drncli.images.colour import Srgb
from drncli.images.in_memory import from_array
from drncli.inference.engine import Engine
from drncli.inference.settings import Settings

_AS_SCORED = Settings(tone="keep")


@dataclass(frozen=True)
class ModelFacts:
    complexity: Complexity
    device: str
    tone: str | None  # None for another tool's network


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    result: Callable[[Case, np.ndarray], np.ndarray]  # from a case and its hazy image
    weights_sha256: str | None = None
    model: ModelFacts | None = None  # None where nothing is run
    caveat: str | None = None  # for every report to repeat
    # Filled while scoring: what was odd about some results, with the names of their cases.
    oddities: Mapping[str, set[str]] = field(default_factory=dict)
    single_core: bool = False  # whether it leaves cores free, so that it gains by running on several images at once


INPUT = Method("input", lambda _, hazy: hazy)


class _ClippedSrgb(Srgb):
    """This space stores a result as 8-bit RGB by clipping, where the others apply the range limiter."""

    def byte_matrix(self) -> None:
        return None

    def encode(self, result: np.ndarray, hazy: np.ndarray, stored: np.ndarray) -> np.ndarray:
        return to_pixels(result[0])


def own_output(engine: Engine, hazy: np.ndarray) -> np.ndarray:
    """Return what the model itself makes of H×W×3 uint8, clipped to 0 to 1, without any stage that follows it."""
    image = replace(engine.prepare(from_array(hazy), _AS_SCORED), space=_ClippedSrgb(hazy.dtype))
    estimate = engine.estimate(image, _AS_SCORED)
    return engine.restore(image, replace(estimate, grey=np.zeros_like(estimate.grey)))


def model_method(engine: Engine) -> Method:
    weights = engine.weights
    facts = ModelFacts(complexity_of(weights), engine.runtime.device, _AS_SCORED.tone)
    single_core = not engine.runtime.uses_torch
    return Method(
        weights.name, lambda _, hazy: own_output(engine, hazy), weights.sha256, facts, single_core=single_core
    )
