"""BMP. Pillow neither reads its profile nor writes its alpha, so those are done here."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from drncli.images.codecs import pillow
from drncli.images.codecs.checked import CheckedFile
from drncli.images.photo import Photo

_FILE_HEADER, _V5_HEADER = 14, 124


def read(path: Path) -> Photo:
    with BmpImageFile(path) as image:
        photo = pillow.to_photo(image, "bmp")
    with path.open("rb") as file:
        header = file.read(_FILE_HEADER + _V5_HEADER)[_FILE_HEADER:]
        if header[0] != _V5_HEADER or header[56:60] != b"DEBM":
            return photo
        start, size = struct.unpack_from("<II", header, 112)
        file.seek(_FILE_HEADER + start)
        return replace(photo, metadata=replace(photo.metadata, icc=file.read(size)))


def write(photo: Photo, path: Path) -> None:
    photo = photo.in_8_bits()
    dpi, profile = photo.metadata.dpi or (0, 0), photo.metadata.icc or b""
    if photo.alpha is None and not profile:
        with CheckedFile(path) as file:
            pillow.to_pillow(photo).save(file, "BMP", dpi=dpi)
        return
    height, width = photo.pixels.shape[:2]
    rows = np.full((height, width, 4), 255, np.uint8)
    rows[::-1, :, :3] = photo.pixels[..., ::-1]
    if photo.alpha is not None:
        rows[::-1, :, 3] = photo.alpha
    start = _FILE_HEADER + _V5_HEADER
    masks = (0xFF0000, 0xFF00, 0xFF, 0 if photo.alpha is None else 0xFF000000)
    header = struct.pack("<2sI4xI", b"BM", start + rows.nbytes + len(profile), start)
    header += struct.pack("<IiiHHII", _V5_HEADER, width, height, 1, 32, 3, rows.nbytes)
    header += struct.pack("<2i8x4I4s48x", *(round(d / 0.0254) for d in dpi), *masks, b"DEBM" if profile else b"BGRs")
    header += struct.pack("<3I4x", 4, _V5_HEADER + rows.nbytes if profile else 0, len(profile))
    with path.open("wb") as file:
        file.writelines([header, rows.tobytes(), profile])
