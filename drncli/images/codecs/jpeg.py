"""JPEG, MPO and Ultra HDR. The result is always one plain JPEG."""

import io
import re
from functools import cache
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from drncli.images.codecs import jpeg_metadata, pillow
from drncli.images.photo import Metadata, Photo, Storage, Unusable, check_size

# Dehazing stretches contrast, so even a coarse input is written finely enough not to add blocks.
_LEAST_QUALITY = 90
_LOST_DATA = re.compile("premature end|bad (huffman|arithmetic)|instead of RST", re.IGNORECASE)
_END = b"\xff\xd9"
_MARKER, _START_OF_SCAN = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]"), 0xDA


def read(path: Path) -> Photo:
    with path.open("rb") as file:
        header = JpegImageFile(file)
        check_size(*header.size)
        scan = file.tell()
        file.seek(0)
        data = file.read()
    if data.find(_END, scan) < 0:
        data = _ended(data, header)
    end = data.index(_END, scan) + 2
    metadata, notes = jpeg_metadata.read(header)
    notes += jpeg_metadata.trailer_notes(header, data, end)
    pixels = _decoded(data, header.mode)
    coarseness = sum(header.quantization[min(header.quantization)])
    storage = Storage(
        quality=next((q for q in range(_LEAST_QUALITY, 100) if _coarseness(q) <= coarseness), 100),
        subsampling=max(0, get_sampling(header)),
        progressive="progressive" in header.info,
    )
    # Only YCbCr or grey means the same under the JFIF header that `write` gives it.
    plain = header.mode != "CMYK" and header.info.get("adobe_transform") != 0 and header.layer[0][0] == 1
    coded = b"".join(_parts(data[:end])[1]) if plain else None
    return Photo(pixels, "jpeg", None, metadata, storage, notes, coded)


def _ended(data: bytes, header: JpegImageFile) -> bytes:
    """`data` with the end marker that some cameras omit, if every pixel is there."""
    data = data[: len(data.rstrip(b"\0")) + 2] + _END  # The zeros of an unfinished download would decode as pixels.
    whole = _scans_are_complete(_parts(data)[1], header.layers)
    try:
        simplejpeg.decode_jpeg(data, "CMYK" if header.mode == "CMYK" else "GRAY", strict=True)
    except ValueError as error:
        whole &= "extraneous bytes before marker 0xd9" in str(error)
    if not whole:
        raise Unusable("truncated JPEG: the data ends before the image does")
    return data


def _scans_are_complete(coding: list[bytes], components: int) -> bool:
    """Whether they reach the last bit of every coefficient. A decoder does not miss a whole scan."""
    if not any(segment[1] in (0xC0, 0xC1, 0xC2) for segment in coding[:-1]):
        return False  # Nor does it notice where arithmetic coding is cut.
    done: set[tuple[int, int]] = set()
    for scan in re.finditer(rb"\xff\xda\0.(?:\x01(.{5})|\x02(.{7})|\x03(.{9})|\x04(.{11}))", coding[-1], re.DOTALL):
        *selectors, first, last, approximation = scan[scan.lastindex or 0]
        if not approximation & 0x0F:
            done.update((component, index) for component in selectors[::2] for index in range(first, last + 1))
    return len(done) == 64 * components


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
    metadata, storage, buffer = photo.metadata, photo.storage, io.BytesIO()
    pixels = photo.pixels[:1, :1] if photo.coded else photo.pixels  # Then only Pillow's headers are used.
    pillow.to_pillow(Photo(pixels, "jpeg")).save(
        buffer,
        "JPEG",
        quality=storage.quality,
        subsampling=storage.subsampling,
        progressive=storage.progressive,
        **pillow.save_options(Metadata(dpi=metadata.dpi, icc=metadata.icc)),
    )
    (first, *others), coding = _parts(buffer.getvalue())  # JFIF's or Adobe's header, and then the profile
    with path.open("wb") as file:
        file.writelines([b"\xff\xd8", first, jpeg_metadata.segments(metadata), *others])
        file.writelines([photo.coded] if photo.coded else coding)
