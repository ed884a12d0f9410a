"""The boxes of HEIF, the container of both HEIC and AVIF."""

import struct
from collections.abc import Iterator

from drncli.images.photo import C2PA, CLIP, GAIN_MAP, Metadata, lacks

_C2PA_UUID = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
_FULL = bytes(4)  # version 0 and no flags
_LOCATION = struct.Struct(">HHHII")  # as libavif writes it: item, file, one extent, its offset and its length


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type and content of each."""
    at = 0
    while at + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        header, size = (16, int.from_bytes(data[at + 8 : at + 16])) if size == 1 else (8, size or len(data) - at)
        if size < header:
            return
        yield kind, data[at + header : at + size]
        at += size


def _box(kind: bytes, content: bytes) -> bytes:
    return (len(content) + 8).to_bytes(4) + kind + content


def notes(data: bytes) -> tuple[str, ...]:
    """On what the file holds beside its primary image, EXIF and XMP."""
    top = list(boxes(data))
    meta = dict(boxes(dict(top).get(b"meta", b"")[4:]))
    items, properties = meta.get(b"iinf", b""), meta.get(b"iprp", b"")
    found = {
        C2PA: any(kind == b"uuid" and content.startswith(_C2PA_UUID) for kind, content in top),
        CLIP: any(kind in (b"mpvd", b"moov") or (kind == b"sefd" and b"ftyp" in content) for kind, content in top),
        GAIN_MAP: b"\0\0tmap" in items or b"hdrgainmap" in properties,
        "depth map": b"auxid:2" in properties or b"auxiliary:depth" in properties,
        "portrait mattes": b"matte\0" in properties,
        "maker's own metadata": b"\0\0uri " in items,
    }
    return lacks(*(name for name, present in found.items() if present))


def with_metadata(avif: bytes, metadata: Metadata) -> bytes:
    """A still AVIF as libavif writes it, with the profile, EXIF and XMP added byte for byte."""
    top = dict(boxes(avif))
    meta = dict(boxes(top[b"meta"][4:]))
    primary, data = meta[b"pitm"][4:], top[b"mdat"]
    old_start = len(avif) - len(data)
    places = [(item, at - old_start, size) for item, _, _, at, size in _LOCATION.iter_unpack(meta[b"iloc"][8:])]
    entries, references = meta[b"iinf"][6:], meta.get(b"iref", _FULL)
    for kind, content in (
        (b"Exif\0", metadata.exif and bytes(4) + metadata.exif),
        (b"mime\0application/rdf+xml\0", metadata.xmp),
    ):
        if content:
            item = max(places)[0] + 1
            places.append((item, len(data), len(content)))
            data += content
            entries += _box(b"infe", struct.pack(">B3xH2x", 2, item) + kind)
            references += _box(b"cdsc", struct.pack(">HH", item, 1) + primary)
    meta[b"iinf"] = _FULL + len(places).to_bytes(2) + entries
    if references != _FULL:
        meta[b"iref"] = references
    if metadata.icc:
        meta[b"iprp"] = _with_profile(meta[b"iprp"], metadata.icc)

    def head(start: int) -> bytes:
        rows = b"".join(_LOCATION.pack(item, 0, 1, start + at, size) for item, at, size in places)
        meta[b"iloc"] = meta[b"iloc"][:6] + len(places).to_bytes(2) + rows
        return _box(b"ftyp", top[b"ftyp"]) + _box(b"meta", _FULL + b"".join(_box(*box) for box in meta.items()))

    return head(len(head(0)) + 8) + _box(b"mdat", data)


def _with_profile(item_properties: bytes, profile: bytes) -> bytes:
    """Add a property, and list it for the first item, which is the colour image."""
    parts = dict(boxes(item_properties))
    properties, lists = parts[b"ipco"] + _box(b"colr", b"prof" + profile), bytearray(parts[b"ipma"])
    lists[10] += 1
    lists.insert(10 + lists[10], len(list(boxes(properties))))
    return _box(b"ipco", properties) + _box(b"ipma", bytes(lists))
