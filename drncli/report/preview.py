"""Previews: photos under several settings, as one HTML page that needs nothing else."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from drncli.errors import DrnError, DrnWarning, UsageError, cause, public
from drncli.files.atomic import atomic_path
from drncli.files.finding import RAW_SUFFIXES, UNREAD_SUFFIXES, VIDEO_SUFFIXES, Omitted, walk
from drncli.files.outputs import Inputs
from drncli.images.companions import read_companions
from drncli.images.formats import IMAGE_SUFFIXES, Format
from drncli.images.in_memory import PathLike
from drncli.images.photo import failure
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding
from drncli.inference.engine import Engine
from drncli.inference.settings import Settings
from drncli.report import preview_page
from drncli.report.commands import dehaze_command
from drncli.report.views import render

STRENGTHS = (0, 0.5, 0.75, 1, 1.5, 2)
NO_VIDEO = "a preview shows no video"
_PHOTO_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | UNREAD_SUFFIXES
# The longer side of the copy and the width of the crop. They shrink as photos are added, to keep the page small.
_SIDE, _LEAST_SIDE, _CROP_SIDE, _LEAST_CROP_SIDE, _PHOTOS_AT_FULL_SIDE = 880, 400, 320, 176, 30


class HasEngine(Protocol):
    """This stands for `drncli.Dehazer`, which is in a layer above."""

    engine: Engine


@public
def write_preview(
    photos: PathLike | Iterable[PathLike],
    output: PathLike,
    dehazer: HasEngine | Engine | None = None,
    *,
    strengths: Iterable[float] = STRENGTHS,
    airlight: float | Sequence[float] | None = None,
    exposure: float | str = "auto",
    white_balance: str = "auto",
    force: bool = False,
    inputs: Sequence[str] | None = None,
    left_out: Sequence[str] = (),
    on_photo: Callable[[DrnError | None], None] = lambda fault: None,
) -> list[DrnError]:
    """Write the page, and return the faults of the photos that it leaves out.

    Args:
        photos: files or folders.
        output: an .html file, which is replaced if it exists.
        inputs: what the command for all the photos names, in place of `photos`.
        left_out: lines on what the caller has left out, for the page to list with its own.
        on_photo: called as each photo is done, with its fault if it has one.
    """
    engine = getattr(dehazer, "engine", dehazer)
    if not isinstance(engine, Engine | None):
        raise UsageError(f"dehazer must be a Dehazer, not {type(dehazer).__name__}")
    if not callable(on_photo):
        raise UsageError(f"on_photo must be a function, not {type(on_photo).__name__}")
    try:
        given = [Path(photos)] if isinstance(photos, str | os.PathLike) else [Path(photo) for photo in photos]
        target, steps = Path(output), sorted({float(strength) for strength in strengths})
    except (TypeError, ValueError) as error:
        raise UsageError(f"a preview takes paths, and numbers as strengths: {cause(error)}") from error
    chosen = (
        Settings.of(step, airlight, exposure=exposure, white_balance=white_balance, force=force) for step in steps
    )
    choices = [replace(settings, tone=tone) for settings in chosen for tone in ("auto", "keep")]
    omitted = Omitted()
    found = [path for each in given for path in _media_at(each, omitted)]
    paths = [path for path in found if not _is_video(path) or path in given]
    notes = [
        *omitted.notes(*given),
        *(f"{path}: {NO_VIDEO}" for path in found if _is_video(path) and path not in given),
    ]
    for note in notes:
        warnings.warn(note, DrnWarning, 3)
    check_output(target, paths)
    if omitted.faults:
        raise omitted.faults[0]
    if not choices:
        raise UsageError("a preview needs at least one strength")
    if not paths:
        raise DrnError("there is no photo among the inputs")
    engine = engine or Engine.open()
    Inputs([engine.weights.path]).protect(target)
    weights, names = engine.weights, Counter(path.name.casefold() for path in paths)
    scale = min(1, math.sqrt(_PHOTOS_AT_FULL_SIDE / len(paths)))
    sides = max(_LEAST_SIDE, round(_SIDE * scale)), max(_LEAST_CROP_SIDE, round(_CROP_SIDE * scale))

    def entry(number: int, path: Path) -> str | DrnError:
        subfolder = f"{number}/" if names[path.name.casefold()] > 1 else ""  # Their results would have one name.
        commands = [dehaze_command([_argument(path)], choice, weights, subfolder) for choice in choices]
        try:
            return _entry(engine, path, str(path) if subfolder else path.name, choices, sides, commands)
        except Exception as error:  # Whatever a library makes of one odd file, the others are still shown.
            return DrnError(failure(path, error))

    faults: list[DrnError] = []
    pool = ThreadPoolExecutor(engine.workers, "drn-preview")
    try:
        with atomic_path(target) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace") as page:
            page.write(preview_page.start())
            for result in pool.map(entry, range(1, len(paths) + 1), paths):
                if isinstance(result, DrnError):
                    faults.append(result)
                else:
                    page.write(result)
                on_photo(result if isinstance(result, DrnError) else None)
            if len(faults) == len(paths):
                raise DrnError(f"{target} was not written, since no photo could be read") from faults[0]
            commands = [dehaze_command(inputs or list(map(_argument, given)), choice, weights) for choice in choices]
            missing = [*map(str, faults), *left_out, *notes]
            page.write(preview_page.end(steps, commands, missing, weights.name, engine.runtime.has_tone))
    finally:
        pool.shutdown(cancel_futures=True)
    return faults


def check_output(target: Path, inputs: Iterable[Path]) -> None:
    if target.suffix.lower() not in (".html", ".htm"):  # It replaces the file, so never an image.
        raise UsageError(f"{target}: end it in .html")
    if os.path.isdir(target):  # noqa: PTH112 (this one never raises)
        raise UsageError(f"{target}: this is a folder, and a preview is a file")
    Inputs(inputs).protect(target)


def _media_at(path: Path, omitted: Omitted) -> list[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (this one never raises)
        return [path]
    return [file for file in walk(path, (), omitted) if file.suffix.lower() in _PHOTO_SUFFIXES or _is_video(file)]


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _argument(path: Path) -> str:
    """`drn dehaze` would take a folder named ~ for the home folder."""
    return f"./{path}" if path.parts[:1] == ("~",) else str(path)


def _entry(
    engine: Engine, path: Path, name: str, choices: Sequence[Settings], sides: tuple[int, int], commands: list[str]
) -> str:
    photo = read_photo(path, companions := read_companions(path))
    views = render(engine, photo, choices, *sides)
    notes = [*engine.caveats(photo), *companions.notes]
    if not (views.found or choices[0].force):
        notes.insert(0, "no haze was found in it, so only a strength above 1 clears it further")
    height, width = photo.pixels.shape[:2]
    can_copy = photo.source is not None and Encoding().format_for(Format.of(photo)) is Format.of(photo)
    storage = [
        ("it is copied unchanged",) if can_copy and view is views.before else photo.notes for view in views.after
    ]
    return preview_page.photo(name, notes, (width, height), views, commands, storage)
