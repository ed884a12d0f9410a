"""Generated test data, from the photos that scikit-image ships."""

import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

# Settings that make each network train in moments, with nothing to download.
HAS_FADE = sys.version_info < (3, 14)
needs_fade = pytest.mark.skipif(not HAS_FADE, reason="the fade extra does not install on this Python")
TINY_DEFAULT = ["widths=[8,8,8,8]", "pretrained_features=false", "detail_width=8", "batch=2", "crop=32"]
TINY_PAPER = ["widths=[8,8,8,8]", "growth=4", "detail_width=8", "batch=2", "crop=32"]


def randomise_last_layers(paper):
    """The enhancement and the DRN start with no effect, which hides their inner layers from a test."""
    for layer in (paper.drn.head[-1], paper.enhance[-1]):
        layer.reset_parameters()


def sets(*settings):
    return [f"--set={setting}" for setting in ("workers=0", "validation_images=2", *settings)]


@cache
def _photos():
    return [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]


def scene(number, height=48, width=64):
    """A clear uint8 photo, different for each number."""
    photo = _photos()[number % 4]
    inset = number // 4 % 40 * 3
    return cv2.resize(photo[inset:, inset:], (width, height), interpolation=cv2.INTER_AREA)


def ramp(height, width):
    return np.repeat(np.linspace(1, 0.3, height)[:, None], width, 1)


def hazed(clear, airlight=0.9, beta=1.0):
    t = np.exp(-beta * ramp(*clear.shape[:2]))[..., None]
    return (clear * t + 255 * np.asarray(airlight) * (1 - t) + 0.5).astype(np.uint8)


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def write_nyu(folder, count):
    for number in range(count):
        save(folder / f"{number:05d}.jpg", scene(number))
        save(folder / f"{number:05d}.png", (ramp(48, 64) * 5000).astype(np.uint16))
    return folder


def write_pairs(folder, names, hazy="hazy", clear="clear"):
    """`names` maps each hazy file's name to its truth's."""
    truths = list(dict.fromkeys(names.values()))
    for name, truth in names.items():
        pixels = scene(truths.index(truth))
        save(Path(folder, hazy, name), hazed(pixels))
        save(Path(folder, clear, truth), pixels)
    return Path(folder)


def gap(first, second):
    """The largest difference between two images."""
    return np.abs(first.astype(float) - second).max()
