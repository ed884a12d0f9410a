"""Images as bare arrays: between interleaved bytes and float planes, and between sizes."""

import cv2
import numpy as np


def to_planes(pixels: np.ndarray) -> np.ndarray:
    """H×W×3 uint8 to 3×H×W float32."""
    return np.stack(cv2.split(pixels)) * np.float32(1 / 255)


def to_pixels(planes: np.ndarray) -> np.ndarray:
    """3×H×W float to H×W×3 uint8."""
    return cv2.merge(list((planes.clip(0, 1) * 255 + 0.5).astype(np.uint8)))


def resized(array: np.ndarray, height: int, width: int) -> np.ndarray:
    """An H×W or H×W×C array, averaged by area or enlarged bilinearly."""
    smaller = height * width < array.shape[0] * array.shape[1]
    return cv2.resize(array, (width, height), interpolation=cv2.INTER_AREA if smaller else cv2.INTER_LINEAR)


def fitted(array: np.ndarray, side: int) -> np.ndarray:
    """`array`, reduced in proportion if it is longer than `side`."""
    scale = side / max(array.shape[:2])
    return array if scale >= 1 else resized(array, *(max(1, round(length * scale)) for length in array.shape[:2]))
