"""Metadata in a TIFF or raw file, where EXIF is not a block of its own but tags among the image's."""

import io
import struct
from typing import BinaryIO

from PIL.ExifTags import Base

from drncli.images import photoshop
from drncli.images.codecs import ifd
from drncli.images.photo import Metadata, lacks

XMP, IPTC, PHOTOSHOP, C2PA = 700, 33723, 34377, 52545
# The tags of the first directory that describe the photo, and not how it is stored.
DESCRIPTIVE = {
    *(Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.Orientation, Base.PageName),
    *(Base.Software, Base.DateTime, Base.Artist, Base.HostComputer, Base.Copyright, Base.Rating),
    *(Base.RatingPercent, Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
    *(Base.PageNumber, Base.WhitePoint, Base.PrimaryChromaticities, Base.PrintImageMatching),
    *(Base.DateTimeOriginal, Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings, Base.FocalLength),
    *(Base.CameraSerialNumber, Base.ImageNumber, Base.ImageUniqueID, ifd.EXIF, ifd.GPS),
}
# Makers' notes whose offsets count from their own start. Any other would be corrupt in a new place.
_MOVABLE_NOTES = (b"Nikon\0\2", b"Apple iOS", b"FUJIFILM", b"OLYMPUS\0", b"OM SYSTEM", b"PENTAX \0")
_ARRAY_LAYOUTS = (b'{"shape"', b"ImageJ=")


def _data(tags: ifd.Directory, code: int) -> bytes:
    return tag.data if isinstance(tag := tags.get(code), ifd.Entry) else b""


def _movable(file: BinaryIO) -> tuple[str, ifd.Directory, tuple[str, ...]]:
    """The byte order, the descriptive tags that stay true in another place, and notes on the others."""
    order, tags = ifd.read(file, DESCRIPTIVE)
    if _data(tags, Base.ImageDescription).startswith(_ARRAY_LAYOUTS):
        del tags[Base.ImageDescription]
    inner = tags.get(ifd.EXIF)
    if isinstance(inner, dict) and (note := _data(inner, Base.MakerNote)) and not note.startswith(_MOVABLE_NOTES):
        del inner[Base.MakerNote]
        return order, tags, lacks("maker's note, which cannot be moved")
    return order, tags, ()


def read_metadata(file: BinaryIO) -> tuple[Metadata, tuple[str, ...]]:
    """EXIF, XMP, IPTC and Photoshop's resources, and notes on what is left behind."""
    order, tags, notes = _movable(file)
    header = b"II*\0\x08\0\0\0" if order == "<" else b"MM\0*\0\0\0\x08"
    _, blocks = ifd.read(file, (XMP, IPTC, PHOTOSHOP))
    iptc, resources = photoshop.split(_data(blocks, PHOTOSHOP))
    metadata = Metadata(
        exif=header + ifd.packed(tags, order, 8) if tags else None,
        xmp=_data(blocks, XMP) or None,
        iptc=_data(blocks, IPTC) or iptc,
        photoshop=resources,
    )
    return metadata, notes


def attach_exif(file: BinaryIO, block: bytes) -> tuple[str, ...]:
    """Append a new first directory that lists the tags of `block` with the image's own, and return any notes.

    tifffile cannot write EXIF's sub-directories. The file must have the block's byte order.
    """
    order, added, notes = _movable(io.BytesIO(block))
    file.seek(4)
    file.seek(struct.unpack(order + "I", file.read(4))[0])
    file.seek(12 * struct.unpack(order + "H", file.read(2))[0], 1)
    link = file.read(4)  # to the mask, if there is one
    tags = added | ifd.read(file, range(2**16))[1]
    file.write(bytes(file.seek(0, 2) % 2))
    start = file.tell()
    file.write(ifd.packed(tags, order, start))
    file.seek(start + 2 + 12 * len(tags))
    file.write(link)
    file.seek(4)
    file.write(struct.pack(order + "I", start))
    return notes
