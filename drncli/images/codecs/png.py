"""PNG. libpng does the pixels, since Pillow would reduce 16-bit colour; the chunks are handled here."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import imagecodecs

from drncli.images import exif, icc, photoshop
from drncli.images.photo import (
    Metadata,
    Photo,
    Storage,
    Unusable,
    check_single,
    check_size,
    chunk_name,
    lacks,
    split_alpha,
)

_HEADER_END = 33  # the signature and IHDR
_COLOUR_CHUNKS = (b"cICP", b"sRGB", b"gAMA", b"cHRM")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
# Chunks that are written afresh, or that describe only the old coding.
_SPENT_CHUNKS = (
    *(*_COLOUR_CHUNKS, *_TEXT_CHUNKS, b"IHDR", b"PLTE", b"tRNS", b"iCCP", b"pHYs", b"eXIf"),
    *(b"bKGD", b"hIST", b"sPLT", b"sBIT", b"tIME", b"iDOT", b"acTL", b"fcTL"),
)
_XMP = b"XML:com.adobe.xmp\0"
# ImageMagick keeps these blocks as hexadecimal text.
_RAW_PROFILE = b"Raw profile type "
_MOST_INFLATED = 64 * 2**20
_INCH = 0.0254


def read(path: Path) -> Photo:
    with path.open("rb") as file:
        data = file.read(_HEADER_END)
        check_size(*struct.unpack_from(">II", data, 16))
        data += file.read()
    chunks = list(_chunks(data))
    first = dict(reversed(chunks))
    check_single(int.from_bytes(first.get(b"acTL", b"")[:4]), "frames")
    pixels, alpha = split_alpha(imagecodecs.png_decode(data))
    blocks, kept, lost = {}, [], []
    for kind, content in chunks:
        if kind in _TEXT_CHUNKS and content.startswith(_XMP):
            blocks[b"xmp"] = _text(kind, content)
        elif kind in _TEXT_CHUNKS and content.startswith(_RAW_PROFILE):
            name = content.partition(b"\0")[0].removeprefix(_RAW_PROFILE).lower()
            blocks[name] = bytes.fromhex(_text(kind, content).split(maxsplit=2)[2].decode())
            if name not in (b"exif", b"app1", b"xmp", b"8bim"):
                kept.append((kind, content))
        elif kind in _TEXT_CHUNKS and not content.startswith((b"exif:Orientation\0", b"exif:thumbnail:")):
            kept.append((kind, content))
        elif kind not in _SPENT_CHUNKS:
            if kind[3:].islower():  # PNG's mark for a chunk that does not depend on the pixels
                kept.append((kind, content))
            else:
                lost.append(chunk_name(kind))
    iptc, resources = photoshop.split(blocks.get(b"8bim", b""))
    outranked = (b"iCCP",) if b"cICP" in first else ()  # It stays, for viewers that do not know cICP.
    across, down, metric = struct.unpack(">IIB", first.get(b"pHYs", bytes(9)))
    metadata = Metadata(
        exif=exif.bare(first.get(b"eXIf") or blocks.get(b"exif") or blocks.get(b"app1")),
        xmp=blocks.get(b"xmp"),
        iptc=iptc,
        photoshop=resources,
        png_chunks=tuple(kept),
        dpi=(across * _INCH, down * _INCH) if metric and across and down else None,
        icc=_inflated(first[b"iCCP"].partition(b"\0")[2][1:]) if b"iCCP" in first and not outranked else None,
        implied_icc=_implied_profile(first, grey=pixels.shape[2] == 1),
    )
    storage = Storage(png_colour=tuple((kind, first[kind]) for kind in _COLOUR_CHUNKS + outranked if kind in first))
    return Photo(pixels, "png", alpha, metadata, storage, lacks(*lost))


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Every chunk but the pixels."""
    at = 8
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND":
            return
        if kind != b"IDAT":
            yield kind, data[at + 8 : at + 8 + size]
        at += size + 12
    raise Unusable("truncated PNG: the data ends before the image does")


def _inflated(content: bytes) -> bytes:
    return zlib.decompressobj().decompress(content, _MOST_INFLATED)


def _text(kind: bytes, content: bytes) -> bytes:
    body = content.partition(b"\0")[2]
    if kind == b"iTXt":
        text = body[2:].split(b"\0", 2)[2]
        return _inflated(text) if body[0] else text
    return _inflated(body[1:]) if kind == b"zTXt" else body


def _implied_profile(chunks: dict[bytes, bytes], grey: bool) -> bytes | None:
    if b"cICP" in chunks:
        return icc.from_cicp(chunks[b"cICP"][0], chunks[b"cICP"][1], grey)
    if b"sRGB" in chunks:
        return None
    stored = int.from_bytes(chunks.get(b"gAMA", b""))
    # Writers put 1/2.2 on sRGB files, and viewers show them as sRGB.
    gamma = 1e5 / stored if 1e4 < stored < 1e6 and abs(stored - 45455) > 500 else None
    points = [value / 1e5 for value in struct.unpack(">8I", chunks.get(b"cHRM", bytes(32)))]
    primaries = (*points[2:], *points[:2]) if all(points[1::2]) else icc.SRGB_PRIMARIES
    if gamma is None and primaries == icc.SRGB_PRIMARIES:
        return None
    return icc.make("From PNG gAMA and cHRM", None if grey else primaries, gamma)


def write(photo: Photo, path: Path) -> None:
    metadata, chunks = photo.metadata, list(photo.storage.png_colour)
    if metadata.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)))
    if metadata.dpi:
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(dpi / _INCH) for dpi in metadata.dpi), 1)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif))
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP + bytes(4) + metadata.xmp))
    if resources := photoshop.joined(metadata.iptc, metadata.photoshop):
        text = f"\n8bim\n{len(resources):8}\n{resources.hex(chr(10), -36)}\n"
        chunks.append((b"zTXt", _RAW_PROFILE + b"8bim\0\0" + zlib.compress(text.encode())))
    encoded = memoryview(
        imagecodecs.png_encode(
            photo.interleaved(),
            level=1,
            filter=imagecodecs.PNG.FILTER.PAETH,
            strategy=imagecodecs.PNG.STRATEGY.RLE,
        )
    )
    with path.open("wb") as file:
        file.write(encoded[:_HEADER_END])
        for kind, content in (*chunks, *metadata.png_chunks):
            file.write(len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4))
        file.write(encoded[_HEADER_END:])
