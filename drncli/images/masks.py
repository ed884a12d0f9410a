"""The user's mask: reading it, and checking it against a picture."""

import os

import numpy as np

from drncli.errors import UsageError
from drncli.images.arrays import resized
from drncli.images.in_memory import is_tensor, photos_of, tensor_values
from drncli.images.photo import Photo, Unusable, to_8_bits

_TINT = 2  # levels by which lossy formats may part the channels of a grey


def read_mask(given: object) -> np.ndarray:
    """Read a grey image as upright h×w uint8. What is transparent counts as black."""
    name = f"the mask {given}" if isinstance(given, str | os.PathLike) else "the mask"
    if is_tensor(given):
        given = tensor_values(given).squeeze()
    if isinstance(given, np.ndarray) and given.dtype == bool:
        given = given * np.uint8(255)
    try:
        [photo] = photos_of(given)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from error
    pixels = _in_bytes(photo.pixels)
    if photo.alpha is not None:
        pixels = ((pixels * _in_bytes(photo.alpha)[..., None].astype(np.uint16) + 127) // 255).astype(np.uint8)
    if pixels.shape[2] == 4 or np.ptp(pixels, axis=2).max() > _TINT:
        raise UsageError(f"{name} is in colour, and must be grey: white gets the full correction, and black none")
    return pixels[..., pixels.shape[2] // 2].copy()


def blocking_note(mask: np.ndarray | None) -> str | None:
    """Return a note on a mask that lets no visible correction through, as one of class labels does."""
    if mask is None or (lightest := mask.max()) > 1:
        return None
    fault = "holds only 0 and 1, so next to nothing" if lightest else "is all black, so nothing"
    return f"the mask {fault} was corrected. The full correction needs white: 255, or 65535 in 16 bits"


def fits(mask: np.ndarray, height: float, width: float) -> bool:
    """Tell whether `mask` has these proportions, to within 1% or one of its own pixels."""
    rows, columns = mask.shape
    return abs(rows * width - columns * height) <= max(width, height, 0.01 * rows * width)


def mask_for(photo: Photo, mask: np.ndarray | None) -> np.ndarray | None:
    """Return the user's mask at the photo's size, black too where the photo has no picture."""
    valid, (height, width) = photo.valid(), photo.pixels.shape[:2]
    if mask is None:
        return None if valid is None else valid * np.uint8(255)
    if not fits(mask, height, width):
        raise Unusable(
            f"it is {width}×{height} when upright, and the mask, at {mask.shape[1]}×{len(mask)}, has other proportions"
        )
    mask = resized(mask, height, width)
    return mask if valid is None else mask * valid


def _in_bytes(values: np.ndarray) -> np.ndarray:
    return (values * 255 + 0.5).astype(np.uint8) if values.dtype.kind == "f" else to_8_bits(values)
