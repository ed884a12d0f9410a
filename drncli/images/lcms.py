"""Conversions that `icc` cannot express: CMYK, and profiles made of look-up tables."""

import imagecodecs
import numpy as np

from drncli.images import icc
from drncli.images.photo import Unusable

_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}


def to_srgb(values: np.ndarray, profile: bytes | None) -> np.ndarray:
    """H×W×C floats from 0 to 1, as sRGB. No profile means plain CMYK."""
    if profile is None:
        return (1 - values[..., :3]) * (1 - values[..., 3:])
    return _transform(values, profile, imagecodecs.cms_profile("srgb"))


def changed_to(srgb: np.ndarray, values: np.ndarray, profile: bytes | None) -> np.ndarray:
    """`values`, moved to look like `srgb`. A colour that has not changed keeps its inks and its gamut."""
    if profile is None:
        black = np.minimum(values[..., 3:], 1 - srgb.max(2, keepdims=True))
        inks = np.where(black < 1, 1 - srgb / np.maximum(1 - black, 1e-6), values[..., :3])
        return np.dstack([inks, black]).clip(0, 1)
    both = np.vstack([srgb, to_srgb(values, profile)])
    after, before = np.vsplit(_transform(both, imagecodecs.cms_profile("srgb"), profile), 2)
    return (values + after - before).clip(0, 1)


def _transform(values: np.ndarray, source: bytes, target: bytes) -> np.ndarray:
    codes = (values.clip(0, 1) * 65535 + 0.5).astype(np.uint16)
    spaces = [_SPACES[icc.channels_of(profile) or 3] for profile in (source, target)]
    try:
        result = imagecodecs.cms_transform(
            codes[..., 0] if codes.shape[2] == 1 else codes,
            source,
            target,
            colorspace=spaces[0],
            outcolorspace=spaces[1],
            planar=False,
            outplanar=False,
        )
    except imagecodecs.CmsError as error:
        raise Unusable("its ICC profile cannot be converted to sRGB and back") from error
    return np.atleast_3d(result) * np.float32(1 / 65535)
