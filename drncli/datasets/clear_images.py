"""Clear photos, with depth where they have it: every form of NYU Depth V2, or any folder of photos."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from drncli.datasets.depth import fill_unknown
from drncli.errors import DrnError, cause, some
from drncli.files.finding import walk
from drncli.images.arrays import resized
from drncli.images.formats import IMAGE_SUFFIXES
from drncli.images.plain import read_plane, read_rgb

NYU_SIZE, NYU_BORDER = (480, 640), 10
# The SOTS indoor truths are the last 50 of the 1,449 labelled frames, counted from 0 or from 1.
_SOTS_FRAMES = range(1399, 1450)
_HDF5_SUFFIXES = {".mat", ".h5", ".hdf5"}
_DEPTH_WORDS = re.compile(r"(sync_)?depths?", re.IGNORECASE)
_COLOUR_WORDS = re.compile(r"rgbs?|colou?rs?|images?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ClearImage:
    """A photo, or a frame of NYU's videos."""

    name: str
    path: Path
    depth: Path | None = None
    index: int | None = None  # within an HDF5 file of many frames

    @property
    def in_sots(self) -> bool:
        number = re.search(r"(\d+)\D*$", self.name.rpartition("/")[2])
        return self.depth is not None and number is not None and int(number[1]) in _SOTS_FRAMES

    def load(self) -> tuple[np.ndarray, np.ndarray | None]:
        """H×W×3 uint8, and H×W float32 depth divided by its maximum. NYU's white border is cut off."""
        if self.depth is None:
            return read_rgb(self.path), None
        try:
            pixels, depth = self._stored(self.depth)
            if abs(depth.shape[0] * pixels.shape[1] / depth.shape[1] - pixels.shape[0]) > 0.02 * len(pixels):
                raise ValueError(f"its shape {depth.shape} does not fit the image's {pixels.shape[:2]}")
            depth = resized(fill_unknown(depth.astype(np.float32)), *pixels.shape[:2])
        except (OSError, KeyError, ValueError) as error:
            raise DrnError(f"{self.depth}: frame {self.name} cannot be read: {cause(error)}") from error
        if pixels.shape[:2] == NYU_SIZE:
            inner = (slice(NYU_BORDER, -NYU_BORDER),) * 2
            pixels, depth = pixels[inner], depth[inner]
        return np.ascontiguousarray(pixels), depth / depth.max()

    def _stored(self, depth: Path) -> tuple[np.ndarray, np.ndarray]:
        if self.path.suffix.lower() not in _HDF5_SUFFIXES:
            return read_rgb(self.path), read_plane(depth)
        with h5py.File(self.path) as file:
            if self.index is None:
                return file["rgb"][()].transpose(1, 2, 0), file["depth"][()]
            return file["images"][self.index].T, file["depths"][self.index].T


def find_clear_images(source: Path, skip: Collection[Path] = ()) -> list[ClearImage]:
    """The images in a file or below a folder. Either all have depth or none has."""
    if not source.exists():
        raise DrnError(f"{source}: no such file or folder")
    root, paths = (source, list(walk(source, skip))) if source.is_dir() else (source.parent, [source])
    found = [image for path in paths if path.suffix.lower() in _HDF5_SUFFIXES for image in _in_hdf5(path, root)]
    if found:
        return found
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    groups: dict[str, list[Path]] = {}
    for path in images:
        key = _COLOUR_WORDS.sub("", _DEPTH_WORDS.sub("", _name(path, root)))
        groups.setdefault(re.sub(r"[\W_]+", " ", key).strip().lower(), []).append(path)
    alone = []
    for group in groups.values():
        image, *others = sorted(group, key=lambda path: (_says_depth(path, root), path.suffix.lower() == ".png"))
        if len(others) == 1 and (_says_depth(others[0], root) or others[0].suffix.lower() == ".png"):
            found.append(ClearImage(_name(image, root), image, others[0]))
        else:
            alone += group
    if len(found) < len(alone) and not any(_says_depth(each.depth or root, root) for each in found):
        return [ClearImage(_name(path, root), path) for path in images]
    if alone:
        raise DrnError(f"{source}: these files lack the image or the depth map that goes with them:{some(alone)}")
    return found


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).with_suffix("").as_posix()


def _says_depth(path: Path, root: Path) -> bool:
    return bool(_DEPTH_WORDS.search("/".join(path.relative_to(root).parts[-2:])))


def _in_hdf5(path: Path, root: Path) -> list[ClearImage]:
    try:
        with h5py.File(path) as file:
            if "images" in file and "depths" in file:
                return [ClearImage(f"{index:05d}", path, path, index) for index in range(len(file["images"]))]
            return [ClearImage(_name(path, root), path, path)] if "rgb" in file and "depth" in file else []
    except OSError as error:
        if path.name.lower() == "splits.mat":  # NYU's list of scenes, in MATLAB's older format
            return []
        raise DrnError(f"{path}: cannot be read as HDF5: {cause(error)}") from error
