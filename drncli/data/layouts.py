"""Finding the pairs in a folder, in any of the layouts that public sets come in."""

import re
import zlib
from pathlib import Path

import h5py

from drncli.data.manifest import Manifest, read_manifest
from drncli.data.matching import CLEAR_WORD, HAZY_WORD, Index, PairSet, match, name_in
from drncli.data.pairs import Pair
from drncli.errors import DrnError, cause
from drncli.files.finding import images_in, subfolders, walk

_HAZY = r"([io]ts_)?(haz[ey](_?im(g|age)s)?|input|synthetic)"
_CLEAR = r"([io]ts_)?((gt|clear|clean)(_?im(g|age)s)?|original|target|ground[_ ]?truth)"
_TRANSMISSION, _DEPTH = r"(its_)?trans(mission)?", r"(ots_)?depth"
# Where a folder holds more than one set: the parts to train on, and the parts to score.
_TRAINING_PARTS, _TEST_PARTS = ("train", "traina", "synthetic"), ("test", "testa", "val", "synthetic")


def find_pairs(folder: Path, for_training: bool) -> PairSet | None:
    """The pairs in `folder`, or in its part for that purpose. None if it has no layout of pairs."""
    if manifest := read_manifest(folder):
        return _prepared(folder, manifest)
    inside = subfolders(folder)
    hazy, clear = _role(inside, _HAZY), _role(inside, _CLEAR)
    if hazy and clear:
        maps, depths = _role(inside, _TRANSMISSION), _role(inside, _DEPTH)
        return pair_folders(
            hazy,
            clear,
            Index(maps, images_in(maps)) if maps else None,
            Index(depths, list(walk(depths))) if depths else None,
        )
    wanted, other = (_TRAINING_PARTS, _TEST_PARTS) if for_training else (_TEST_PARTS, _TRAINING_PARTS)
    inner = next((inside[name] for name in wanted if name in inside), None)
    if inner is None and len(inside) == 1 and not inside.keys() & other:  # An archive's own folder.
        [inner] = inside.values()
    if inner and (found := find_pairs(inner, for_training)):
        return found
    if hazy and is_hazy_folder(hazy.name):
        return PairSet(folder, faults=[f"{hazy} has no folder of truths (gt or clear) beside it"])
    if sets := [path.name for path in inside.values() if holds_a_set(path)]:
        return PairSet(
            folder, faults=[f"it holds sets of its own: name the folder that you mean, of {', '.join(sets)}"]
        )
    return _dcpdn(folder) or _side_by_side(folder)


def holds_a_set(folder: Path) -> bool:
    inside = subfolders(folder)
    return bool(_role(inside, _HAZY) and _role(inside, _CLEAR))


def pair_folders(hazy: Path, clear: Path, transmissions: Index | None = None, depths: Index | None = None) -> PairSet:
    for folder in (hazy, clear):
        if not folder.is_dir():
            raise DrnError(f"{folder}: no such folder")
    if hazy.samefile(clear) and (found := _side_by_side(hazy)):
        return found
    # Where one folder lies in the other, its files belong to it alone.
    return match(hazy, images_in(hazy, [clear]), clear, images_in(clear, [hazy]), transmissions, depths)


def is_hazy_folder(name: str) -> bool:
    return "haz" in name.lower() and bool(re.fullmatch(_HAZY, name.lower()))


def _role(folders: dict[str, Path], pattern: str) -> Path | None:
    return next((path for name, path in folders.items() if re.fullmatch(pattern, name)), None)


def _side_by_side(folder: Path) -> PairSet | None:
    images = images_in(folder)
    hazy = [path for path in images if HAZY_WORD.search(path.stem.lower())]
    clear = [path for path in images if CLEAR_WORD.search(path.stem.lower())]
    return match(folder, hazy, folder, clear) if hazy and 2 * (len(hazy) + len(clear)) > len(images) else None


def _prepared(folder: Path, manifest: Manifest) -> PairSet:
    found = PairSet(folder, regenerated=manifest.seed)
    if not manifest.complete:
        found.faults.append("`drn prepare` did not finish it: run the same command again")
        return found
    present = {name_in(folder, path) for path in walk(folder)}
    for entry in manifest.entries:
        names = (entry.hazy, entry.clear, entry.transmission)
        if missing := [name for name in names if name not in present]:
            found.faults.append(f"{folder / missing[0]} is missing: `drn prepare` makes it again")
        else:
            hazy, clear, t = (folder / name for name in names)
            found.pairs.append(Pair(hazy.name, f"frame {entry.frame}", hazy, clear, t, entry.airlight))
    return found


def _dcpdn(folder: Path) -> PairSet | None:
    found = PairSet(folder)
    for path in walk(folder):
        if path.suffix.lower() != ".h5":
            continue
        try:
            with h5py.File(path) as file:
                if "rgb" in file or "images" in file:  # NYU's frames, not pairs
                    return None
                # The files are only numbered, so a scene is known by its truth.
                scene = zlib.crc32(file["gt"][len(file["gt"]) // 2].tobytes())
            found.pairs.append(Pair(name_in(folder, path), f"truth {scene:08x}", path, path))
        except (OSError, KeyError) as error:
            found.faults.append(f"{path} cannot be read as a DCPDN sample: {cause(error)}")
    return found if found.pairs or found.faults else None
