"""What the benchmarks share: running `drn`, timing it, and making hazy photos of any size."""

import subprocess
import sys
from collections.abc import Sequence

import cv2
import numpy as np
from skimage import data

from drncli.report.tables import Table, as_markdown

DRN = [sys.executable, "-m", "drncli"]
# A child's peak memory starts from its parent's, so a small process stands between.
_TIMER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def drn(*arguments: object) -> str:
    return subprocess.run([*DRN, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def measured(command: Sequence[object]) -> tuple[float, float]:
    """Seconds and peak resident memory in GB of one run of `command`. Linux only."""
    timer = subprocess.run([sys.executable, "-c", _TIMER, *map(str, command)], check=True, stdout=subprocess.PIPE)
    seconds, kibibytes = map(float, timer.stdout.split())
    return seconds, kibibytes * 1024 / 1e9


def clear_photo(number: int, width: int, height: int) -> np.ndarray:
    """One of scikit-image's photos, stretched."""
    photo = (data.rocket, data.astronaut, data.coffee, data.chelsea)[number % 4]()
    return cv2.resize(photo, (width, height), interpolation=cv2.INTER_AREA if width < 400 else cv2.INTER_CUBIC)


def hazed(clear: np.ndarray, beta: float = 1.0) -> np.ndarray:
    """Haze that thickens toward the top, with A = 0.88."""
    t = np.exp(-beta * np.linspace(1, 0.35, len(clear), dtype=np.float32))[:, None, None]
    return (clear * t + 225 * (1 - t) + 0.5).astype(np.uint8)


def noisy(image: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return (image + rng.standard_normal(image.shape, np.float32) * sigma + 0.5).clip(0, 255).astype(np.uint8)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(as_markdown([Table(title, header, rows)], []).lstrip(), flush=True)
