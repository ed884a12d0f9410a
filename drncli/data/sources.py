"""From what `--data` names to things to train on, with the test scenes left out."""

from collections.abc import Callable, Sequence
from pathlib import Path

from drncli.config.schema import Config
from drncli.data.catalogue import SETS, locate, missing, paired_set
from drncli.data.frames import Frame, find_frames
from drncli.data.inventory import checked
from drncli.data.layouts import find_pairs, holds_a_set, is_hazy_folder
from drncli.data.matching import PairSet
from drncli.data.paired import PairedSource
from drncli.data.pairs import SOTS_INDOOR_IDS, Pair
from drncli.data.samples import Source
from drncli.data.synthetic import SyntheticSource
from drncli.errors import DrnError, UsageError

_SOTS_OUTDOOR_SCENES = 492
# A larger set has each pair's sizes checked when the pair is first read, and by `drn data`.
_CHECKED_AT_START = 5000


def is_named(data: str) -> bool:
    return data == "reside" or data in SETS


def open_sources(
    data: Sequence[str], root: Path, config: Config, allow_sots_overlap: bool, note: Callable[[str], None]
) -> list[Source]:
    sets: list[tuple[str, PairSet]] = []
    frames: list[Frame] = []
    for name in _expanded(data, root):
        if name in SETS:
            sets.append((name, paired_set(name, root)))
        elif Path(name).is_dir() and (found := find_pairs(Path(name), for_training=True)):
            sets.append((Path(name).name, found))
        else:
            frames += _clear_photos(Path(name), root, allow_sots_overlap, note)

    share, cache_mb = config.train.validation_share, config.train.cache_mb // (len(sets) + bool(frames))
    sources: list[Source] = []
    for name, found in sets:
        pairs = (checked(found) if len(found.pairs) <= _CHECKED_AT_START else found).require_sound()
        kept = _without_sots(pairs, found.folder, root, allow_sots_overlap, note)
        left_out = len({pair.scene for pair in pairs}) - len({pair.scene for pair in kept})
        note(f"{name}: {len(kept)} pairs; left out {left_out} SOTS scenes ({len(pairs) - len(kept)} images).")
        if not kept:
            raise DrnError(f"{found.folder}: all its scenes are SOTS test scenes, so there is nothing to train on")
        sources.append(PairedSource(name, kept, share, cache_mb))
    if frames:
        sources.append(SyntheticSource(frames, config.haze, share, cache_mb))
    held = sum(source.held_scenes for source in sources)
    note(f"Training on {sum(source.scenes for source in sources)} scenes, and validating on {held} others.")
    return sources


def _expanded(data: Sequence[str], root: Path) -> list[str]:
    names = []
    for name in data:
        if name == "reside":
            if not (installed := [part for part in ("its", "ots") if locate(part, root)]):
                raise missing("its", root)
            names += installed
        elif name in SETS and not SETS[name].for_training:
            raise UsageError(f"'{name}' is a test set. To train on some of it, give a folder of those pairs")
        else:
            names.append(name)
    return list(dict.fromkeys(names))


def _clear_photos(path: Path, root: Path, allow_overlap: bool, note: Callable[[str], None]) -> list[Frame]:
    if not path.exists():
        raise DrnError(f"{path}: no such folder. --data takes a folder, or one of reside, its, ots and traina")
    frames = find_frames(path)
    folders = {frame.image.parent for frame in frames}
    if hazy := next((f for f in folders if any(map(is_hazy_folder, f.parts[len(path.parts) - 1 :]))), None):
        raise DrnError(f"{hazy} holds hazy images, not clear photos: give the folder that holds it and its truths")
    kept = [frame for frame in frames if not frame.in_sots]
    if holds_a_set(path.parent) and (found := find_pairs(path.parent, for_training=True)):  # such as OTS/clear
        allowed = {pair.clear for pair in _without_sots(found.pairs, path, root, allow_overlap, note)}
        barred = {pair.clear for pair in found.pairs} - allowed
        kept = [frame for frame in kept if frame.image not in barred]
    if not kept:
        raise DrnError(
            f"{path}: nothing to train on but for SOTS scenes. It should hold hazy/ and clear/ folders, or clear photos"
        )
    sort = f"photos {'with' if kept[0].depth else 'without'} depth, taken as clear and hazed on the fly"
    note(f"{path.name}: {len(kept)} {sort}; left out {len(frames) - len(kept)} SOTS scenes.")
    return kept


def _without_sots(
    pairs: Sequence[Pair], folder: Path, root: Path, allow_overlap: bool, note: Callable[[str], None]
) -> list[Pair]:
    outdoor: set[int | None] = set()
    if 2 * sum(pair.beta is not None for pair in pairs) > len(pairs):  # named as OTS names them
        if locate("sots-outdoor", root):
            outdoor = {pair.number for pair in paired_set("sots-outdoor", root).pairs} - {None}
        if len(outdoor) < _SOTS_OUTDOOR_SCENES:
            risk = (
                f"{folder} is OTS, which holds the SOTS outdoor test scenes, and only {len(outdoor)} of "
                f"those {_SOTS_OUTDOOR_SCENES} are installed under {root} to tell them by."
            )
            if not allow_overlap:
                raise DrnError(
                    f"{risk}\nInstall all of SOTS outdoor; or train on ITS alone with --data its; or pass "
                    "--allow-sots-overlap, knowing that SOTS outdoor scores of the result will mean nothing."
                )
            note(f"{risk} Do not report SOTS outdoor scores for this run.")

    def in_sots(pair: Pair) -> bool:
        if pair.beta is not None:
            return pair.number in outdoor
        return pair.number in SOTS_INDOOR_IDS and "_" in pair.hazy.stem

    return [pair for pair in pairs if not in_sots(pair)]
