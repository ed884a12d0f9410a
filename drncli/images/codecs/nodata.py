"""GDAL's no-data value, which marks the pixels of a TIFF that lie outside the survey."""

import re
from contextlib import suppress

import numpy as np

GDAL_METADATA, GDAL_NODATA = 42112, 42113
_PER_BAND = re.compile(r'<Item name="NODATA_VALUES">([^<]*)')


def declared(gdal_nodata: str, gdal_metadata: str, channels: int, bits: int) -> tuple[int, ...] | None:
    """A value for each channel, or None unless the tags give values that a sample can have."""
    per_band = _PER_BAND.search(gdal_metadata)
    with suppress(ValueError):
        values = [float(word) for word in (per_band[1].split()[:channels] if per_band else [gdal_nodata] * channels)]
        if len(values) == channels and all(value.is_integer() and 0 <= value < 2**bits for value in values):
            return tuple(map(int, values))
    return None


def has_data(pixels: np.ndarray, nodata: tuple[int, ...]) -> np.ndarray:
    return (pixels != np.array(nodata, pixels.dtype)).any(2)


def marked(pixels: np.ndarray, mask: np.ndarray | None, nodata: tuple[int, ...]) -> np.ndarray:
    """`pixels` with the no-data value where `mask` is False, and nowhere else.

    Viewers test each band alone, so a single sample that lands on the value is moved by one level too.
    """
    value = np.array(nodata, pixels.dtype)
    neighbour = np.array([level - 1 if level else 1 for level in nodata], pixels.dtype)
    pixels = np.where(pixels == value, neighbour, pixels)
    if mask is not None:
        pixels[~mask] = value
    return pixels
