"""One hazy image with its truth."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Example:
    """Float32 planes from 0 to 1."""

    hazy: np.ndarray  # 3×H×W
    clear: np.ndarray  # 3×H×W
    transmission: np.ndarray | None = None  # 1×H×W
    airlight: np.ndarray | None = None  # 3×1×1, or 3×H×W
    # 1×H×W, how well the image determines t: 0 in a sky that is all airlight. None means 1.
    certainty: np.ndarray | None = None
    scored: np.ndarray | None = None  # 1×H×W, 0 where a pixel is left out of the losses. None means 1.

    def cut(self, rows: np.ndarray, columns: np.ndarray) -> "Example":
        """The pixels at those indices."""
        size = self.hazy.shape[1:]
        parts = {
            name: np.broadcast_to(part, (*part.shape[:-2], *size)).take(rows, -2).take(columns, -1)
            for name, part in vars(self).items()
            if isinstance(part, np.ndarray)
        }
        return Example(**(vars(self) | parts))
