"""TIFF's image file directories, moved entry by entry so that every value keeps its type and its bytes."""

import struct
from collections.abc import Container
from typing import BinaryIO, NamedTuple

EXIF, GPS, INTEROP = 34665, 34853, 40965
_CHILDREN = {None: (EXIF, GPS), EXIF: (INTEROP,)}
_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 18: 8, 129: 1}
_LONG, _LONG8, _BIGTIFF = 4, 16, 43


class Entry(NamedTuple):
    kind: int
    length: int  # in values
    data: bytes


Directory = dict[int, "Entry | Directory"]


def byte_order(header: bytes) -> str:
    return "<" if header.startswith(b"II") else ">"


def read(file: BinaryIO, wanted: Container[int]) -> tuple[str, Directory]:
    """The byte order, and the wanted tags of the first directory. What points outside the file is passed over."""
    end = file.seek(0, 2)

    def at(offset: int, size: int) -> bytes:
        if offset + size > end:
            return b""
        file.seek(offset)
        return file.read(size)

    order = byte_order(at(0, 2))

    def number(data: bytes) -> int:
        return int.from_bytes(data, "little" if order == "<" else "big")

    word, counter = (8, 8) if number(at(2, 2)) == _BIGTIFF else (4, 2)
    row = struct.Struct(f"{order}HH{'Q' if word == 8 else 'I'}{word}s")

    def directory(offset: int, parent: int | None) -> Directory:
        tags: Directory = {}
        rows = at(offset + counter, number(at(offset, counter)) * row.size) if offset else b""
        for code, kind, length, field in row.iter_unpack(rows):
            if kind not in _SIZES or not (parent or code in wanted):
                continue
            size = _SIZES[kind] * length
            data = field[:size] if size <= word else at(number(field), size)
            if code in _CHILDREN.get(parent, ()):
                if child := directory(number(data[:word]), code):
                    tags[code] = child
            elif kind == _LONG8 and length == 1 and number(data) < 2**32:  # Only BigTIFF has this type.
                tags[code] = Entry(_LONG, 1, struct.pack(order + "I", number(data)))
            elif len(data) == size and kind not in (13, 16, 18):
                tags[code] = Entry(kind, length, data)
        return tags

    return order, directory(number(at(word, word)), None)


def packed(tags: Directory, order: str, offset: int) -> bytes:
    """A directory and all that it points to, for this even offset of a classic TIFF."""
    rows, values, start = struct.pack(order + "H", len(tags)), b"", offset + 6 + 12 * len(tags)
    for code, tag in sorted(tags.items()):
        place = start + len(values)
        kind, length, data = tag if isinstance(tag, Entry) else (_LONG, 1, packed(tag, order, place))
        if len(data) > 4:
            values += data + bytes(len(data) % 2)
            data = struct.pack(order + "I", place)
        rows += struct.pack(order + "HHI4s", code, kind, length, data)
    return rows + bytes(4) + values
