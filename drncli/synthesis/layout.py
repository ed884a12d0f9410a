"""What can be guessed of a photo without measured depth: its depth, its sky, and whether it is hazy itself."""

import cv2
import numpy as np
from skimage.segmentation import felzenszwalb

from drncli.images.arrays import fitted, resized, to_planes
from drncli.physics.guided import guided_filter

_GUESS_SIDE = 128
HAZE_FREE = 0.16  # the most `own_haze` that a truth may have


def guess_layout(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A plausible depth from 0 to 1 and a soft sky mask, both H×W, for an upright photo.

    The ground recedes up to the skyline, and each region of one colour stands on it at its lowest
    point. Training needs edges in the right places more than it needs true distances.
    """
    scale = min(1.0, _GUESS_SIDE / max(pixels.shape[:2]))
    height, width = (max(4, round(side * scale)) for side in pixels.shape[:2])
    small = resized(pixels, height, width)
    sky = _sky(small)
    open_rows = np.flatnonzero(sky.mean(1) > 0.15)
    horizon = min(open_rows.max(initial=0), 0.8 * height)
    ground = np.clip((height - 1 - np.arange(height)) / (height - 1 - 0.8 * horizon), 0, 1)
    ramp = np.repeat(ground[:, None], width, 1)
    regions = felzenszwalb(small, scale=120, sigma=0.6, min_size=40)
    foot = np.ones(regions.max() + 1)
    np.minimum.at(foot, regions, ramp)
    # A region that reaches the bottom edge is more often the ground itself than something on it.
    standing = np.where(foot[regions] < 0.05, 0.2, 0.7)
    depth = np.where(sky, 1, standing * foot[regions] + (1 - standing) * ramp).astype(np.float32)
    guide = to_planes(pixels)
    soft_sky = guided_filter(guide, sky.astype(np.float32), 3, 3e-4)
    return guided_filter(guide, depth, 4, 1e-2).clip(0, 1), (soft_sky * 1.5 - 0.25).clip(0, 1)


def own_haze(pixels: np.ndarray, depth: np.ndarray, sky: np.ndarray) -> float:
    """The dark channel of the farther half of the ground, less half its local contrast.

    Snow and white walls have a high dark channel too, but keep their contrast.
    """
    small = to_planes(fitted(pixels, 256))
    depth, sky = (resized(plane, *small.shape[1:]) for plane in (depth, sky))
    patch = np.ones((11, 11), np.uint8)
    ground = cv2.dilate(sky, patch[:5, :5]) < 0.3
    if ground.mean() < 0.1:
        return 1.0
    contrast = cv2.morphologyEx(small.mean(0), cv2.MORPH_GRADIENT, patch)
    veil = cv2.morphologyEx(small.min(0), cv2.MORPH_OPEN, patch) - contrast / 2
    return float(np.quantile(veil[ground & (depth >= np.median(depth[ground]))], 0.7))


def _sky(small: np.ndarray) -> np.ndarray:
    """Smooth, bright or blue, and joined to the top edge."""
    red, green, blue = planes = to_planes(small)
    grey = planes.mean(0)
    rough = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    blue_sky = (blue > red + 0.06) & (blue > green - 0.02) & (blue > 0.4)
    pale_sky = (grey > 0.55) & (blue > red - 0.06) & (blue > green - 0.05)
    candidate = ((blue_sky | pale_sky) & (rough < 0.09)).astype(np.uint8)
    _, labels = cv2.connectedComponents(candidate, connectivity=4)
    areas = np.bincount(labels.ravel())
    on_top = [label for label in np.unique(labels[:3]) if label and areas[label] > 0.01 * labels.size]
    sky = cv2.morphologyEx(np.isin(labels, on_top).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return (cv2.dilate(sky, np.ones((3, 3), np.uint8)) > 0) & (blue_sky | pale_sky | (sky > 0))
