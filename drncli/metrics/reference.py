"""Scores of a result against its truth, both H×W×3 uint8."""

import math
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


def psnr(result: np.ndarray, truth: np.ndarray) -> float:
    """10·log10(255² / MSE) over all three channels."""
    error = cv2.norm(result, truth, cv2.NORM_L2SQR) / result.size
    return min(PSNR_CEILING, 10 * math.log10(255**2 / error)) if error else PSNR_CEILING


def ssim(result: np.ndarray, truth: np.ndarray, protocol: Protocol = Protocol.WANG) -> float:
    """The mean over channels. Raises ValueError if the protocol's window does not fit the image."""
    return float(np.mean([_ssim(result[..., c] / 255, truth[..., c] / 255, protocol) for c in range(3)]))


def _ssim(x: np.ndarray, y: np.ndarray, protocol: Protocol) -> float:
    if protocol is Protocol.DEHAZEFORMER and (factor := round(min(x.shape) / 256)) > 1:
        x, y = _pooled(x, factor), _pooled(y, factor)
    box = protocol is Protocol.SKIMAGE
    kernel = np.full(7, 1 / 7) if box else cv2.getGaussianKernel(11, 1.5)
    trim = len(kernel) // 2 if protocol in (Protocol.WANG, Protocol.SKIMAGE) else 0
    if min(x.shape) <= 2 * trim:
        raise ValueError(f"SSIM by '{protocol}' needs at least {len(kernel)} pixels a side")

    def mean(plane: np.ndarray) -> np.ndarray:
        smooth = cv2.sepFilter2D(plane, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)
        return smooth[trim : len(smooth) - trim, trim : smooth.shape[1] - trim]

    mean_x, mean_y = mean(x), mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    unbias = 49 / 48 if box else 1
    covariance, variances = (mean(x * y) - product) * unbias, (mean(x * x + y * y) - squares) * unbias
    c1, c2 = 0.01**2, 0.03**2
    return float(((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))).mean())


def _pooled(plane: np.ndarray, factor: int) -> np.ndarray:
    """Adaptive average pooling to floor(side / factor), whose windows overlap where sides do not divide."""
    for _ in range(2):
        length, size = len(plane), len(plane) // factor
        starts, stops = np.arange(size) * length // size, -(-np.arange(1, size + 1) * length // size)
        sums = np.vstack([np.zeros(plane.shape[1]), plane.cumsum(0)])
        plane = ((sums[stops] - sums[starts]) / (stops - starts)[:, None]).T
    return np.ascontiguousarray(plane)


def ciede2000(result: np.ndarray, truth: np.ndarray) -> float:
    """The mean colour difference, for sRGB under D65. Worked in strips, to bound the memory."""
    rows = max(1, 2**16 // result.shape[1])
    total = 0.0
    for top in range(0, len(result), rows):
        first, second = (rgb2lab(image[top : top + rows] / np.float32(255)) for image in (truth, result))
        total += float(deltaE_ciede2000(first, second).sum(dtype=np.float64))
    return total / (result.shape[0] * result.shape[1])
