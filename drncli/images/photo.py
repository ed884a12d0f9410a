"""A decoded image with everything that its file said about it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from drncli.errors import DrnError, cause
from drncli.images import panorama
from drncli.images.photoshop import Resources

MAX_PIXELS, MAX_SIDE = 300_000_000, 65_535
C2PA = "Content Credentials (C2PA), which sign the old pixels"
CLIP, GAIN_MAP, THERMAL = "motion clip", "HDR gain map", "thermal data"


class Unusable(DrnError):
    """Why an image cannot be read or written. The caller adds the file's name."""


@dataclass(frozen=True)
class Metadata:
    exif: bytes | None = None  # a TIFF structure, without JPEG's "Exif\0\0"
    xmp: bytes | None = None
    extended_xmp: bytes | None = None  # what did not fit a JPEG's one XMP segment
    iptc: bytes | None = None
    comment: bytes | None = None
    photoshop: Resources = ()
    thermal: bytes | None = None  # a thermal camera's readings, as whole JPEG segments
    jpeg_segments: bytes | None = None  # other makers' segments, whole
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()  # text, and others that are marked safe to copy
    geotiff: tuple[tuple[int, int, int, Any], ...] = ()  # tags as code, type, count and value
    dpi: tuple[float, float] | None = None
    icc: bytes | None = None
    implied_icc: bytes | None = None  # a profile for colours that the file declared in another way
    white: float = 1  # the value of a white surface. HLG keeps the rest for highlights.

    @property
    def profile(self) -> bytes | None:
        return self.icc or self.implied_icc

    def stripped(self) -> "Metadata":
        """Only what decides how the image looks and prints."""
        return Metadata(dpi=self.dpi, icc=self.profile)


@dataclass(frozen=True)
class Storage:
    """How the pixels were stored, for a result in the same format. The defaults suit a new file."""

    quality: int = 95
    lossless: bool = False
    subsampling: int = 0  # 0, 1 and 2 are 4:4:4, 4:2:2 and 4:2:0
    progressive: bool = False
    bits: int | None = None  # the stored depth, where 16-bit pixels were widened from it
    compression: int = 8  # a TIFF code; this is deflate
    planar: bool = False
    bands: bool = False  # whether a TIFF calls its red, green and blue a grey band and two extras
    extra_sample: int = 2  # what a TIFF calls the alpha: 0 a saved selection, 1 premultiplied, 2 straight
    nodata: tuple[int, ...] | None = None  # what a TIFF stores in each channel where the mask is False
    mask_page: bool = False  # whether a TIFF stores the mask as an image
    png_colour: tuple[tuple[bytes, bytes], ...] = ()


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # H×W×C uint8 or uint16: grey, RGB or CMYK for a C of 1, 3 or 4
    format: str  # a value of `formats.Format`
    alpha: np.ndarray | None = None  # H×W, never multiplied into the pixels
    metadata: Metadata = field(default_factory=Metadata)
    storage: Storage = field(default_factory=Storage)
    notes: tuple[str, ...] = ()  # what the file holds that a result will not
    coded: bytes | None = None  # these very pixels as JPEG data, so that they need not be compressed twice
    mask: np.ndarray | None = None  # H×W bool, False where a TIFF's mask or no-data value says there is no picture
    # The file that holds just this photo. `replace` does not pass it on, so no changed photo can claim one.
    source: Path | None = field(default=None, init=False)

    def valid(self) -> np.ndarray | None:
        """H×W bool, False where a pixel is fully transparent, no-data or masked. None if there is no such pixel."""
        valid = self.mask
        if self.alpha is not None and self.storage.extra_sample:
            valid = self.alpha > 0 if valid is None else valid & (self.alpha > 0)
        return None if valid is None or valid.all() else valid

    @property
    def wraps(self) -> bool:
        """Whether this is a 360° panorama, whose left and right edges meet."""
        return panorama.wraps(self.metadata.xmp, self.pixels.shape[1], self.pixels.shape[0])

    def with_pixels(self, pixels: np.ndarray) -> "Photo":
        same = pixels is self.pixels or (
            (pixels.shape, pixels.dtype) == (self.pixels.shape, self.pixels.dtype)
            and all(map(np.array_equal, pixels, self.pixels))
        )
        return self if same else replace(self, pixels=pixels, coded=None)

    def stored_in(self, source: Path) -> "Photo":
        photo = replace(self)
        object.__setattr__(photo, "source", source)
        return photo

    def interleaved(self) -> np.ndarray:
        """Colour and alpha in one array, H×W for plain grey."""
        pixels = self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])
        return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

    def in_8_bits(self) -> "Photo":
        return replace(self, pixels=to_8_bits(self.pixels), alpha=None if self.alpha is None else to_8_bits(self.alpha))


def failure(source: Path, error: Exception) -> str:
    """Return the message for a file that failed, which names the file and the cause."""
    if isinstance(error, Unusable | OSError):
        return f"{source}: {error}"
    if isinstance(error, DrnError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{source}: there is not enough memory for it"
    return f"{source}: {type(error).__name__}: {cause(error)}"


def lacks(*things: str) -> tuple[str, ...]:
    """A note for each thing that a file holds and its result does not."""
    return tuple(f"the result lacks its {thing}" for thing in dict.fromkeys(things))


def chunk_name(kind: bytes) -> str:
    """A PNG or WebP chunk, for a note."""
    return C2PA if kind in (b"caBX", b"C2PA") else f"chunk {kind.decode('latin-1')!a}"


def split_alpha(array: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Colour and alpha from grey, grey and alpha, RGB or RGBA."""
    array = np.atleast_3d(array)
    return (array[..., :-1], array[..., -1]) if array.shape[2] in (2, 4) else (array, None)


def to_8_bits(array: np.ndarray) -> np.ndarray:
    return array if array.dtype == np.uint8 else ((array.astype(np.uint32) + 128) // 257).astype(np.uint8)


def rescaled(array: np.ndarray, bits: int, to_bits: int) -> np.ndarray:
    """uint16 values of one depth at another, white staying white."""
    return (array * np.float32((2**to_bits - 1) / (2**bits - 1)) + 0.5).astype(np.uint16)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unusable(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    if max(width, height) > MAX_SIDE:
        raise Unusable(f"{width}×{height} is past the limit of {MAX_SIDE} pixels a side")


def check_single(count: int, what: str) -> None:
    if count > 1:
        raise Unusable(f"it has {count} {what}, and a result would keep only the first: save each as its own file")
