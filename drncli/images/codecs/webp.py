"""WebP. A lossless file stays lossless."""

from dataclasses import replace
from pathlib import Path

from PIL.WebPImagePlugin import WebPImageFile

from drncli.images.codecs import pillow
from drncli.images.codecs.checked import CheckedFile
from drncli.images.photo import Photo, Storage, chunk_name, lacks

_KNOWN = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP ")


def read(path: Path) -> Photo:
    with WebPImageFile(path) as image:
        photo = pillow.to_photo(image, "webp")
    data, at, kinds = path.read_bytes(), 12, []
    while at + 8 <= min(len(data), 8 + int.from_bytes(data[4:8], "little")):
        kinds.append(data[at : at + 4])
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        at += 8 + size + size % 2
    lost = [chunk_name(kind) for kind in kinds if kind not in _KNOWN]
    return replace(photo, storage=Storage(lossless=b"VP8L" in kinds), notes=lacks(*lost))


def write(photo: Photo, path: Path) -> None:
    storage = photo.storage
    quality = 50 if storage.lossless else storage.quality  # For lossless, it is the effort.
    with CheckedFile(path) as file:
        pillow.to_pillow(photo.in_8_bits()).save(
            file,
            "WEBP",
            lossless=storage.lossless,
            quality=quality,
            exact=True,
            **pillow.save_options(photo.metadata),
        )
