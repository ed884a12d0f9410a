"""Filling in the depth that a sensor missed."""

import cv2
import numpy as np


def fill_unknown(depth: np.ndarray) -> np.ndarray:
    """Give each pixel that is zero, negative or not finite the depth of the nearest known one."""
    unknown = ~(np.isfinite(depth) & (depth > 0))
    if unknown.all():
        raise ValueError("no pixel has a known depth")
    if not unknown.any():
        return depth
    _, nearest = cv2.distanceTransformWithLabels(
        unknown.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return depth[~unknown][nearest - 1]
