"""What a JPEG holds beside its pixels: what is carried to a result, and what is named as left behind."""

import hashlib
import re
import struct
from dataclasses import replace

from PIL.JpegImagePlugin import JpegImageFile

from drncli.images import photoshop, xmp
from drncli.images.codecs import pillow
from drncli.images.photo import C2PA, CLIP, GAIN_MAP, Metadata, check_single, lacks

_EXIF, _PHOTOSHOP = b"Exif\0\0", b"Photoshop 3.0\0"
_XMP, _EXTENSION = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_MOST_CONTENT, _MOST_XMP = 65533, 65400
_GAIN_MAP_MARKS = (b"hdr-gain-map", b"HDRGainMap", b"iso:ts:21496")
# Segments that are written afresh, or that describe only the old coding, thumbnails or gain map.
_SPENT = (
    *(_EXIF, _XMP, _EXTENSION, _PHOTOSHOP, b"ICC_PROFILE\0", b"JFIF", b"JFXX", b"AVI1", b"Adobe", b"MPF\0"),
    *(b"AROT", b"urn:iso:std:iso:ts:21496"),
)
# Segments of text and settings, which hold no picture and no offset into the file.
_DESCRIPTIVE = (b"Ducky", b"GoPro\0", b"Meta\0\0", b"META\0\0", b"RMETA\0", b"UNICODE\0", b"Media Jukebox\0", b"NITF\0")
_THERMAL = (b"FLIR\0", b"PARROT\0")
_BARE_THERMAL = (b"\xaa\x55\x12\x06", b"\xaa\x55\x38\x00")  # DJI's parameters, beside readings with no header


def read(header: JpegImageFile) -> tuple[Metadata, tuple[str, ...]]:
    """The metadata, and notes on the segments that cannot be carried."""
    segments = [(0xE0 + int(name[3:]), content) for name, content in header.applist if name != "COM"]

    def after(prefix: bytes) -> list[bytes]:
        return [content.removeprefix(prefix) for _, content in segments if content.startswith(prefix)]

    others = [(marker, content) for marker, content in segments if not content.startswith(_SPENT)]
    bare = any(
        content.startswith(_BARE_THERMAL) or content[4:10] == b"IJPEG\0" or (marker == 0xE3 and _is_dji(header))
        for marker, content in others
    )
    if bare:  # Readings can begin with any bytes.
        others = [each for each in segments if each in others or 0xE3 <= each[0] <= 0xE9]
    thermal, descriptive, lost = [], [], []
    for marker, content in others:
        if content.startswith(_THERMAL) or (bare and 0xE2 <= marker <= 0xE9):
            thermal.append(_segment(marker, content))
        elif content.startswith(_DESCRIPTIVE):
            descriptive.append(_segment(marker, content))
        elif marker == 0xEB and any(b"c2pa" in each[:64] for each in after(b"JP")):
            lost.append(C2PA)
        elif content.strip(b"\0"):
            lost.append(f"maker's own data in APP{marker - 0xE0}")
    iptc, resources = photoshop.split(b"".join(after(_PHOTOSHOP)))
    metadata = replace(
        pillow.metadata_of(header.info),
        extended_xmp=b"".join(part[4:] for part in sorted(part[36:] for part in after(_EXTENSION))) or None,
        iptc=iptc,
        photoshop=resources,
        comment=b"\n".join(content for name, content in header.applist if name == "COM") or None,
        thermal=b"".join(thermal) or None,
        jpeg_segments=b"".join(descriptive) or None,
    )
    return metadata, lacks(*lost)


def _is_dji(header: JpegImageFile) -> bool:
    return b"DJI\0" in header.info.get("exif", b"")[:1024]


def trailer_notes(header: JpegImageFile, data: bytes, end: int) -> tuple[str, ...]:
    """Refuse a stereo or panorama MPO, and name whatever else follows the image at `end`, unless it is a preview."""
    entries = (header._getmp() or {}).get(0xB002, [])
    kinds = [entry["Attribute"]["MPType"] for entry in entries[1:]]
    if any(kind.startswith("Multi-Frame") for kind in kinds):
        check_single(len(entries), "frames")
    others = sum(not kind.startswith("Large Thumbnail") for kind in kinds)
    lost = [GAIN_MAP] if others and any(mark in data for mark in _GAIN_MAP_MARKS) else []
    notes = (f"only the main one of its {len(entries)} frames is in the result",) if others > len(lost) else ()
    trailer = data[end:].strip(b"\0\xff\r\n")
    if re.search(rb"\0\0\0.ftyp", data[end:], re.DOTALL):
        lost.append(CLIP)
    elif trailer.endswith(b"SEFT") or (trailer and not kinds and not trailer.startswith(b"\xd8\xff")):
        lost.append("maker's own data after the image")
    return notes + lacks(*lost)


def segments(metadata: Metadata) -> bytes:
    """Everything but the profile and the resolution."""
    packet, extension, extended = metadata.xmp, metadata.extended_xmp, b""
    if packet and len(packet) > _MOST_XMP and not extension:
        packet, extension = xmp.EMPTY, packet
    if packet and extension:
        digest = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()
        packet = xmp.pointing_to_extension(packet, digest)
        for start in range(0, len(extension), _MOST_XMP):
            place = struct.pack(">II", len(extension), start)
            extended += _segment(0xE1, _EXTENSION + digest + place + extension[start : start + _MOST_XMP])
    parts = (
        _spread(0xE1, _EXIF, metadata.exif),
        packet and _segment(0xE1, _XMP + packet),
        extended,
        metadata.thermal,
        metadata.jpeg_segments,
        _spread(0xED, _PHOTOSHOP, photoshop.joined(metadata.iptc, metadata.photoshop)),
        _spread(0xFE, b"", metadata.comment),
    )
    return b"".join(part for part in parts if part)


def _spread(marker: int, prefix: bytes, content: bytes | None) -> bytes:
    """`content` in as many segments as it needs."""
    content, room = content or b"", _MOST_CONTENT - len(prefix)
    return b"".join(_segment(marker, prefix + content[at : at + room]) for at in range(0, len(content), room))


def _segment(marker: int, content: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content
