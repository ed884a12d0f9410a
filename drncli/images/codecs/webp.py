"""WebP. A lossless file stays lossless."""

from dataclasses import replace
from pathlib import Path

from PIL.WebPImagePlugin import WebPImageFile

from drncli.images.codecs import pillow
from drncli.images.formats import Format
from drncli.images.photo import Photo, Storage


def read(path: Path) -> Photo:
    with WebPImageFile(path) as image:
        photo = pillow.to_photo(image, Format.WEBP)
    data, at = path.read_bytes(), 12
    while at < len(data) and data[at : at + 4] not in (b"VP8 ", b"VP8L"):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        at += 8 + size + size % 2
    return replace(photo, storage=Storage(lossless=data[at : at + 4] == b"VP8L"))


def write(photo: Photo, path: Path) -> None:
    storage = photo.storage
    quality = 50 if storage.lossless else storage.quality  # For lossless, it is the effort.
    pillow.to_pillow(photo.in_8_bits()).save(
        path,
        "WEBP",
        lossless=storage.lossless,
        quality=quality,
        exact=True,
        **pillow.save_options(photo.metadata),
    )
