"""Depth discontinuities. A guessed depth has few, and real haze lies behind trees, roofs and people."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from drncli.synthesis.scene import Scene, smooth_noise


def behind(scene: Scene, front: Scene, rng: Generator) -> Scene:
    """`scene`, seen past a part of `front`."""
    height = len(scene.depth)
    if 0.1 < front.sky.mean() < 0.75 and front.sky[:2].mean() > 0.7:  # Its own skyline, lowered.
        drop = round(rng.uniform(0, 0.5) * height)
        front = front.map_planes(lambda plane: cv2.copyMakeBorder(plane, drop, 0, 0, 0, cv2.BORDER_REPLICATE)[:height])
        near = cv2.erode((1.5 - 2.5 * front.sky).clip(0, 1), np.ones((2, 2), np.uint8))
        near[:drop] = 0
    else:  # Its dark parts along a side or around the edges, which are ragged as foliage is.
        rows, columns = scene.coordinates()
        place = rows * rng.uniform(-0.3, 1) + columns * rng.normal(0, 0.4) + columns**2 * rng.uniform(0, 1)
        shade = cv2.GaussianBlur(front.clear.mean(0), (5, 5), rng.uniform(0.5, 1.5))
        score = place + smooth_noise(scene, rng, 5) * 0.2 - shade * rng.uniform(0.3, 2) - front.sky * 3
        inside = score > np.quantile(score[::4, ::4], rng.uniform(0.45, 0.9))
        near = cv2.GaussianBlur(inside.astype(np.float32), (3, 3), 0.5)
    clear = scene.clear + (front.clear * rng.uniform(0.5, 1) - scene.clear) * near
    return replace(scene, clear=clear, sky=scene.sky * (1 - near), near=near)


def receding(scene: Scene, rng: Generator, clear_foreground: float) -> np.ndarray:
    """Depth up to about 1. With the chance `clear_foreground` it starts at the lens, and else far away."""
    depth = scene.depth
    if not scene.measured:  # Flat ground crowds its distances toward the horizon.
        crowding = 0.25 * 20 ** rng.random()
        depth = depth * crowding / (1 + crowding - depth) * np.exp(smooth_noise(scene, rng, 4) * 0.12)
    at_lens = rng.random() < clear_foreground
    if scene.near is not None:
        nearest = rng.uniform(0.1, 0.65)
        return (nearest + (1 - nearest) * depth) * (1 - scene.near * (1 if at_lens else rng.uniform(0.4, 1)))
    nearest = rng.uniform(-0.12, 0.03) if at_lens else rng.uniform(0.2, 0.8) ** 2
    return np.maximum(nearest + (1 - nearest) * depth, 0)
