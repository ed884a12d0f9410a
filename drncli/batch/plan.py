"""Giving each input an output of its own."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePath

from drncli.batch.inputs import Input, gather
from drncli.batch.ledger import file_digest, origins_in
from drncli.errors import DrnError, UsageError, some
from drncli.files.finding import identity
from drncli.images.formats import Format


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    format: Format | None  # of the source; None if it is foreign


def plan(inputs: Sequence[str], folder: Path, as_format: Format | None) -> tuple[list[Job], list[DrnError]]:
    """The jobs, and the faults of arguments that gave none. Raises if any result would replace an input."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: -o must be a folder, and this is a file")
    faults: list[DrnError] = []
    made = origins_in(folder)
    found = [
        item
        for item in gather(inputs, folder, faults)
        if not (item.via_output and item.format and file_digest(item.path) in made)
    ]
    names = [item.name for item in found]
    if len(set(names)) < len(names):  # Equal names from different folders: keep the folders.
        names = with_folders([Path(os.path.abspath(item.path)) for item in found])  # noqa: PTH100 (links stay)
    names = _distinct(names, [_suffix(item, as_format) for item in found])
    jobs = [Job(item.path, folder / name, item.format) for item, name in zip(found, names, strict=True)]

    sources = {identity(job.source) for job in jobs} - {None}
    if clashes := [job.target for job in jobs if identity(job.target) in sources]:
        raise DrnError(f"results would overwrite these inputs, so nothing was done. Pick another -o:{some(clashes)}")
    return jobs, faults


def with_folders(paths: Sequence[PurePath]) -> list[Path]:
    """Absolute paths without the folders that all share. On several drives, each drive becomes a folder."""
    for common in paths[0].parents:
        if all(path.is_relative_to(common) for path in paths):
            return [Path(*path.relative_to(common).parts) for path in paths]
    return [Path(*re.findall(r"[^\\:?]+", path.drive), *path.parts[1:]) for path in paths]


def _suffix(item: Input, as_format: Format | None) -> str | None:
    """The result's suffix, if it is not the input's."""
    kind = as_format or (Format.TIFF if item.format is Format.RAW else None)
    if kind is None or item.format is Format.VIDEO or item.path.suffix.lower() in kind.suffixes:
        return None
    return kind.suffixes[0]


def _distinct(names: Sequence[Path], suffixes: Sequence[str | None]) -> list[Path]:
    """Names that differ even on a disk that ignores case. An unchanged name has the first claim."""
    taken: set[str] = set()
    chosen = list(names)
    for index in sorted(range(len(names)), key=lambda index: suffixes[index] is not None):
        for name in _candidates(names[index], suffixes[index]):
            if (key := unicodedata.normalize("NFC", str(name)).casefold()) not in taken:
                taken.add(key)
                chosen[index] = name
                break
    return chosen


def _candidates(name: Path, suffix: str | None) -> Iterator[Path]:
    yield name.with_suffix(suffix) if suffix else name
    if suffix:
        name = name.with_name(name.name + suffix)
        yield name
    for number in count(2):
        yield name.with_stem(f"{name.stem}-{number}")
