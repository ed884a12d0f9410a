"""A photo made fit for another format, with notes on what that format cannot hold."""

from dataclasses import replace

import numpy as np

from drncli.images import icc, xmp
from drncli.images.formats import Format
from drncli.images.photo import THERMAL, Photo, Storage, lacks

# The fields of `Metadata` that only some formats hold, as a person knows them.
_FIELDS = {
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "photoshop": "Photoshop fields",
    "comment": "comment",
    "thermal": THERMAL,
    "jpeg_segments": "maker's own data",
    "png_chunks": "PNG text and chunks",
    "geotiff": "georeferencing and GDAL tags",
}


def converted(photo: Photo, kind: Format) -> Photo:
    metadata = replace(photo.metadata, icc=photo.metadata.profile, extended_xmp=None)
    if metadata.xmp and photo.metadata.extended_xmp:
        metadata = replace(metadata, xmp=xmp.merged(metadata.xmp, photo.metadata.extended_xmp))
    lost = [name for field, name in _FIELDS.items() if getattr(metadata, field) and field not in kind.traits.holds]
    pixels, channels = photo.pixels, photo.pixels.shape[2]
    profile = metadata.icc if metadata.icc and icc.channels_of(metadata.icc) == channels else None
    if (channels == 4 and not kind.traits.cmyk) or (channels == 1 and profile and not kind.traits.grey_profile):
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
        if kind.traits.alpha:
            alpha = photo.mask * (pixels.dtype.type(np.iinfo(pixels.dtype).max) if alpha is None else alpha)
        else:
            lost.append("mask")
    notes = lacks(f"{', '.join(lost)}, which {kind.name} cannot hold") if lost else ()
    storage = Storage(quality=max(Storage.quality, photo.storage.quality))
    return Photo(pixels, kind, alpha, metadata, storage, photo.notes + notes)
