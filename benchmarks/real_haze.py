"""Measures of a dehazer on real hazy photos, which have no truth. docs/model-card.md defines them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from drncli.errors import MissingExtraError
from drncli.images.arrays import fitted
from drncli.images.formats import images_in
from drncli.images.plain import read_rgb
from drncli.metrics import perceptual

Dehaze = Callable[[np.ndarray], np.ndarray]
UNTOUCHED = 4  # levels of mean absolute change


def real_photos(folder: Path, side: int = 800) -> dict[str, np.ndarray]:
    return {path.name: fitted(read_rgb(path), side) for path in images_in(folder)}


def change(result: np.ndarray, photo: np.ndarray) -> float:
    return float(cv2.absdiff(result, photo).mean())


def luma(photo: np.ndarray) -> float:
    return float(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).mean()) / 255


def untouched(photos: Mapping[str, np.ndarray], results: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name, photo in photos.items() if change(results[name], photo) < UNTOUCHED]


def too_dark(photos: Mapping[str, np.ndarray], results: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name, photo in photos.items() if luma(photo) > 0.3 and luma(results[name]) < 0.25]


def fade(photos: Sequence[np.ndarray]) -> float | None:
    return _mean_score(perceptual.load_fade, photos)


def brisque(photos: Sequence[np.ndarray]) -> float | None:
    return _mean_score(perceptual.load_brisque, photos)


def _mean_score(load: Callable[[], perceptual.Scorer], photos: Sequence[np.ndarray]) -> float | None:
    """None without the measure's extra."""
    try:
        score = load()
    except MissingExtraError:
        return None
    return float(np.mean([score(photo) for photo in photos]))


def _bars(photo: np.ndarray, dehaze: Dehaze) -> float:
    return change(dehaze(np.pad(photo, ((48, 48), (0, 0), (0, 0))))[48:-48], photo)


def _frame(photo: np.ndarray, dehaze: Dehaze) -> float:
    return change(dehaze(np.pad(photo, ((4, 4), (4, 4), (0, 0))))[4:-4, 4:-4], photo)


def _caption(photo: np.ndarray, dehaze: Dehaze) -> float:
    captioned = photo.copy()
    captioned[8:28, 8:172] = 0
    cv2.putText(captioned, "2024-01-01 12:00", (12, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    return change(dehaze(captioned), captioned)


def _dashboard(photo: np.ndarray, dehaze: Dehaze) -> float:
    dark = cv2.resize(data.coffee(), (photo.shape[1], 160), interpolation=cv2.INTER_AREA) // 4
    return change(dehaze(np.vstack([photo, dark]))[:-160], photo)


ADDITIONS = {"bars": _bars, "a frame": _frame, "a caption's box": _caption, "a dashboard": _dashboard}


def kept_corrections(photos: Sequence[np.ndarray], dehaze: Dehaze) -> dict[str, float]:
    """By addition, the share of the corrected photos that change at least 75% as much with it."""
    changes = [(small, change(dehaze(small), small)) for small in (fitted(photo, 512) for photo in photos)]
    return {
        name: float(np.mean([added(photo, dehaze) >= 0.75 * alone for photo, alone in changes if alone >= UNTOUCHED]))
        for name, added in ADDITIONS.items()
    }
