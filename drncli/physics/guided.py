"""The guided filter of He, Sun and Tang: a map as a locally affine function of an image."""

import cv2
import numpy as np


def guided_coefficients(guide: np.ndarray, source: np.ndarray, radius: int, epsilon: float) -> np.ndarray:
    """Fit source ≈ a·RGB + b in each window. Guide 3×H×W and source H×W give (a, b) as 4×H×W."""

    def mean(plane: np.ndarray) -> np.ndarray:
        return cv2.blur(plane, (2 * radius + 1, 2 * radius + 1))

    centre = np.stack([mean(plane) for plane in guide])
    level = mean(source)
    joint = [mean(guide[i] * source) - centre[i] * level for i in range(3)]
    rr, gg, bb = (mean(guide[i] * guide[i]) - centre[i] ** 2 + epsilon for i in range(3))
    rg, rb, gb = (mean(guide[i] * guide[j]) - centre[i] * centre[j] for i, j in ((0, 1), (0, 2), (1, 2)))
    # Each 3×3 covariance is symmetric and positive definite: eliminate without pivots.
    gg, gb, bb = gg - rg * rg / rr, gb - rg * rb / rr, bb - rb * rb / rr
    green, blue = joint[1] - joint[0] * rg / rr, joint[2] - joint[0] * rb / rr
    blue = (blue - green * gb / gg) / (bb - gb * gb / gg)
    green = (green - gb * blue) / gg
    slopes = np.stack([(joint[0] - rg * green - rb * blue) / rr, green, blue])
    return np.stack([mean(plane) for plane in (*slopes, level - (slopes * centre).sum(0))])


def guided_filter(guide: np.ndarray, source: np.ndarray, radius: int, epsilon: float) -> np.ndarray:
    """Smooth `source` (h×w) along the edges of `guide` (3×H×W) and return it at H×W.

    The fit is made at the size of `source`, where `radius` is measured.
    """
    small = np.stack([cv2.resize(plane, source.shape[::-1], interpolation=cv2.INTER_AREA) for plane in guide])
    fit = guided_coefficients(small, source, radius, epsilon)
    full = np.stack([cv2.resize(plane, guide.shape[:0:-1]) for plane in fit])
    return (full[:3] * guide).sum(0) + full[3]
