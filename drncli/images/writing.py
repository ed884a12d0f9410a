"""From a `Photo` to a file, in its own format or another."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import numpy as np

from drncli.errors import DrnError, cause
from drncli.files.atomic import atomic_path
from drncli.images import icc, xmp
from drncli.images.formats import Format
from drncli.images.photo import Photo, Storage, Unusable


@dataclass(frozen=True)
class Encoding:
    """What to change about how a photo is stored. By default, nothing."""

    format: Format | None = None
    quality: int | None = None
    strip_metadata: bool = False


def write_photo(photo: Photo, target: Path, encoding: Encoding | None = None) -> None:
    with atomic_path(target) as partial:
        try:
            encode(photo, partial, encoding or Encoding())
        except Unusable as error:
            raise DrnError(f"{target}: {error}") from error


def encode(photo: Photo, path: Path, encoding: Encoding) -> None:
    """Write straight to `path`: the caller makes that atomic."""
    kind = encoding.format or (Format.TIFF if photo.format is Format.RAW else photo.format)
    if kind is not photo.format:
        photo = _converted(photo, kind)
    if encoding.strip_metadata:
        photo = replace(photo, metadata=photo.metadata.stripped(), storage=replace(photo.storage, png_colour=()))
    if encoding.quality is not None:
        photo = replace(photo, coded=None, storage=replace(photo.storage, quality=encoding.quality))
    try:
        import_module(f"drncli.images.codecs.{kind}").write(photo, path)
    except (ValueError, RuntimeError, OverflowError, TypeError) as error:
        raise Unusable(f"cannot be written as {kind.name}: {cause(error)}") from error


def _converted(photo: Photo, kind: Format) -> Photo:
    metadata = replace(photo.metadata, icc=photo.metadata.profile, extended_xmp=None)
    if metadata.xmp and photo.metadata.extended_xmp:
        metadata = replace(metadata, xmp=xmp.merged(metadata.xmp, photo.metadata.extended_xmp))
    pixels, channels = photo.pixels, photo.pixels.shape[2]
    profile = metadata.icc if metadata.icc and icc.channels_of(metadata.icc) == channels else None
    no_cmyk = channels == 4 and kind not in (Format.JPEG, Format.TIFF)
    if no_cmyk or (channels == 1 and profile and kind is Format.WEBP):
        from drncli.images.lcms import to_srgb

        white = np.float32(np.iinfo(pixels.dtype).max)
        strips = [to_srgb(pixels[top : top + 512] / white, profile) for top in range(0, len(pixels), 512)]
        pixels = np.vstack([(strip * white + 0.5).astype(pixels.dtype) for strip in strips])
        metadata = replace(metadata, icc=None, implied_icc=None)
    storage = Storage(quality=max(Storage.quality, photo.storage.quality))
    return Photo(pixels, kind, photo.alpha if photo.storage.extra_sample else None, metadata, storage)
