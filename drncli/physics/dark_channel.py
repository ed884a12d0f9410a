"""The dark channel of He, Sun and Tang: near 0 in clear outdoor photos, and lifted by haze."""

import cv2
import numpy as np

_PATCH = np.ones((15, 15), np.uint8)


def dark_channel(image: np.ndarray) -> np.ndarray:
    """The least value over the colours and a 15×15 patch: 3×H×W to H×W."""
    return cv2.erode(image.min(0), _PATCH)
