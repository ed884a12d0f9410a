"""Photoshop's image resources: IPTC, the copyright flag and URL, paths, and print settings."""

import struct

Resources = tuple[tuple[int, bytes], ...]  # each as its code and all its bytes

_IPTC = 0x0404
# Thumbnails, the JPEG quality, and second copies of the profile, EXIF and XMP.
_STALE = (0x0409, 0x040C, 0x0406, 0x040F, 0x0422, 0x0423, 0x0424)
PATHS = (0x0401, *range(0x07D0, 0x0BB9))
# With the resolution, guides, slices and the pixels' aspect, these are measured on the stored pixels.
GEOMETRY = (*PATHS, 0x03ED, 0x0408, 0x041A, 0x0428)


def split(block: bytes) -> tuple[bytes | None, Resources]:
    """The IPTC record, and the other resources that stay true of new pixels."""
    iptc, kept, at = None, [], 0
    while block.startswith(b"8BIM", at) and at + 12 <= len(block):
        code, name_length = struct.unpack_from(">HB", block, at + 4)
        start = at + 12 + name_length // 2 * 2
        size = int.from_bytes(block[start - 4 : start])
        if start + size > len(block):
            break
        if code == _IPTC:
            iptc = block[start : start + size]
        elif code not in _STALE:
            kept.append((code, block[at : start + size] + bytes(size % 2)))
        at = start + size + size % 2
    return iptc, tuple(kept)


def joined(iptc: bytes | None, resources: Resources) -> bytes:
    record = struct.pack(">4sHHI", b"8BIM", _IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2) if iptc else b""
    return record + b"".join(resource for _, resource in resources)
