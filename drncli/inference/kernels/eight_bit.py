"""`Srgb.decode` and `Srgb.encode` in one pass each, for 8-bit colour that needs no more than a matrix."""

from typing import Any

import numpy as np
from numba import float32, uint8

from drncli.images.limits import keep_range
from drncli.inference.kernels.compiling import compiled, given, inlined, pixel_at
from drncli.inference.kernels.rgb import Rgb


class EightBit:
    def __init__(self, matrix: np.ndarray) -> None:
        self._to_srgb, self._from_srgb = matrix, np.linalg.inv(matrix)

    def decode(self, stored: np.ndarray) -> np.ndarray:
        hazy = np.empty((1, 3, *stored.shape[:2]), np.float32)
        _decode(stored.ravel(), self._to_srgb, hazy.reshape(3, -1))
        return hazy

    def encode(self, result: np.ndarray, hazy: np.ndarray, stored: np.ndarray) -> np.ndarray:
        encoded = np.empty(stored.shape, np.uint8)
        _encode(result.reshape(3, -1), stored.ravel(), self._from_srgb, encoded.reshape(-1))
        return encoded


@inlined
def _at(x: int, channel: int) -> Any:
    return np.uintp(3 * x + channel)


@inlined
def _native(stored: np.ndarray, x: int) -> Any:
    pixel: Any = Rgb(float32(stored[_at(x, 0)]), float32(stored[_at(x, 1)]), float32(stored[_at(x, 2)]))
    return pixel * (1 / 255)


@compiled(given(uint8, 1), given(float32, 2), float32[:, ::1])
def _decode(stored: np.ndarray, matrix: np.ndarray, hazy: np.ndarray) -> None:
    reds, greens, blues = pixel_at(matrix, 0, 0), pixel_at(matrix, 0, 1), pixel_at(matrix, 0, 2)
    for x in range(hazy.shape[1]):
        red, green, blue = _native(stored, x)
        hazy[0, x], hazy[1, x], hazy[2, x] = reds * red + greens * green + blues * blue


@compiled(given(float32, 2), given(uint8, 1), given(float32, 2), uint8[::1])
def _encode(result: np.ndarray, stored: np.ndarray, matrix: np.ndarray, encoded: np.ndarray) -> None:
    reds, greens, blues = pixel_at(matrix, 0, 0), pixel_at(matrix, 0, 1), pixel_at(matrix, 0, 2)
    for x in range(result.shape[1]):
        native = reds * result[0, x] + greens * result[1, x] + blues * result[2, x]
        levels = keep_range(native, _native(stored, x)) * 255 + 0.5
        encoded[_at(x, 0)], encoded[_at(x, 1)], encoded[_at(x, 2)] = levels
