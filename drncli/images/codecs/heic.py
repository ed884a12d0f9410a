"""HEIC, through the optional pillow-heif."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from drncli.errors import MissingExtraError
from drncli.images import exif, icc, xmp
from drncli.images.codecs import heif, pillow
from drncli.images.orientation import orientation
from drncli.images.photo import Photo, Storage, check_size, lacks, rescaled, split_alpha

try:
    import pillow_heif
except ImportError as error:
    raise MissingExtraError("HEIC", "heic") from error

# x265 is visually lossless well below the 95 that suits JPEG, and far smaller.
_QUALITY = 75


def read(path: Path) -> Photo:
    data = path.read_bytes()
    file = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_size(*file.size)
    codes = file.info.get("nclx_profile") or {}
    grey = file.mode.startswith(("L", "I"))
    implied = icc.from_cicp(codes.get("color_primaries", 1), codes.get("transfer_characteristics", 13), grey)
    samples, bits = np.array(file), file.info["bit_depth"]
    pixels, alpha = split_alpha(rescaled(samples, bits, 16) if bits > 8 else samples)
    metadata = pillow.metadata_of(file.info)
    metadata = replace(  # libheif has turned the pixels upright, which leaves these tags stale.
        metadata,
        exif=metadata.exif and exif.refreshed(metadata.exif, *file.size),
        xmp=metadata.xmp and xmp.refreshed(metadata.xmp, orientation(metadata.exif, metadata.xmp)),
        icc=metadata.icc or implied,
    )
    lossless = codes.get("matrix_coefficients") == 0
    notes = heif.notes(data)
    if any(block["type"] == "iptc" for block in file.info.get("metadata", ())):
        notes += lacks("IPTC")
    if len(file) > 1:
        notes += (f"only the primary one of its {len(file)} images is in the result",)
    storage = Storage(_QUALITY, lossless, bits=bits if bits > 8 else None)
    return Photo(pixels, "heic", alpha, metadata, storage, notes)


def write(photo: Photo, path: Path) -> None:
    samples, storage = photo.interleaved(), photo.storage
    mode = ("L" if photo.pixels.shape[2] == 1 else "RGB") + ("" if photo.alpha is None else "A")
    if samples.dtype == np.uint16:
        bits = storage.bits or 10
        samples, mode = rescaled(samples, 16, bits), f"{mode};{bits}"
    options = pillow.save_options(photo.metadata)
    options |= (
        {"quality": -1, "chroma": 444, "matrix_coefficients": 0} if storage.lossless else {"quality": storage.quality}
    )
    with path.open("wb") as file:
        pillow_heif.encode(
            mode, samples.shape[1::-1], samples.tobytes(), file, enc_params={"preset": "fast"}, **options
        )
