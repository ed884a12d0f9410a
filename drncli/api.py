"""The Python API."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

import numpy as np
from PIL import Image

from drncli.batch.cube import check_cube, write_cube
from drncli.batch.encoding import encoding_of
from drncli.batch.inputs import gather
from drncli.batch.matching import tally_files
from drncli.batch.plan import file_job, without_masks
from drncli.batch.runner import Batch
from drncli.batch.spool import Spool
from drncli.batch.verdict import judge
from drncli.errors import DrnError, DrnWarning, UsageError, public
from drncli.files.finding import Omitted
from drncli.files.outputs import Inputs, destination
from drncli.images import in_memory
from drncli.images.formats import Format
from drncli.images.in_memory import PathLike
from drncli.images.masks import blocking_note
from drncli.images.photo import Photo, Unusable
from drncli.images.writing import Encoding
from drncli.inference.engine import Engine
from drncli.inference.estimating import Estimate
from drncli.inference.lut import Lut
from drncli.inference.matching import Tally, tally_of
from drncli.inference.preparing import PreparedImage
from drncli.inference.settings import Settings, number, whole_number
from drncli.inference.temporal import TemporalSmoother
from drncli.model.custom.config import NetworkSource
from drncli.model.results import Outputs

if TYPE_CHECKING:
    from torch import Tensor


class LutOptions(TypedDict, total=False):
    """The options that decide a correction."""

    strength: float
    airlight: float | Sequence[float] | None
    tone: str
    mask: Any  # a path, an array, a tensor or a Pillow image
    exposure: float | str  # "auto", or stops
    white_balance: str
    force: bool


class Options(LutOptions, total=False):
    """The options that apply to every call."""

    detail: float
    match: Lut | bool  # a set's correction, or True to fit one to this call's batch or clip


class FileOptions(Options, total=False):
    """The options, plus those for a result that is a file or bytes."""

    format: str | None
    quality: int | None
    bits: int | None
    strip_metadata: bool


class Dehazer:
    """Removes haze with one model. Safe to call from several threads.

    Args:
        model: "default", "paper", "dcp", a weights file or a run folder.
        device: "auto" takes the best of CUDA, MPS and CPU.
        network: for the weights of your own network, its class, an instance of it, or "FILE.py:CLASS".
        workers: tiles worked on at once. By default one a core, or 1 for a model on torch, which has its own threads.
        tile: the side of a tile in pixels. It changes speed and memory, not the result.
    """

    @public
    def __init__(
        self,
        model: PathLike = "default",
        device: str = "auto",
        *,
        network: NetworkSource | None = None,
        workers: int | None = None,
        tile: int | None = None,
    ) -> None:
        tile = None if tile is None else whole_number("tile", tile, 1, 10**6)
        name = model if isinstance(model, str) else str(in_memory.path_of(model))
        workers = None if workers is None else whole_number("workers", workers, 1, 1024)
        self.engine = Engine.open(name, str(device), workers, tile, network)

    @overload
    def __call__(self, image: np.ndarray, **options: Unpack[Options]) -> np.ndarray: ...
    @overload
    def __call__(self, image: Tensor, **options: Unpack[Options]) -> Tensor: ...
    @overload
    def __call__(self, image: Image.Image | PathLike, **options: Unpack[Options]) -> Image.Image: ...
    @overload
    def __call__(self, image: bytes, **options: Unpack[FileOptions]) -> bytes: ...
    @overload
    def __call__(self, image: PathLike | bytes, output: PathLike, **options: Unpack[FileOptions]) -> Path: ...
    @public
    def __call__(self, image: Any, output: PathLike | None = None, **options: Any) -> Any:
        """Dehaze an array, a tensor, a Pillow image or a file's bytes, and give back the same kind.

        A photo or a video is written to `output`, whose path is returned. Without `output`, a photo's path gives
        a Pillow image. Each note that `drn dehaze` would print is a `DrnWarning`.
        """
        if output is not None or isinstance(image, in_memory.Encoded):
            stored = {name: options.pop(name) for name in _FOR_FILES if name in options}
            result, notes = self._encoded(image, output, options, encoding_of(**stored))
        else:
            (settings, given), photos, notes = self._read(image, options), [], []
            for photo in given:
                prepared = self._prepare(photo, settings, image)
                estimate = self.engine.estimate(prepared, settings)
                photos.append(photo.with_pixels(self.engine.restore(prepared, estimate)))
                notes += self._notes(photo, estimate, settings, image)
            result = in_memory.as_given(photos, image)
        _warn(notes)
        return result

    @public
    def outputs(self, image: Any, **options: Unpack[Options]) -> Outputs[Any]:
        """Return final, coarse, transmission, airlight and detail, as float32 in sRGB.

        They are tensors laid out as `image` if that is one, and else H×W×C arrays.
        """
        with Spool() as spool:
            settings, photos = self._read(_spooled(image, spool), options)
        named = []
        for photo in photos:
            prepared = self._prepare(photo, settings, image)
            estimate = self.engine.estimate(prepared, settings)
            named.append(self.engine.outputs(prepared, estimate))
            _warn(self._notes(replace(photo, notes=()), estimate, settings, image))
        if in_memory.is_tensor(image):
            return Outputs(*(in_memory.stacked([each[name] for each in named], image) for name in Outputs._fields))
        return Outputs(**named[0])

    @public
    def stream(self, frames: Iterable[Any], fps: float = 30, **options: Unpack[Options]) -> Iterator[Any]:
        """Dehaze the frames of one clip without flicker. Each result is yielded before the next frame is taken."""
        settings, fps = _settings(options), number("fps", fps, 1e-6, 1e6)
        if options.get("match") is True:
            raise UsageError("a stream never reads ahead, so its match must be a LUT from Dehazer.lut")
        if not _holds_images(frames):
            raise UsageError(f"frames must be an iterable of images, not one {type(frames).__name__}")
        return self._steadied(frames, fps, settings)

    @public
    def lut(self, images: Any, output: PathLike | None = None, **options: Unpack[LutOptions]) -> Lut:
        """Fit one correction to a set, for `match`, and write it to `output` as a .cube file if that is given.

        `images` is an iterable of images, or of paths of photos, videos and folders, or else one of those.
        """
        if unfit := [name for name in options if name not in LutOptions.__annotations__]:
            raise UsageError(f"a LUT has no option {unfit[0]!r}. It takes {', '.join(LutOptions.__annotations__)}")
        settings, masks, omitted = _settings(options), _file_of(options.get("mask")), Omitted()
        target = None if output is None else destination(in_memory.path_of(output))
        tally, paths, read = Tally(), [], [*masks, self.engine.weights.path]
        for image in images if _holds_images(images) else [images]:
            if isinstance(image, str | os.PathLike):
                paths.append(str(in_memory.path_of(image)))
            else:
                read += _file_of(image)
                with Spool() as spool:
                    tally += self._tally(in_memory.photos_of(_spooled(image, spool)), settings, image)
        sources = [item.path for item in without_masks(gather(paths, target or Path(os.devnull), omitted), masks)]
        if omitted.faults or not (sources or tally.profiles):
            raise omitted.faults[0] if omitted.faults else UsageError("a LUT needs at least one image")
        if target:
            check_cube(target, Inputs([*sources, *read]), overwrite=True)
        lut = (tally + tally_files(self.engine, sources, settings, _raise)).lut(settings)
        _warn(omitted.notes(*map(Path, paths)))
        if target:
            _warn(f"{target}: {note}" for note in write_cube(lut, target, overwrite=True))
        return lut

    def _read(self, image: object, options: Any) -> tuple[Settings, list[Photo]]:
        settings, photos = _settings(options), in_memory.photos_of(image)
        if options.get("match") is True:
            settings = replace(settings, lut=self._tally(photos, settings, image).lut(settings))
        return settings, photos

    def _tally(self, photos: Sequence[Photo], settings: Settings, image: object) -> Tally:
        with _naming(image):
            return sum((tally_of(self.engine, photo, settings) for photo in photos), Tally())

    def _steadied(self, frames: Iterable[Any], fps: float, settings: Settings) -> Iterator[Any]:
        smoother, count = TemporalSmoother(self.engine), 0
        for frame in frames:
            results = []
            for photo in in_memory.photos_of(frame):
                prepared = self._prepare(photo, settings, frame)
                results.append(photo.with_pixels(smoother.restore(prepared, settings, count / fps)))
                if not count:
                    _warn(filter(None, [blocking_note(settings.mask), *self.engine.caveats(photo)]), stacklevel=3)
                count += 1
            yield in_memory.as_given(results, frame)

    def _encoded(
        self, image: Any, output: PathLike | None, options: Any, encoding: Encoding
    ) -> tuple[Path | bytes, list[str]]:
        settings, masks = _settings(options), _file_of(options.get("mask"))
        if not isinstance(image, str | os.PathLike | in_memory.Encoded):
            raise UsageError("only a path or a file's bytes can be written to an output path")
        with Spool() as spool:
            source = in_memory.path_of(_spooled(image, spool))
            target = spool.output("the result") if output is None else in_memory.path_of(output)
            job, encoding = file_job(source, target, encoding, spooled=output is None)
            if job.format is Format.VIDEO and (encoding.format or encoding.bits):
                raise UsageError(f"{source}: format and bits are for photos, and this is a video")
            if options.get("match") is True:
                settings = replace(settings, lut=tally_files(self.engine, [source], settings, _raise).lut(settings))
            [outcome] = Batch(self.engine, settings, encoding, overwrite=True, also_read=masks).run([job])
            _raise(outcome.error)
            notes = [f"{spool.named(source)}: {note}" for note in outcome.notes]
            return target.read_bytes() if output is None else target, notes

    def _prepare(self, photo: Photo, settings: Settings, image: object) -> PreparedImage:
        with _naming(image):
            return self.engine.prepare(photo, settings)

    def _notes(self, photo: Photo, estimate: Estimate, settings: Settings, image: object) -> list[str]:
        _, why = judge(estimate.found, not estimate.changes_nothing, settings)
        notes = [*why, *photo.notes, *self.engine.caveats(photo)]
        return [f"{in_memory.name_of(image)}: {note}" for note in notes]


_FOR_FILES = [name for name in FileOptions.__annotations__ if name not in Options.__annotations__]


def _holds_images(given: Any) -> bool:
    """Tell an iterable of images from one image, which may be iterable too."""
    if isinstance(given, np.ndarray):
        return given.ndim > 3 or min(given.shape[2:], default=0) > 4
    if in_memory.is_tensor(given):
        return given.ndim > 3
    return not isinstance(given, str | in_memory.Encoded) and (
        hasattr(given, "__iter__") or hasattr(given, "__getitem__")
    )


def _file_of(image: object) -> list[Path]:
    """Return the file that `image` names or came from, if there is one. A Pillow image knows its own."""
    name = getattr(image, "filename", image)
    return [in_memory.path_of(name)] if isinstance(name, str | os.PathLike) else []


@contextmanager
def _naming(image: object) -> Iterator[None]:
    try:
        yield
    except Unusable as error:
        raise DrnError(f"{in_memory.name_of(image)}: {error}") from error


def _raise(message: str | None) -> None:
    if message:
        raise DrnError(message)


def _spooled(image: object, spool: Spool) -> object:
    return spool.input(image, in_memory.name_of(image)) if isinstance(image, in_memory.Encoded) else image


def _settings(options: Any) -> Settings:
    for name in options:
        if name in _FOR_FILES:
            raise UsageError(f"{name} is for an encoded result: give an output path, or the image as bytes")
        if name not in Options.__annotations__:
            raise UsageError(f"there is no option {name!r}. The options are {', '.join(FileOptions.__annotations__)}")
    given = dict(options)
    if not isinstance(match := given.pop("match", False), Lut | bool):
        raise UsageError(f"match must be True, False or a LUT from Dehazer.lut, not {type(match).__name__}")
    lut = match if isinstance(match, Lut) else None
    if lut and (fixed := sorted(given.keys() - {"detail", "mask"})):
        raise UsageError(f"{fixed[0]} is part of a LUT, so give it to Dehazer.lut")
    return replace(Settings.of(**{"detail": 0 if match else 1, **given}), lut=lut)


def _warn(notes: Iterable[str], stacklevel: int = 4) -> None:
    for note in notes:
        warnings.warn(note, DrnWarning, stacklevel)
