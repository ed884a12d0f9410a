"""What a user may change about one dehazing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from drncli.errors import UsageError

MOST_STRENGTH = 2.0
Colour = tuple[float, float, float]


class Options(TypedDict, total=False):
    """The settings as the API takes them."""

    strength: float
    airlight: float | Sequence[float] | None
    tone: str


@dataclass(frozen=True)
class Settings:
    strength: float = 1.0
    airlight: Colour | None = None  # sRGB from 0 to 1, in place of the estimate
    tone: str = "auto"
    detail: float = 1.0  # a factor on the DRN's part
    mask: np.ndarray | None = None  # h×w uint8 over the upright image: 255 gets the full correction, and 0 none

    def __post_init__(self) -> None:
        if not -1 <= self.strength <= MOST_STRENGTH:
            raise UsageError(f"strength must be from -1 to {MOST_STRENGTH:g}, not {self.strength}")
        if self.tone not in ("auto", "keep"):
            raise UsageError(f"tone must be auto or keep, not {self.tone}")

    @classmethod
    def of(cls, strength: float = 1, airlight: float | Sequence[float] | None = None, tone: str = "auto") -> "Settings":
        if airlight is None:
            return cls(float(strength), None, tone)
        try:
            values = np.asarray(airlight, float).ravel().tolist()
        except (TypeError, ValueError):
            values = []
        if len(values) not in (1, 3) or not all(0 <= value <= 1 for value in values):
            raise UsageError(f"airlight must be one grey level or R, G, B, each from 0 to 1, not {airlight}")
        red, green, blue = values * (3 // len(values))
        return cls(float(strength), (red, green, blue), tone)
