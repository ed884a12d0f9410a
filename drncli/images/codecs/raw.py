"""Camera raw, developed by the optional rawpy to 16-bit sRGB with the camera's white balance."""

import io
from contextlib import suppress
from pathlib import Path

from PIL.JpegImagePlugin import JpegImageFile

from drncli.errors import MissingExtraError
from drncli.images import exif, icc
from drncli.images.codecs.tiff_exif import read_exif
from drncli.images.formats import Format
from drncli.images.photo import Metadata, Photo, check_size

try:
    import rawpy
except ImportError as error:
    raise MissingExtraError("camera raw", "raw") from error


def read(path: Path) -> Photo:
    with path.open("rb") as file, rawpy.RawPy() as raw:
        raw.open_buffer(file)
        check_size(raw.sizes.width, raw.sizes.height)
        raw.unpack()
        pixels = raw.postprocess(use_camera_wb=True, output_bps=16, gamma=(2.4, 12.92), auto_bright_thr=1e-4)
        block = _exif(path, raw)
    metadata = Metadata(
        exif=block and exif.refreshed(block, pixels.shape[1], pixels.shape[0]),  # LibRaw turned it upright.
        icc=icc.make("sRGB", icc.SRGB_PRIMARIES if pixels.shape[2] == 3 else None, None),
    )
    return Photo(pixels, Format.RAW, None, metadata)


def _exif(path: Path, raw: rawpy.RawPy) -> bytes | None:
    """From the file where it has TIFF's structure, else from its preview."""
    block = None
    with path.open("rb") as file:
        if exif.bare(file.read(16)):
            block = read_exif(path)
    with suppress(rawpy.LibRawError):
        if block is None and (preview := raw.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
            block = exif.bare(JpegImageFile(io.BytesIO(bytes(preview.data))).info.get("exif"))
    return block
