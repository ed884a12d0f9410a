"""Images as bare arrays, for data sets and reports. Values are taken as stored, whatever the profile."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from drncli.errors import DrnError
from drncli.files.finding import RAW_SUFFIXES
from drncli.images import exif
from drncli.images.formats import Format
from drncli.images.orientation import orientation
from drncli.images.photo import Photo, to_8_bits
from drncli.images.reading import read_photo
from drncli.images.writing import write_photo


def read_rgb(path: Path) -> np.ndarray:
    """Upright H×W×3 uint8."""
    pixels = to_8_bits(read_photo(path).pixels)
    if pixels.shape[2] == 4:
        raise DrnError(f"{path}: it is CMYK, and a data set's images must be RGB or grey")
    return pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels


def read_plane(path: Path) -> np.ndarray:
    """A grey image such as a depth map: H×W, uint8 or uint16."""
    pixels = read_photo(path).pixels
    if (pixels != pixels[..., :1]).any():
        raise DrnError(f"{path}: it is in colour, and a depth or transmission map must be grey")
    return pixels[..., 0]


def size_of(path: Path) -> tuple[int, int]:
    """Upright width and height, from the header alone where that settles it."""
    try:
        with Image.open(path, formats=("JPEG", "PNG", "BMP")) as image:
            turn = orientation(exif.bare(image.info.get("exif")), image.info.get("xmp"))
            return image.size[::-1] if 5 <= turn <= 8 else image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        pass  # The full reader knows more formats, and names the cause.
    height, width = read_photo(path).pixels.shape[:2]
    return width, height


def stated_pixels(path: Path) -> int | None:
    """Width times height where the header tells it cheaply."""
    try:
        with Image.open(path, formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF")) as image:
            return None if path.suffix.lower() in RAW_SUFFIXES else image.width * image.height
    except Exception:  # Whatever is wrong, reading the file will name it.
        return None


def write_array(pixels: np.ndarray, target: Path) -> None:
    """Grey or RGB, in the format that the suffix names, else as PNG."""
    write_photo(Photo(np.atleast_3d(pixels), Format.named(target.suffix) or Format.PNG), target)


def jpeg_bytes(rgb: np.ndarray, quality: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def through_jpeg(rgb: np.ndarray, quality: int) -> np.ndarray:
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cv2.cvtColor(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)
