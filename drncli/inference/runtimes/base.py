"""`model.base.Model` as the engine sees it: on float32 arrays, one image at a time."""

from abc import ABC, abstractmethod
from types import EllipsisType

import numpy as np

from drncli.model.results import Haze, Outputs, Window

Core = tuple[EllipsisType, slice, slice]


class Runtime(ABC):
    device: str
    tile: int  # the side of the tiles that it is fastest on
    margin: int
    alignment: int
    has_detail: bool
    has_tone: bool
    heavy: bool

    @abstractmethod
    def thumbnail_size(self, height: int, width: int) -> tuple[int, int]: ...

    @abstractmethod
    def estimate(self, thumbnail: np.ndarray) -> Haze[np.ndarray]: ...

    @abstractmethod
    def invert(self, image: np.ndarray, haze: Haze[np.ndarray]) -> Outputs[np.ndarray]:
        """Eq. 2 on a small copy of the whole image."""

    @abstractmethod
    def restore(
        self, hazy: np.ndarray, haze: Haze[np.ndarray], window: Window[np.ndarray], core: Core, detail: float = 1
    ) -> Outputs[np.ndarray]:
        """The outputs for the part `core` of the tile `hazy`. `window` is that of the whole tile."""

    def caveats(self, height: int, width: int) -> list[str]:
        return []


def cropped(planes: np.ndarray, core: Core) -> np.ndarray:
    """An output that is one value stays so."""
    return planes if planes.shape[2:] == (1, 1) else planes[core]
