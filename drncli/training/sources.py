"""From what `--data` names to things to train on, with the test scenes left out."""

from collections.abc import Callable, Sequence
from pathlib import Path

from drncli.config.schema import Config
from drncli.datasets.catalogue import SETS, locate, missing, paired_set, under_roots
from drncli.datasets.clear_images import ClearImage, find_clear_images
from drncli.datasets.inventory import checked
from drncli.datasets.layouts import find_pairs, holds_a_set
from drncli.datasets.matching import PairSet
from drncli.datasets.paired import PairedSource
from drncli.datasets.roles import is_hazy_folder
from drncli.datasets.samples import Source
from drncli.datasets.sots import SotsGuard
from drncli.errors import DrnError, UsageError
from drncli.files.finding import real_path
from drncli.synthesis.source import SyntheticSource

# A larger set has each pair's sizes checked when the pair is first read, and by `drn data`.
_CHECKED_AT_START = 5000
_NAMES = {"reside", *SETS}


def canonical_source(data: str, roots: Sequence[Path] = ()) -> str:
    """A set's name in lower case, or an absolute path. `ITS` is the folder of that name if there is one."""
    if data in _NAMES or (data.lower() in _NAMES and not Path(data).exists()):
        return data.lower()
    return str(real_path(under_roots(Path(data), roots)))


def lacks_a_set(data: Sequence[str], root: Path) -> bool:
    """Whether a set that `data` gives by name is not under `root`."""
    return any(not (_reside_in(root) if name == "reside" else locate(name, root)) for name in _NAMES.intersection(data))


def open_sources(
    data: Sequence[str], root: Path, config: Config, allow_sots_overlap: bool, note: Callable[[str], None]
) -> list[Source]:
    sets: list[tuple[str, PairSet]] = []
    images: list[ClearImage] = []
    guard = SotsGuard(root, allow_sots_overlap, note)
    for name in _expanded(data, root):
        if name in SETS:
            sets.append((name, paired_set(name, root)))
        elif Path(name).is_dir() and (found := find_pairs(Path(name), for_training=True)):
            sets.append((Path(name).name, found))
        else:
            images += _clear_photos(Path(name), guard, note)

    labels = config.train.skies, config.train.distant
    if any(labels) and not (images and config.train.skies):
        raise UsageError("train.distant needs train.skies, and both need a folder of clear photos among --data")
    share, cache_mb = config.train.validation_share, config.train.cache_mb // (len(sets) + bool(images))
    sources: list[Source] = []
    for name, found in sets:
        pairs = (checked(found) if len(found.pairs) <= _CHECKED_AT_START else found).require_sound()
        kept = guard.kept_pairs(pairs, found.folder)
        left_out = len({pair.scene for pair in pairs}) - len({pair.scene for pair in kept})
        note(f"{name}: {len(kept)} pairs; left out {left_out} SOTS scenes ({len(pairs) - len(kept)} images).")
        if not kept:
            raise DrnError(f"{found.folder}: all its scenes are SOTS test scenes, so there is nothing to train on")
        if config.train.remix and found.camera:
            note(f"{name}: train.remix is off for this set, since new haze would lack its {found.camera}.")
        remix = config.train.remix and not found.camera
        sources.append(PairedSource(name, kept, share, cache_mb, remix, config.train.augment))
    if images:
        skies, distant = (None if name is None else Path(name).expanduser() for name in labels)
        sources.append(
            SyntheticSource(images, config.haze, share, cache_mb, skies, find_clear_images(distant) if distant else ())
        )
    held = sum(source.held_scenes for source in sources)
    note(f"Training on {sum(source.scenes for source in sources)} scenes, and validating on {held} others.")
    return sources


def _expanded(data: Sequence[str], root: Path) -> list[str]:
    names: list[str] = []
    for name in data:
        if name == "reside":
            if not (installed := _reside_in(root)):
                raise missing("its", root)
            names += installed
        elif Path(name).name.lower() == "reside" and (installed := _reside_in(Path(name))):
            names += map(str, installed.values())
        elif name in SETS and not SETS[name].for_training:
            raise UsageError(f"'{name}' is a test set. To train on some of it, give a folder of those pairs")
        else:
            names.append(name)
    return list(dict.fromkeys(names))


def _reside_in(root: Path) -> dict[str, Path]:
    return {part: folder for part in ("its", "ots") if (folder := locate(part, root))}


def _clear_photos(path: Path, guard: SotsGuard, note: Callable[[str], None]) -> list[ClearImage]:
    if not path.exists():
        raise DrnError(
            f"{path}: no such folder. --data takes a folder, here or under the data root, "
            "or a set such as reside, traina or haze4k"
        )
    images = find_clear_images(path)
    folders = {image.path.parent for image in images}
    beside = find_pairs(path.parent, for_training=True) if holds_a_set(path.parent) else None  # as for OTS/clear
    pairs = beside.pairs if beside else []
    paired_as_hazy = {pair.hazy.parent for pair in pairs}
    for folder in sorted(folders):
        if folder in paired_as_hazy or any(map(is_hazy_folder, folder.parts[len(path.parts) - 1 :])):
            raise DrnError(
                f"{folder} holds hazy images, not clear photos: give the folder that holds it and its truths"
            )
    kept = guard.kept_images(images, [pair for pair in pairs if pair.clear.parent in folders])
    if not kept:
        raise DrnError(
            f"{path}: nothing to train on but for SOTS scenes. It should hold hazy/ and clear/ folders, or clear photos"
        )
    sort = f"photos {'with' if kept[0].depth else 'without'} depth, taken as clear and hazed on the fly"
    note(f"{path.name}: {len(kept)} {sort}; left out {len(images) - len(kept)} SOTS scenes.")
    return kept
