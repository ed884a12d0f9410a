"""Scores of a result against its truth, both H×W×3 uint8.

A function named `_each` scores several results, and does its work on the truth once.
"""

import math
from collections.abc import Sequence
from enum import StrEnum

import cv2
import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

# What identical images score, in place of an infinity that would swallow every mean.
PSNR_CEILING = 100.0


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


def _ssim(results: Sequence[np.ndarray], truth: np.ndarray, protocol: Protocol) -> list[float]:
    factor = round(min(truth.shape) / 256) if protocol is Protocol.DEHAZEFORMER else 1
    box = protocol is Protocol.SKIMAGE
    kernel = np.full(7, 1 / 7) if box else cv2.getGaussianKernel(11, 1.5)
    trim = len(kernel) // 2 if protocol in (Protocol.WANG, Protocol.SKIMAGE) else 0
    if min(truth.shape) <= 2 * trim:
        raise ValueError(f"SSIM by '{protocol}' needs at least {len(kernel)} pixels a side")

    def scaled(plane: np.ndarray) -> np.ndarray:
        return _pooled(plane / 255, factor) if factor > 1 else plane / 255

    def mean(plane: np.ndarray) -> np.ndarray:
        smooth = cv2.sepFilter2D(plane, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)
        return smooth[trim : len(smooth) - trim, trim : smooth.shape[1] - trim]

    mean_y = mean(y := scaled(truth))
    unbias, c1, c2 = 49 / 48 if box else 1, 0.01**2, 0.03**2

    def similarity(x: np.ndarray) -> float:
        mean_x = mean(x)
        product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
        covariance, variances = (mean(x * y) - product) * unbias, (mean(x * x + y * y) - squares) * unbias
        return float(((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))).mean())

    return [similarity(scaled(result)) for result in results]


def _pooled(plane: np.ndarray, factor: int) -> np.ndarray:
    """Adaptive average pooling to floor(side / factor), whose windows overlap where sides do not divide."""
    for _ in range(2):
        length, size = len(plane), len(plane) // factor
        starts, stops = np.arange(size) * length // size, -(-np.arange(1, size + 1) * length // size)
        sums = np.vstack([np.zeros(plane.shape[1]), plane.cumsum(0)])
        plane = ((sums[stops] - sums[starts]) / (stops - starts)[:, None]).T
    return np.ascontiguousarray(plane)


def ciede2000_each(results: Sequence[np.ndarray], truth: np.ndarray) -> list[float]:
    """The mean colour difference, for sRGB under D65. Worked in strips, to bound the memory."""
    height, width = truth.shape[:2]
    rows, totals = max(1, 2**16 // width), np.zeros(len(results))
    for top in range(0, height, rows):
        true_lab, *labs = (rgb2lab(image[top : top + rows] / np.float32(255)) for image in (truth, *results))
        totals += [deltaE_ciede2000(true_lab, lab).sum(dtype=np.float64) for lab in labs]
    return (totals / (height * width)).tolist()
