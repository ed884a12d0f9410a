"""Which way up a photo is stored, and turning it upright."""

import cv2
import numpy as np

from drncli.images import exif, xmp


def orientation(exif_block: bytes | None, xmp_packet: bytes | None) -> int:
    return exif.orientation(exif_block) or xmp.orientation(xmp_packet) or 1


def upright(array: np.ndarray, turn: int) -> np.ndarray:
    """Apply an EXIF orientation."""
    planes = array.shape[2:]
    if 5 <= turn <= 8:
        array = cv2.transpose(array)
    if (axis := {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(turn)) is not None:
        array = cv2.flip(array, axis)
    return np.ascontiguousarray(array).reshape(*array.shape[:2], *planes)
