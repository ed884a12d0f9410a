"""Plain statistics of an H×W×3 uint8 image or its `grey`, for haze with no truth. None of them measures quality."""

import cv2
import numpy as np

from drncli.physics.dark_channel import dark_channel


def grey(image: np.ndarray) -> np.ndarray:
    """Full-range luma, H×W uint8."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def dark_channel_mean(image: np.ndarray) -> float:
    """From 0 to 1. Haze raises it; so do skies and white things."""
    return float(dark_channel(np.stack(cv2.split(image))).mean() / 255)


def rms_contrast(luma: np.ndarray) -> float:
    """The standard deviation of luma, from 0 to 0.5."""
    return float(cv2.meanStdDev(luma)[1].item() / 255)


def mean_gradient(luma: np.ndarray) -> float:
    """The mean slope of luma, in 8-bit levels a pixel. Detail raises it; so does noise."""
    return float(np.hypot(cv2.Sobel(luma, cv2.CV_32F, 1, 0), cv2.Sobel(luma, cv2.CV_32F, 0, 1)).mean() / 8)


def clipped_percent(image: np.ndarray) -> float:
    """Pixels with any channel at 0 or 255."""
    return float(100 * (1 - cv2.inRange(image, np.full(3, 1), np.full(3, 254)).mean() / 255))
