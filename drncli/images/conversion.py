"""A photo made fit for another format, with notes on what that format cannot hold."""

from dataclasses import replace

import numpy as np

from drncli.images import icc, xmp
from drncli.images.formats import Format
from drncli.images.photo import THERMAL, Photo, Storage, lacks

_EDITORS = (Format.JPEG, Format.PNG, Format.TIFF)
_ALL_BUT_BMP = (*_EDITORS, Format.WEBP, Format.AVIF, Format.HEIC)
# For each field of `Metadata`, its name for a person and the formats that hold it.
_HOLDERS = {
    "exif": ("EXIF", _ALL_BUT_BMP),
    "xmp": ("XMP", _ALL_BUT_BMP),
    "iptc": ("IPTC", _EDITORS),
    "photoshop": ("Photoshop fields", _EDITORS),
    "comment": ("comment", (Format.JPEG,)),
    "thermal": (THERMAL, (Format.JPEG,)),
    "jpeg_segments": ("maker's own data", (Format.JPEG,)),
    "png_chunks": ("PNG text and chunks", (Format.PNG,)),
    "geotiff": ("georeferencing and GDAL tags", (Format.TIFF,)),
}


def converted(photo: Photo, kind: Format) -> Photo:
    metadata = replace(photo.metadata, icc=photo.metadata.profile, extended_xmp=None)
    if metadata.xmp and photo.metadata.extended_xmp:
        metadata = replace(metadata, xmp=xmp.merged(metadata.xmp, photo.metadata.extended_xmp))
    lost = [name for field, (name, holders) in _HOLDERS.items() if getattr(metadata, field) and kind not in holders]
    pixels, channels = photo.pixels, photo.pixels.shape[2]
    profile = metadata.icc if metadata.icc and icc.channels_of(metadata.icc) == channels else None
    no_cmyk = channels == 4 and kind not in (Format.JPEG, Format.TIFF)
    if no_cmyk or (channels == 1 and profile and kind is Format.WEBP):
        from drncli.images.lcms import to_srgb

        white = np.float32(np.iinfo(pixels.dtype).max)
        strips = [to_srgb(pixels[top : top + 512] / white, profile) for top in range(0, len(pixels), 512)]
        pixels = np.vstack([(strip * white + 0.5).astype(pixels.dtype) for strip in strips])
        metadata = replace(metadata, icc=None, implied_icc=None)
    alpha = photo.alpha
    if alpha is not None and not photo.storage.extra_sample:
        alpha = None
        lost.append("extra channel")
    if photo.mask is not None and not photo.mask.all():
        if kind is Format.JPEG:
            lost.append("mask")
        else:
            alpha = photo.mask * (pixels.dtype.type(np.iinfo(pixels.dtype).max) if alpha is None else alpha)
    notes = lacks(f"{', '.join(lost)}, which {kind.name} cannot hold") if lost else ()
    storage = Storage(quality=max(Storage.quality, photo.storage.quality))
    return Photo(pixels, kind, alpha, metadata, storage, photo.notes + notes)
