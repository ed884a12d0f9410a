"""EXIF in a TIFF file, where it is not a block of its own but tags among the image's."""

import struct
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

from drncli.images import exif

# The tags of the first directory that describe the photo, and not how it is stored.
_DESCRIPTIVE = {
    *(Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.Orientation, Base.PageName),
    *(Base.Software, Base.DateTime, Base.Artist, Base.HostComputer, Base.Copyright, Base.Rating),
    *(Base.RatingPercent, Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
    *(IFD.Exif, IFD.GPSInfo),
}
# Makers' notes whose offsets count from their own start. Any other would be corrupt in a new place.
_MOVABLE_NOTES = (b"Nikon\0\2", b"Apple iOS", b"FUJIFILM", b"OLYMPUS\0", b"OM SYSTEM", b"PENTAX \0")


def _rebuilt(tags: Image.Exif, offset: int = 8) -> bytes | None:
    """The descriptive ones of `tags`, as an EXIF block whose first directory is to lie at `offset`."""
    copy = Image.Exif()
    copy.endian = tags.endian
    for code in _DESCRIPTIVE & set(tags):
        copy[code] = _verbatim(tags.get_ifd(code) if code in (IFD.Exif, IFD.GPSInfo) else tags[code])
    if str(tags.get(Base.ImageDescription)).startswith(('{"shape"', "ImageJ=")):  # arrays' layouts
        del copy[Base.ImageDescription]
    inner = copy.get(IFD.Exif, {})
    if IFD.Interop in inner:
        inner[IFD.Interop] = tags.get_ifd(IFD.Interop)
    if not (isinstance(note := inner.get(IFD.MakerNote), bytes) and note.startswith(_MOVABLE_NOTES)):
        inner.pop(IFD.MakerNote, None)
    return copy.tobytes(offset).removeprefix(b"Exif\0\0") if copy else None


def _verbatim(value: Any) -> Any:
    """Pillow reads text as Latin-1 but writes it as ASCII, so other text goes back as the bytes it was."""
    if isinstance(value, dict):
        return {code: _verbatim(inner) for code, inner in value.items()}
    return value.encode("latin-1") if isinstance(value, str) and not value.isascii() else value


def read_exif(path: Path) -> bytes | None:
    with path.open("rb") as file:
        tags = Image.Exif()
        big = file.read(4)[2:] in (b"+\0", b"\0+")
        file.seek(0)
        if big:  # Pillow needs to be told where a BigTIFF's first directory is.
            header = file.read(16)
            tags.bigtiff, tags.endian = True, "<" if header.startswith(b"II") else ">"
            tags.load_from_fp(file, struct.unpack(tags.endian + "Q", header[8:])[0])
        else:
            tags.load_from_fp(file)
        return _rebuilt(tags)


def attach_exif(path: Path, block: bytes) -> None:
    """Append the tags of `block`, and a new first directory that lists them with the image's own.

    tifffile cannot write EXIF's sub-directories. The file must have the block's byte order.
    """
    order = "<" if block.startswith(b"II") else ">"

    def entries(directory: bytes) -> dict[int, bytes]:
        (count,) = struct.unpack_from(order + "H", directory)
        rows = (directory[at : at + 12] for at in range(2, 2 + 12 * count, 12))
        return {struct.unpack_from(order + "H", row)[0]: row for row in rows}

    with path.open("rb+") as file:
        file.seek(struct.unpack(order + "4xI", file.read(8))[0])
        own = entries(first := file.read(4096))
        link = first[2 + 12 * len(own) :][:4]
        file.write(bytes(file.seek(0, 2) % 2))
        if not (added := (_rebuilt(exif.parsed(block), file.tell()) or b"")[8:]):
            return
        file.write(added + bytes(len(added) % 2))
        directory, rows = file.tell(), entries(added) | own
        file.write(struct.pack(order + "H", len(rows)) + b"".join(rows[code] for code in sorted(rows)) + link)
        file.seek(4)
        file.write(struct.pack(order + "I", directory))
