"""Scores of a result against its truth, both H×W×3 uint8.

A function named `_each` scores several results, and does its work on the truth once.
"""

import math
from collections.abc import Sequence
from enum import StrEnum

import cv2
import numpy as np

# What identical images score, in place of an infinity that would swallow every mean.
PSNR_CEILING = 100.0
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_STRIP_ROWS = 128  # SSIM works in strips, which fit the processor's cache.


class Protocol(StrEnum):
    """The SSIM conventions in use. docs/evaluation.md defines each."""

    WANG = "wang"
    FFA_NET = "ffa-net"
    SKIMAGE = "skimage"
    DEHAZEFORMER = "dehazeformer"


def y_channel(image: np.ndarray) -> np.ndarray:
    """BT.601 luma from 16 to 235, not rounded, as H×W×1. PSNR and SSIM take it in place of RGB."""
    return image @ (np.array([[65.481], [128.553], [24.966]]) / 255) + 16


def psnr(result: np.ndarray, truth: np.ndarray) -> float:
    """10·log10(255² / MSE) over all channels."""
    error = cv2.norm(result, truth, cv2.NORM_L2SQR) / result.size
    return min(PSNR_CEILING, 10 * math.log10(255**2 / error)) if error else PSNR_CEILING


def ssim(result: np.ndarray, truth: np.ndarray, protocol: Protocol = Protocol.WANG) -> float:
    """The mean over channels. Raises ValueError if the protocol's window does not fit the image."""
    return ssim_each([result], truth, protocol)[0]


def ssim_each(results: Sequence[np.ndarray], truth: np.ndarray, protocol: Protocol) -> list[float]:
    channels = range(truth.shape[2])
    return np.mean([_ssim([r[..., c] for r in results], truth[..., c], protocol) for c in channels], 0).tolist()


def _ssim(results: Sequence[np.ndarray], truth: np.ndarray, protocol: Protocol) -> np.ndarray:
    """Return the mean SSIM of each plane in `results`."""
    planes = [truth, *results]
    if protocol is Protocol.DEHAZEFORMER and (factor := round(min(truth.shape) / 256)) > 1:
        planes = [_pooled(plane, factor) for plane in planes]
    if protocol in (Protocol.FFA_NET, Protocol.DEHAZEFORMER):
        planes = [np.pad(plane, 5) for plane in planes]
    kernel, unbias = (
        (np.full(7, 1 / 7), 49 / 48) if protocol is Protocol.SKIMAGE else (cv2.getGaussianKernel(11, 1.5), 1)
    )
    overlap = len(kernel) - 1
    height, width = (side - overlap for side in planes[0].shape)
    if min(height, width) < 1:
        raise ValueError(f"SSIM by '{protocol}' needs at least {len(kernel)} pixels a side")
    totals = np.zeros(len(results))
    for top in range(0, height, _STRIP_ROWS):
        y, *xs = (plane[top : top + _STRIP_ROWS + overlap].astype(np.float64) for plane in planes)
        totals += _ssim_sums(xs, y, kernel, unbias)
    return totals / (height * width)


def _ssim_sums(xs: Sequence[np.ndarray], y: np.ndarray, kernel: np.ndarray, unbias: float) -> list[float]:
    """Sum (2·μx·μy + C1)(2·σxy + C2) / ((μx² + μy² + C1)(σx² + σy² + C2)) over the windows inside the planes."""
    inside = slice(len(kernel) // 2, -(len(kernel) // 2))

    def mean(plane: np.ndarray) -> np.ndarray:
        return cv2.sepFilter2D(plane, -1, kernel, kernel)[inside]

    mean_y, y_squared, sums = mean(y), y * y, []
    for x in xs:
        mean_x = mean(x)
        product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
        covariance, variances = mean(x * y) - product, mean(x * x + y_squared) - squares
        above = (product + _C1 / 2) * (covariance + _C2 / 2 / unbias)
        below = (squares + _C1) * (variances + _C2 / unbias)
        sums.append(4 * (above / below)[:, inside].sum())
    return sums


def _pooled(plane: np.ndarray, factor: int) -> np.ndarray:
    """Adaptive average pooling to floor(side / factor), whose windows overlap where sides do not divide."""
    for _ in range(2):
        length, size = len(plane), len(plane) // factor
        starts, stops = np.arange(size) * length // size, -(-np.arange(1, size + 1) * length // size)
        sums = np.vstack([np.zeros(plane.shape[1]), plane.cumsum(0)])
        plane = ((sums[stops] - sums[starts]) / (stops - starts)[:, None]).T
    return np.ascontiguousarray(plane)
