"""Clear subjects that are as pale and flat as fog: paper, walls and snow."""

import cv2
import numpy as np
from numpy.random import Generator

from drncli.synthesis.overlays import random_text
from drncli.synthesis.scene import Scene, desaturated, smooth_noise, tint


def pale_subject(scene: Scene, rng: Generator) -> np.ndarray:
    chance = rng.random()
    if chance < 0.45:
        return _lit(1 - _ink(scene, rng), scene, rng)
    if chance < 0.65:
        return _lit(_plaster(scene, rng), scene, rng)
    # Snow and white rooms are bright and pale, but their shadows stay dark.
    pale = desaturated(scene.clear, rng.uniform(0.3, 0.9))
    return np.minimum(pale * rng.uniform(1.1, 1.9), rng.uniform(0.85, 1)) * tint(rng, 0.02)


def _ink(scene: Scene, rng: Generator) -> np.ndarray:
    """How much print, rules or a grid darken a page: 3×H×W."""
    page, pitch, margin = np.zeros((512, 512), np.uint8), int(rng.integers(14, 60)), int(rng.integers(0, 90))
    style, stroke = rng.random(), int(rng.integers(1, 4))
    for row in range(margin + pitch, 512 - int(rng.integers(0, 120)), pitch):
        if style < 0.65 and rng.random() < 0.85:
            text = random_text(rng, int(rng.uniform(0.5, 1) * (1024 - 4 * margin) / pitch))
            cv2.putText(page, text, (margin, row), int(rng.integers(8)), pitch / 42, 255, min(stroke, 2))
        if style > 0.5:
            cv2.line(page, (margin, row), (512 - margin, row), 255, stroke)
        if style > 0.88:
            cv2.line(page, (row, margin), (row, 512 - margin), 255, stroke)
    turn = cv2.getRotationMatrix2D((256, 256), rng.normal(0, 6), rng.uniform(0.85, 1.3))
    marks = cv2.resize(cv2.warpAffine(page, turn, (512, 512)), scene.depth.shape[::-1], interpolation=cv2.INTER_AREA)
    colour = (tint(rng, 0.3) * rng.uniform(0.25, 0.95)).clip(0, 1)
    return colour * (marks / np.float32(255))


def _plaster(scene: Scene, rng: Generator) -> np.ndarray:
    """A wall's grain, which fog would have smoothed away."""
    cells = rng.integers((20, 60, 120), (60, 120, 256))
    grain = sum(smooth_noise(scene, rng, int(count)) * rng.uniform(0.004, 0.035) for count in cells)
    return (1 + np.asarray(grain)) * np.ones((3, 1, 1), np.float32)


def _lit(albedo: np.ndarray, scene: Scene, rng: Generator) -> np.ndarray:
    """Under uneven light, and exposed as anything from grey to white."""
    rows, columns = scene.coordinates()
    light = (
        1 + rows * rng.normal(0, 0.05) + columns * rng.normal(0, 0.05) - (rows**2 + columns**2) * rng.uniform(0, 0.1)
    )
    light = light + sum(smooth_noise(scene, rng, cells) * rng.uniform(0, 0.03) for cells in (4, 12, 30))
    return albedo * light * tint(rng, 0.07) * rng.uniform(0.45, 1)
