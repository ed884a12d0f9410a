"""A hazy image with its truth on disk, and reading the two."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from drncli.datasets.depth import fill_unknown
from drncli.errors import DrnError, cause
from drncli.images.plain import read_plane, read_rgb, size_of

SOTS_INDOOR_IDS = range(1400, 1450)
SOTS_HAZY_SIZE, _SOTS_TRUTH, _SOTS_BORDER = (620, 460), (640, 480), 10


class Loaded(NamedTuple):
    hazy: np.ndarray  # H×W×3 uint8
    clear: np.ndarray  # H×W×3 uint8
    transmission: np.ndarray | None  # H×W float32
    airlight: np.ndarray | None  # 3 float32


@dataclass(frozen=True, slots=True)
class Pair:
    name: str  # the hazy file's path within its folder
    scene: str
    hazy: Path
    clear: Path  # the same file for DCPDN's HDF5
    transmission: Path | None = None
    airlight: float | None = None
    depth: Path | None = None  # OTS has this and β in place of t
    beta: float | None = None

    @property
    def number(self) -> int | None:
        """The scene's id, if the file is named as RESIDE names them."""
        return int(self.scene) if re.fullmatch(r"[0-9]+", self.scene) else None

    @property
    def _is_hdf5(self) -> bool:
        return self.hazy.suffix.lower() == ".h5"

    def check_sizes(self) -> None:
        if not self._is_hdf5:
            self._border(size := size_of(self.hazy), size_of(self.clear))
            if self.transmission is not None:
                self._check_transmission(size_of(self.transmission), size)

    def images(self) -> tuple[np.ndarray, np.ndarray]:
        """Hazy and clear, as H×W×3 uint8 of one size."""
        if self._is_hdf5:
            return self._from_hdf5()[:2]
        hazy, clear = read_rgb(self.hazy), read_rgb(self.clear)
        if border := self._border(hazy.shape[1::-1], clear.shape[1::-1]):
            clear = np.ascontiguousarray(clear[border:-border, border:-border])
        return hazy, clear

    def load(self) -> Loaded:
        if self._is_hdf5:
            return self._from_hdf5()
        hazy, clear = self.images()
        t = None
        if self.transmission is not None:
            plane = read_plane(self.transmission)
            self._check_transmission(plane.shape, hazy.shape[:2])
            t = plane / np.float32(np.iinfo(plane.dtype).max)
        elif self.depth is not None:
            t = self._from_depth(self.depth, hazy, clear)
        return Loaded(hazy, clear, t, None if self.airlight is None else np.full(3, self.airlight, np.float32))

    def _check_transmission(self, size: tuple[int, ...], hazy: tuple[int, ...]) -> None:
        if size != hazy:
            raise DrnError(f"{self.transmission} is not the size of {self.hazy}")

    def _border(self, hazy: tuple[int, ...], clear: tuple[int, ...]) -> int:
        if hazy == clear:
            return 0
        if (hazy, clear) == (SOTS_HAZY_SIZE, _SOTS_TRUTH) and self.number in SOTS_INDOOR_IDS:
            return _SOTS_BORDER
        raise DrnError(f"{self.hazy} is {hazy[0]}×{hazy[1]}, but its truth {self.clear} is {clear[0]}×{clear[1]}")

    def _from_depth(self, path: Path, hazy: np.ndarray, clear: np.ndarray) -> np.ndarray | None:
        """exp(−β·d), if that explains the hazy image: the scale of OTS's depth is not documented."""
        assert self.beta is not None and self.airlight is not None
        try:
            with h5py.File(path) as file:
                t = np.exp(-self.beta * fill_unknown(file["depth"][()].T.astype(np.float32)))
        except (OSError, KeyError, ValueError) as error:
            raise DrnError(f"{path}: cannot be read as a depth map: {cause(error)}") from error
        with suppress(ValueError):
            some = t[::8, ::8, None]
            if np.abs(clear[::8, ::8] * some + 255 * self.airlight * (1 - some) - hazy[::8, ::8]).mean() < 6:
                return t if t.shape == hazy.shape[:2] else None
        return None

    def _from_hdf5(self) -> Loaded:
        try:
            with h5py.File(self.hazy) as file:
                hazy, clear, t, airlight = (
                    file[key][()] for key in ("haze", "gt", "trans", "ato" if "ato" in file else "atom")
                )
            if hazy.shape[2:] != (3,) or not hazy.shape == clear.shape == t.shape:
                raise ValueError("its arrays are not all the same H×W×3")
            if not all(array.min() > -0.05 and array.max() < 1.05 for array in (hazy, clear, t, airlight)):
                raise ValueError("its values are not all from 0 to 1")
        except (OSError, KeyError, ValueError) as error:
            raise DrnError(f"{self.hazy}: cannot be read as a DCPDN sample: {cause(error)}") from error
        hazy, clear = ((image.clip(0, 1) * 255 + 0.5).astype(np.uint8) for image in (hazy, clear))
        return Loaded(hazy, clear, t.mean(2, np.float32), airlight.reshape(-1, 3).mean(0).astype(np.float32))
