"""Stills that are the frames of one clip."""

import hashlib
import re
from pathlib import Path

from drncli.images.photo import Photo
from drncli.inference.engine import Estimate
from drncli.inference.settings import Settings
from drncli.inference.temporal import TemporalSmoother

_FPS = 30


def natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    """A key that puts frame9 before frame10."""
    parts = (enumerate(re.split(r"(\d+)", part.casefold())) for part in path.absolute().parts)
    return [[int(run) if index % 2 else run for index, run in runs] for runs in parts], path


class StillSequence:
    """It must be given every frame in order, also those whose results exist."""

    def __init__(self, smoother: TemporalSmoother) -> None:
        self._smoother, self._count = smoother, 0
        self.digest = ""  # of the frames so far, on all of which the latest result depends

    def add(self, photo: Photo, settings: Settings, digest: str) -> Estimate:
        """The next frame's estimate, smoothed. `digest` is that of its file."""
        estimate = self._smoother(photo, settings, self._count / _FPS)
        self._count += 1
        self.digest = hashlib.sha256((self.digest + digest).encode()).hexdigest()
        return estimate
