"""EXIF, edited in place: rewriting the block would break the offsets inside makers' notes."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags, Image

_ORIENTATION, _EXIF_IFD, _WIDTH, _HEIGHT = 0x0112, 0x8769, 0xA002, 0xA003
_THUMBNAIL_PLACES = ((0x0201, 0x0202), (0x0111, 0x0117))  # offset and length: as JPEG, and as one strip
_SHORT = 3
_EMBEDDED_JPEG = re.compile(rb"\xff\xd8\xff[\xdb\xc4\xe0-\xef].{100,}?\xff\xd9", re.DOTALL)


def bare(block: bytes | None) -> bytes | None:
    """The TIFF structure alone, or None if `block` is not one."""
    block = (block or b"").removeprefix(b"Exif\0\0")
    return block if block[:4] in (b"II*\0", b"MM\0*") and len(block) >= 10 else None


class _Block:
    def __init__(self, block: bytes) -> None:
        self.data = bytearray(block)
        self.order = "<" if block[:2] == b"II" else ">"

    def number(self, kind: str, at: int) -> int:
        return struct.unpack_from(self.order + kind, self.data, at)[0]

    def entries(self, directory: int) -> Iterator[tuple[int, int]]:
        for at in range(directory + 2, self.link(directory), 12):
            yield self.number("H", at), at

    def link(self, directory: int) -> int:
        """Where a directory keeps the offset of the next."""
        return directory + 2 + 12 * self.number("H", directory)

    def _kind(self, entry: int) -> str:
        return "H" if self.number("H", entry + 2) == _SHORT else "I"

    def value(self, entry: int) -> int:
        return self.number(self._kind(entry), entry + 8)

    def set(self, entry: int, value: int) -> None:
        struct.pack_into(self.order + self._kind(entry), self.data, entry + 8, value)

    def blank(self, start: int, length: int) -> None:
        self.data[start : start + length] = bytes(len(self.data[start : start + length]))


def orientation(exif: bytes | None) -> int | None:
    if exif:
        block = _Block(exif)
        with suppress(struct.error):  # Viewers ignore a damaged block too.
            for tag, entry in block.entries(block.number("I", 4)):
                if tag == _ORIENTATION:
                    return block.value(entry)
    return None


def refreshed(exif: bytes, width: int, height: int) -> bytes:
    """`exif` for upright pixels of this size, without the thumbnails of the old ones."""
    block = _Block(_EMBEDDED_JPEG.sub(lambda match: bytes(len(match[0])), exif))
    with suppress(struct.error):
        for tag, entry in block.entries(block.number("I", 4)):
            if tag == _ORIENTATION:
                block.set(entry, 1)
            elif tag == _EXIF_IFD:
                for inner, place in block.entries(block.value(entry)):
                    if inner in (_WIDTH, _HEIGHT):
                        block.set(place, width if inner == _WIDTH else height)
    with suppress(struct.error):
        link = block.link(block.number("I", 4))
        thumbnail = block.number("I", link)
        block.blank(link, 4)
        entries = dict(block.entries(thumbnail)) if thumbnail else {}
        for offset, length in _THUMBNAIL_PLACES:
            if offset in entries and length in entries and block.value(entries[offset]) > thumbnail:
                start, size = block.value(entries[offset]), block.value(entries[length])
                block.blank(start, size)
                if not any(block.data[start:]):
                    del block.data[start:]
    return bytes(block.data)


def parsed(exif: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(exif)
    return tags


def declares_adobe_rgb(exif: bytes | None) -> bool:
    """Cameras set to Adobe RGB embed no profile: they write the DCF option index, R03."""
    if not exif or b"R03\0" not in exif:
        return False
    tags = parsed(exif)
    return ExifTags.IFD.Interop in tags.get_ifd(_EXIF_IFD) and tags.get_ifd(ExifTags.IFD.Interop).get(1) == "R03"
