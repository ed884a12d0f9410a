"""Keeping a result within black and white."""

from typing import Any, TypeVar

import cv2
import numpy as np

Values = TypeVar("Values", bound=Any)

_SHADOW_KEPT, _HIGHLIGHT_KEPT = 0.03, 0.15
_HEADROOM = 3 / 255  # so that neither rounding nor JPEG takes a value the rest of the way


def keep_range(result: Values, hazy: Values) -> Values:
    """Bring `result` into [0, 1], keeping a share of each value's distance from black and from white.

    Where t was underestimated, shadows and highlights are then compressed instead of clipped.
    """
    floor = (hazy * _SHADOW_KEPT + _HEADROOM).clip(max=hazy)
    ceiling = (hazy * _HIGHLIGHT_KEPT + (1 - _HIGHLIGHT_KEPT - _HEADROOM)).clip(min=hazy)
    return result.clip(min=floor).clip(max=ceiling)


def keep_range_of_bytes(result: np.ndarray, hazy: np.ndarray) -> np.ndarray:
    """`keep_range` for H×W×C uint8. Rounding first gives the same, on a quarter of the data."""
    floor = cv2.min(cv2.convertScaleAbs(hazy, None, _SHADOW_KEPT, 255 * _HEADROOM), hazy)
    ceiling = cv2.max(cv2.convertScaleAbs(hazy, None, _HIGHLIGHT_KEPT, 255 * (1 - _HIGHLIGHT_KEPT - _HEADROOM)), hazy)
    return cv2.min(cv2.max(result, floor), ceiling)
