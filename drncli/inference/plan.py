"""From what the user typed to a list of inputs, each with an output of its own."""

import glob
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from drncli.errors import DrnError, UsageError, some
from drncli.files.finding import IMAGE_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES, identity, is_stray, walk
from drncli.images.formats import Format, sniff

# Pictures that drn cannot read: in a folder they are reported, where a sidecar would be passed over.
_OTHER_MEDIA = {
    ".gif",
    ".jxl",
    ".jp2",
    ".psd",
    ".exr",
    ".hdr",
    ".ppm",
    ".pgm",
    ".tga",
    ".avi",
    ".mts",
    ".mpg",
    ".wmv",
}
_MEDIA = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES | _OTHER_MEDIA
# Cameras' previews, which hold real JPEG or MP4.
_PREVIEWS = {".thm", ".lrv", ".lrf"}


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    format: Format | None  # of the source; None if it is foreign


@dataclass(frozen=True)
class _Input:
    path: Path
    name: Path  # below the output folder
    format: Format | None


def plan(inputs: Sequence[str], folder: Path, as_format: Format | None) -> tuple[list[Job], list[DrnError]]:
    """The jobs, and the faults of arguments that gave none. Raises if any result would replace an input."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: -o must be a folder, and this is a file")
    found: dict[Path, _Input] = {}
    faults = []
    for argument in inputs:
        try:
            matches = list(_expand(argument, folder))
            if not matches:
                exists = Path(argument).is_dir()
                raise DrnError(
                    f"{argument}: {'no photo or video in this folder' if exists else 'no such file or folder'}"
                )
        except DrnError as fault:
            faults.append(fault)
            continue
        for match in matches:
            found.setdefault(match.path.parent.resolve() / match.path.name, match)

    names = [item.name for item in found.values()]
    if len(set(names)) < len(names):  # Equal names from different folders: keep the folders.
        paths = [Path(os.path.abspath(item.path)) for item in found.values()]  # noqa: PTH100 (links stay)
        common = os.path.commonpath([path.parent for path in paths])
        names = [path.relative_to(common) for path in paths]
    names = _distinct(names, [_suffix(item, as_format) for item in found.values()])
    jobs = [Job(item.path, folder / name, item.format) for item, name in zip(found.values(), names, strict=True)]

    sources = {identity(job.source) for job in jobs} - {None}
    if clashes := [job.target for job in jobs if identity(job.target) in sources]:
        raise DrnError(f"results would overwrite these inputs, so nothing was done. Pick another -o:{some(clashes)}")
    return jobs, faults


def _expand(argument: str, output: Path) -> Iterator[_Input]:
    path = Path(argument).expanduser() if argument.startswith("~/") else Path(argument)
    if os.path.isdir(path):  # noqa: PTH112 (this one does not raise)
        yield from _media(walk(path, skip=[output]), path)
    elif os.path.lexists(path):
        yield _Input(path, Path(path.name), _format_of(path))
    else:
        base = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
        inside = output.resolve() if output.resolve().is_relative_to(base.resolve()) else None
        for name in sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207 (patterns may be absolute)
            match = Path(name)
            if inside and inside != base.resolve() and match.resolve().is_relative_to(inside):
                continue
            if not any(part != ".." and is_stray(part) for part in match.relative_to(base).parts):
                yield from _media(walk(match, skip=[output]) if match.is_dir() else iter([match]), base)


def _media(paths: Iterator[Path], base: Path) -> Iterator[_Input]:
    for path in paths:
        suffix = path.suffix.lower()
        if suffix not in _PREVIEWS and ((kind := _format_of(path)) or suffix in _MEDIA):
            yield _Input(path, Path(*(part for part in path.relative_to(base).parts if part != "..")), kind)


def _format_of(path: Path) -> Format | None:
    try:
        return sniff(path)
    except DrnError:
        return None  # Its job will name the cause.


def _suffix(item: _Input, as_format: Format | None) -> str | None:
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
