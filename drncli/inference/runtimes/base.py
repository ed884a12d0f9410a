"""`model.base.Model` as the engine sees it: on float32 arrays, one image at a time."""

from abc import ABC, abstractmethod

import numpy as np

from drncli.model.results import Haze, Outputs, Window


class Runtime(ABC):
    device: str
    tile: int  # the side of the tiles that it is fastest on
    margin: int
    alignment: int
    has_detail: bool
    heavy: bool

    @abstractmethod
    def view_size(self, height: int, width: int) -> tuple[int, int]: ...

    @abstractmethod
    def estimate(self, view: np.ndarray) -> Haze[np.ndarray]: ...

    @abstractmethod
    def restore(self, hazy: np.ndarray, haze: Haze[np.ndarray], window: Window[np.ndarray]) -> Outputs[np.ndarray]: ...

    @abstractmethod
    def final(self, hazy: np.ndarray, haze: Haze[np.ndarray], window: Window[np.ndarray]) -> np.ndarray:
        """`restore(...).final`, without making arrays of the rest."""

    @abstractmethod
    def maps(self, image: np.ndarray, haze: Haze[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """t and A for a small copy of the whole scene."""

    def caveats(self, height: int, width: int) -> list[str]:
        return []


def window_of(rows: slice, columns: slice, height: int, width: int) -> Window[np.ndarray]:
    """Where those rows and columns lie in an image of that size."""
    spans = ((rows, height), (columns, width))
    return Window(*((np.arange(*span.indices(side), dtype=np.float32)[None] + 0.5) / side for span, side in spans))
