"""What a user may change about one dehazing."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from drncli.errors import UsageError
from drncli.images.masks import read_mask
from drncli.inference.lut import Lut

MOST_STRENGTH = 2.0
Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Settings:
    strength: float = 1.0
    airlight: Colour | None = None  # sRGB from 0 to 1, in place of the estimate
    tone: str = "auto"
    detail: float = 1.0  # a factor on the DRN's part
    mask: np.ndarray | None = None  # h×w uint8 over the upright image: 255 gets the full correction, and 0 none
    exposure: float | None = None  # in stops, in place of the tone's own
    white_balance: str = "auto"
    force: bool = False  # whether to dehaze also where the model finds no haze
    lut: Lut | None = None  # a set's correction, which replaces all of the picture's own but the detail

    @classmethod
    def of(
        cls,
        strength: float = 1,
        airlight: float | Sequence[float] | None = None,
        tone: str = "auto",
        detail: float = 1,
        mask: object = None,
        exposure: float | str = "auto",
        white_balance: str = "auto",
        force: bool = False,
    ) -> "Settings":
        """Check what a user gave, and return it as settings."""
        return cls(
            number("strength", strength, -1, MOST_STRENGTH),
            None if airlight is None else _colour(airlight),
            _auto_or_keep("tone", tone),
            number("detail", detail, 0, 2),
            None if mask is None else read_mask(mask),
            _stops(exposure),
            _auto_or_keep("white balance", white_balance),
            flag("force", force),
        )

    def steering(self) -> list[str]:
        """Name the settings that change a photo even if the model finds no haze in it."""
        if self.lut:
            return [] if self.lut.changes_nothing else ["the set's correction"]
        named = {
            "--force": self.force and self.strength != 0,
            f"a strength of {self.strength:g}": not 0 <= self.strength <= 1,
            f"an exposure of {self.exposure or 0:+g}": self.exposure,
        }
        return [name for name, acts in named.items() if acts]


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be True or False, not {value!r}")
    return value


def number(name: str, value: Any, least: float, most: float) -> float:
    plain = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(plain, bool) or not isinstance(plain, Real) or plain < least or not plain <= most:
        raise UsageError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(plain)


def whole_number(name: str, value: object, least: int, most: int) -> int:
    if not (checked := number(name, value, least, most)).is_integer():
        raise UsageError(f"{name} must be a whole number, not {value!r}")
    return int(checked)


def _auto_or_keep(name: str, value: object) -> str:
    if not isinstance(value, str) or value not in ("auto", "keep"):
        raise UsageError(f"{name} must be auto or keep, not {value}")
    return value


def _stops(exposure: object) -> float | None:
    if isinstance(exposure, str) and exposure == "auto":
        return None
    return number("exposure, unless it is auto,", exposure, -5, 5) + 0.0  # The sum makes −0 and 0 one setting.


def _colour(airlight: object) -> Colour:
    try:
        values = np.asarray(airlight, float).ravel().tolist()
    except (TypeError, ValueError, OverflowError, RuntimeError):
        values = []
    if len(values) not in (1, 3) or not all(0 <= value <= 1 for value in values):
        raise UsageError(f"airlight must be one grey level or R, G, B, each from 0 to 1, not {airlight}")
    red, green, blue = values * (3 // len(values))
    return red, green, blue
