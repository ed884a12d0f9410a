"""What gets scored: a model, another tool's output, or the untouched input."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from drncli.evaluation.cases import Case
from drncli.evaluation.complexity import Complexity, complexity_of

if TYPE_CHECKING:
    from drncli.inference.dehazer import Dehazer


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


INPUT = Method("input", lambda _, hazy: hazy)


def model_method(dehazer: "Dehazer") -> Method:
    weights = dehazer.weights
    facts = ModelFacts(complexity_of(weights), dehazer.device, "keep")
    return Method(weights.name, lambda _, hazy: dehazer(hazy, tone="keep"), weights.sha256, facts)
