"""A clear scene before it is hazed, and its augmentations."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator


@dataclass(frozen=True)
class Scene:
    """A clear image (3×H×W), its depth from 0 to 1 (H×W) and its sky mask (H×W), all float32."""

    clear: np.ndarray
    depth: np.ndarray
    sky: np.ndarray
    measured: bool  # whether a sensor gave the depth
    near: np.ndarray | None = None  # H×W, the mask of a foreground in front of that depth

    def map_planes(self, change: Callable[[np.ndarray], np.ndarray]) -> "Scene":
        near = None if self.near is None else change(self.near)
        clear = np.stack([change(plane) for plane in self.clear])
        return replace(self, clear=clear, depth=change(self.depth), sky=change(self.sky), near=near)

    def coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        """H×1 rows and W columns, from −1 to 1."""
        rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) for side in self.depth.shape)
        return rows[:, None], columns


def smooth_noise(scene: Scene, rng: Generator, cells: int) -> np.ndarray:
    """H×W noise of about unit deviation, with `cells` bumps across the scene."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, scene.depth.shape[::-1], interpolation=cv2.INTER_CUBIC)


def tint(rng: Generator, amount: float) -> np.ndarray:
    """A 3×1×1 colour near white, mostly between warm and cool."""
    warm, green = rng.normal(0, amount), rng.normal(0, amount / 3)
    return np.exp(np.array([0.8 * warm, 0.2 * warm + green, -1.2 * warm], np.float32))[:, None, None]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def blurred(planes: np.ndarray, sigma: float) -> np.ndarray:
    return np.stack([cv2.GaussianBlur(plane, (0, 0), sigma) for plane in planes])


def desaturated(planes: np.ndarray, amount: float) -> np.ndarray:
    """A negative amount raises the saturation."""
    return planes + (planes.mean(0) - planes) * amount


def bent(planes: np.ndarray, amount: float | np.ndarray) -> np.ndarray:
    """Lift or lower the midtones. Black and white stay, since they are what shows the haze."""
    return planes + planes * (1 - planes) * amount


def augmented(scene: Scene, rng: Generator) -> Scene:
    """Mirror, recolour and refocus."""
    clear = scene.clear
    if rng.random() < 0.7:
        clear = bent(clear, (rng.normal(0, 0.16) + rng.normal(0, 0.04, (3, 1, 1))).clip(-0.9, 0.9).astype(np.float32))
    if rng.random() < 0.15:
        clear = clear[rng.permutation(3)] if scene.measured else desaturated(clear, rng.random())
    # The thumbnail of a small copy is softer, and that of a large photo crisper.
    if (chance := rng.random()) < 0.4:
        soft = blurred(clear, rng.uniform(0.35, 0.85))
        clear = soft if chance < 0.28 else (2 * clear - soft).clip(0, 1)
    scene = replace(scene, clear=clear)
    return scene.map_planes(lambda plane: cv2.flip(plane, 1)) if rng.random() < 0.5 else scene
