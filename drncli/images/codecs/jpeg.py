"""JPEG, MPO and Ultra HDR. The result is always one plain JPEG."""

import hashlib
import io
import re
import struct
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from drncli.images import xmp
from drncli.images.codecs import pillow
from drncli.images.formats import Format
from drncli.images.photo import Photo, Storage, Unusable, check_single, check_size

# Dehazing stretches contrast, so even a coarse input is written finely enough not to add blocks.
_LEAST_QUALITY = 90
_EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"
_IPTC = 0x0404
_LOST_DATA = re.compile("premature end|bad (huffman|arithmetic)|instead of RST", re.IGNORECASE)
_SEGMENT = 65400
_MARKER, _START_OF_SCAN = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]"), 0xDA


def read(path: Path) -> Photo:
    with path.open("rb") as file:
        header = JpegImageFile(file)
        check_size(*header.size)
        scan = file.tell()
        file.seek(0)
        data = file.read()
    if (end := data.find(b"\xff\xd9", scan)) < 0:
        raise Unusable("truncated JPEG: the data ends before the image does")
    notes = _notes(header, data, end)
    pixels = _decoded(data, header.mode)
    comments = [content for marker, content in header.applist if marker == "COM"]
    parts = [content[len(_EXTENSION) + 36 :] for _, content in header.applist if content.startswith(_EXTENSION)]
    metadata = replace(
        pillow.metadata_of(header.info),
        extended_xmp=b"".join(part[4:] for part in sorted(parts)) or None,
        iptc=header.info.get("photoshop", {}).get(_IPTC),
        comment=b"\n".join(comments) or None,
    )
    coarseness = sum(header.quantization[min(header.quantization)])
    storage = Storage(
        quality=next((q for q in range(_LEAST_QUALITY, 100) if _coarseness(q) <= coarseness), 100),
        subsampling=max(0, get_sampling(header)),
        progressive="progressive" in header.info,
    )
    # Only YCbCr or grey means the same under the JFIF header that `write` gives it.
    plain = header.mode != "CMYK" and header.info.get("adobe_transform") != 0 and header.layer[0][0] == 1
    coded = b"".join(_parts(data[: end + 2])[1]) if plain else None
    return Photo(pixels, Format.JPEG, None, metadata, storage, notes, coded)


def _decoded(data: bytes, mode: str) -> np.ndarray:
    """Most decoders fill what is missing with grey and say nothing. This one is strict, and spares two copies."""
    try:
        pixels = simplejpeg.decode_jpeg(data, {"L": "GRAY"}.get(mode, mode), strict=True)
        if mode != "CMYK":
            return pixels
    except ValueError as error:
        if _LOST_DATA.search(str(error)):
            raise Unusable(f"damaged or truncated JPEG: {error}") from error
    return np.atleast_3d(np.asarray(JpegImageFile(io.BytesIO(data))))  # harmless oddities, and inverted inks


def _parts(data: bytes) -> tuple[list[bytes], list[bytes]]:
    """A JPEG's segments of metadata, and those that code its pixels."""
    metadata: list[bytes] = []
    coding: list[bytes] = []
    at = 2
    while (found := _MARKER.search(data, at)) and data[found.start() + 1] != _START_OF_SCAN:
        start = found.start()
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        (metadata if data[start + 1] >= 0xE0 else coding).append(data[start:at])
    return metadata, [*coding, data[at:]]


def _notes(header: JpegImageFile, data: bytes, end: int) -> tuple[str, ...]:
    """Refuse a stereo or panorama MPO, and name other extras unless they are previews or a gain map."""
    entries = (header._getmp() or {}).get(0xB002, [])
    kinds = [entry["Attribute"]["MPType"] for entry in entries[1:]]
    if any(kind.startswith("Multi-Frame") for kind in kinds):
        check_single(len(entries), "frames")
    others = sum(not kind.startswith("Large Thumbnail") for kind in kinds)
    others -= any(mark in data for mark in (b"hdr-gain-map", b"HDRGainMap", b"iso:ts:21496")) if others else 0
    notes = [f"only the main one of its {len(entries)} frames is in the result"] if others else []
    if data.find(b"ftyp", end) >= 0 and any(mark in data for mark in (b"MotionPhoto", b"MicroVideo")):
        notes.append("the video frames of this motion photo are not in the result")
    return tuple(notes)


@cache
def _coarseness(quality: int) -> int:
    """The sum of libjpeg's luminance table at this quality."""
    buffer = io.BytesIO()
    Image.new("L", (8, 8)).save(buffer, "JPEG", quality=quality)
    buffer.seek(0)
    return sum(JpegImageFile(buffer).quantization[0])


def write(photo: Photo, path: Path) -> None:
    photo = photo.in_8_bits()
    if photo.alpha is not None and photo.alpha.min() < 255:
        raise Unusable("it has transparency, which JPEG cannot hold: pick PNG, TIFF, WebP or AVIF")
    metadata, storage, extra = photo.metadata, photo.storage, b""
    if metadata.iptc:
        resource = struct.pack(">4sHHI", b"8BIM", _IPTC, 0, len(metadata.iptc)) + metadata.iptc
        extra += _segment(0xED, b"Photoshop 3.0\0" + resource + bytes(len(resource) % 2))
    if metadata.xmp and len(metadata.xmp) > _SEGMENT and not metadata.extended_xmp:
        metadata = replace(metadata, xmp=xmp.EMPTY, extended_xmp=metadata.xmp)
    if metadata.xmp and (extension := metadata.extended_xmp):
        digest = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()
        metadata = replace(metadata, xmp=xmp.pointing_to_extension(metadata.xmp, digest))
        for start in range(0, len(extension), _SEGMENT):
            place = struct.pack(">II", len(extension), start)
            extra += _segment(0xE1, _EXTENSION + digest + place + extension[start : start + _SEGMENT])
    pixels = photo.pixels[:1, :1] if photo.coded else photo.pixels  # Then Pillow writes only the metadata.
    pillow.to_pillow(Photo(pixels, Format.JPEG)).save(
        path,
        "JPEG",
        quality=storage.quality,
        subsampling=storage.subsampling,
        progressive=storage.progressive,
        comment=metadata.comment,
        extra=extra,
        **pillow.save_options(metadata),
    )
    if photo.coded:
        path.write_bytes(b"".join([b"\xff\xd8", *_parts(path.read_bytes())[0], photo.coded]))


def _segment(marker: int, content: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content
