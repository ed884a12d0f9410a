"""Walking folders as people keep them: any letter case, with stray files."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from drncli.errors import DrnError, cause

RAW_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".srf", ".sr2", ".raf", ".orf", ".rw2"}
    | {".pef", ".srw", ".3fr", ".iiq", ".erf", ".mrw", ".x3f", ".rwl", ".kdc", ".dcr", ".mef", ".mos"}
)
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".avif", ".bmp"}
    | {".heic", ".heif", ".hif"}
)
UNREAD_SUFFIXES = frozenset({".gif", ".jxl", ".jp2", ".psd", ".exr", ".hdr", ".ppm", ".pgm", ".tga"})
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm"})
_SYSTEM_NAMES = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"})


def is_stray(name: str) -> bool:
    """Whether an operating system, and not the user, put this file or folder here."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def identity(path: Path) -> tuple[int, int] | None:
    """What two paths share if they are one file, through links or otherwise. None if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def walk(folder: Path, skip: Collection[Path] = (), faults: list[DrnError] | None = None) -> Iterator[Path]:
    """Every file below `folder` but for strays, in name order. A linked folder is entered once.

    A folder that cannot be listed is added to `faults` if that is given, and else raises.
    """
    seen = {identity(path) for path in skip} | {identity(folder)}

    def visit(here: Path) -> Iterator[Path]:
        try:
            entries = _entries(here)
        except DrnError as fault:
            if faults is None:
                raise
            faults.append(fault)
            return
        for entry in entries:
            path = here / entry.name
            if not entry.is_dir():
                yield path
            elif (key := identity(path)) not in seen:
                seen.add(key)
                yield from visit(path)

    return visit(folder)


def images_in(folder: Path, skip: Collection[Path] = ()) -> list[Path]:
    """The files below `folder` that are named as images. Those that drn cannot read fail when read."""
    suffixes = IMAGE_SUFFIXES | UNREAD_SUFFIXES
    return [path for path in walk(folder, skip) if path.suffix.lower() in suffixes]


def subfolders(folder: Path) -> dict[str, Path]:
    """The folders directly in `folder`, by lower-case name."""
    if not folder.is_dir():
        return {}
    return {entry.name.lower(): folder / entry.name for entry in _entries(folder) if entry.is_dir()}


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if not is_stray(entry.name)), key=lambda e: e.name)
    except OSError as error:
        raise DrnError(f"{folder}: cannot be listed: {cause(error)}") from error
