"""New examples from a stored pair, so that a network cannot learn a small set by heart."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from drncli.datasets.example import Example
from drncli.datasets.samples import positions
from drncli.physics.scattering import scatter


class Variation(NamedTuple):
    """A random change of a scene. Black and white stay as they are, since they are what reveals t and A."""

    channels: np.ndarray  # their new order
    level: float
    waves: np.ndarray  # 2×3: of each wave, its frequencies down and across, and its phase

    @classmethod
    def drawn(cls, rng: Generator) -> "Variation":
        return cls(rng.permutation(3), rng.uniform(-0.15, 0.15), rng.uniform(-6, 6, (2, 3)))

    def shuffled(self, example: Example) -> Example:
        """Reorder the colour channels, which Eq. 1 treats alike."""
        airlight = None if example.airlight is None else example.airlight[self.channels]
        return replace(example, hazy=example.hazy[self.channels], clear=example.clear[self.channels], airlight=airlight)

    def relit(self, example: Example, rows: np.ndarray, columns: np.ndarray) -> Example:
        """Give the clear image a gamma that varies smoothly over the scene. `rows` and `columns` run from 0 to 1."""
        waves = sum(np.cos(down * rows[:, None] + across * columns + phase) for down, across, phase in self.waves)
        return replace(example, clear=example.clear ** np.exp(self.level + 0.12 * waves).astype(np.float32))


def rehazed(example: Example, density: float, airlight: np.ndarray) -> Example:
    """Haze the scene anew, in 8 bits, with that A and with `density` times its optical depth."""
    assert example.transmission is not None
    t, airlight = example.transmission.clip(0) ** density, airlight[:, None, None]
    hazy = np.rint(scatter(example.clear, t, airlight) * 255) / 255
    return replace(example, hazy=hazy, transmission=t, airlight=airlight)


def spliced(example: Example, other: Example, kept: np.ndarray | None, rng: Generator) -> Example:
    """Replace the left or the right of a scene with that of another in the same haze, and so make a new scene.

    The columns at `kept`, which are places from 0 to 1, stay.
    """
    seam, width = rng.uniform(0.25, 0.75), example.hazy.shape[2]
    on_left = rng.random() < 0.5
    if kept is not None:
        on_left = bool(kept.mean() < 0.5)
        seam = max(seam, kept.max() + 1 / width) if on_left else min(seam, kept.min() - 1 / width)
    own = (positions(np.arange(width), width) < seam) == on_left
    parts = ("hazy", "clear", "transmission")
    return replace(example, **{name: np.where(own, getattr(example, name), getattr(other, name)) for name in parts})
