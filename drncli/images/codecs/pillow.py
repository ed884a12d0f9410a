"""Between Pillow's images and ours."""

from typing import Any

import numpy as np
from PIL import Image

from drncli.images import exif
from drncli.images.photo import Metadata, Photo, Unusable, check_single, check_size, split_alpha


def metadata_of(info: dict[Any, Any]) -> Metadata:
    dpi, xmp = info.get("dpi"), info.get("xmp")
    return Metadata(
        exif=exif.bare(info.get("exif")),
        xmp=xmp.encode() if isinstance(xmp, str) else xmp or None,
        icc=info.get("icc_profile") or None,
        dpi=(float(dpi[0]), float(dpi[1])) if dpi and min(dpi) > 0 else None,
    )


def to_photo(image: Image.Image, kind: str) -> Photo:
    check_size(*image.size)
    if image.format != "MPO":
        check_single(getattr(image, "n_frames", 1), "frames")
    if image.mode in ("F", "I", "LAB"):
        raise Unusable(f"Pillow's mode {image.mode} is not supported: use 8 or 16-bit grey, RGB or CMYK")
    if image.mode == "CMYK":
        return Photo(np.asarray(image), kind, None, metadata_of(image.info))
    if image.mode.startswith("I;16"):
        array = np.asarray(image).astype(np.uint16)
    else:
        mode = ("L" if image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * image.has_transparency_data
        array = np.asarray(image if image.mode == mode else image.convert(mode))
    pixels, alpha = split_alpha(array)
    return Photo(pixels, kind, alpha, metadata_of(image.info))


def to_pillow(photo: Photo) -> Image.Image:
    """With the metadata in `info`. Pillow holds 16 bits only for plain grey."""
    if photo.pixels.shape[2] == 4:
        image = Image.frombytes("CMYK", photo.pixels.shape[1::-1], photo.in_8_bits().pixels.tobytes())
    else:
        plain_grey = photo.pixels.shape[2] == 1 and photo.alpha is None
        image = Image.fromarray((photo if plain_grey else photo.in_8_bits()).interleaved())
    image.info.update(save_options(photo.metadata))
    return image


def save_options(metadata: Metadata) -> dict[str, Any]:
    options = {
        "exif": metadata.exif and b"Exif\0\0" + metadata.exif,
        "xmp": metadata.xmp,
        "icc_profile": metadata.icc,
        "dpi": metadata.dpi,
    }
    return {name: value for name, value in options.items() if value}
