"""Between a photo's stored values and the sRGB that models work in.

Colours outside sRGB travel through the model as values below 0 or above 1, and the result is limited
only in the photo's own gamut.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from drncli.images import icc
from drncli.physics.scattering import keep_range

_INVERSE_STEPS = 2**18


class Srgb:
    """Grey or RGB that needs no conversion, and the base of those that do."""

    def __init__(self, dtype: np.dtype, device: torch.device) -> None:
        self.dtype, self.device = dtype, device
        self.white = 1.0 if dtype.kind == "f" else float(np.iinfo(dtype).max)

    def decode(self, stored: np.ndarray) -> Tensor:
        """H×W×C stored values to 1×3×H×W sRGB."""
        return self._scaled(stored).expand(-1, 3, -1, -1)

    def encode(self, result: Tensor, hazy: Tensor, stored: np.ndarray) -> np.ndarray:
        """The stored form of `result`, which the model made of `hazy`, which `decode` made of `stored`."""
        return self._rounded(_like(stored, keep_range(result, hazy)))

    def _scaled(self, stored: np.ndarray) -> Tensor:
        planes = np.stack(cv2.split(stored))
        return torch.from_numpy(np.multiply(planes, np.float32(1 / self.white), dtype=np.float32))[None].to(self.device)

    def _rounded(self, values: Tensor) -> np.ndarray:
        planes = values[0].cpu().numpy()
        if self.dtype == np.uint8:
            return _interleaved([cv2.convertScaleAbs(plane, alpha=255) for plane in planes])
        return _interleaved(list(planes if self.white == 1 else (planes * self.white + 0.5).astype(self.dtype)))


class Matrix(Srgb):
    """Other primaries or other curves. "Own" values have the photo's primaries and sRGB's curve."""

    def __init__(self, dtype: np.dtype, device: torch.device, profile: icc.MatrixProfile) -> None:
        super().__init__(dtype, device)
        codes = np.linspace(0, 1, int(self.white) + 1)
        own = [np.maximum.accumulate(icc.linear_to_srgb(curve(codes).clip(0, 1))) for curve in profile.curves]
        self.has_srgb_curve = all(np.abs(table - codes).max() < 2e-3 for table in own)
        if not self.has_srgb_curve:
            steps = np.linspace(0, 1, _INVERSE_STEPS + 1)
            self._to_own = [table.astype(np.float32) for table in own]
            self._from_own = [(np.interp(steps, table, codes) * self.white + 0.5).astype(dtype) for table in own]
        self._matrices = None
        if profile.to_srgb is not None:
            both = np.stack([profile.to_srgb, np.linalg.inv(profile.to_srgb)])
            self._matrices = torch.tensor(both, dtype=torch.float32, device=device)

    def decode(self, stored: np.ndarray) -> Tensor:
        own = self._own(stored).expand(-1, 3, -1, -1)
        return own if self._matrices is None else _with_primaries(own, self._matrices[0])

    def encode(self, result: Tensor, hazy: Tensor, stored: np.ndarray) -> np.ndarray:
        if self._matrices is not None:
            result, hazy = _with_primaries(result, self._matrices[1]), self._own(stored)
        own = _like(stored, keep_range(result, hazy))
        if self.has_srgb_curve:
            return self._rounded(own)
        steps = own[0].mul_(_INVERSE_STEPS).add_(0.5).int().cpu().numpy()
        return _interleaved(
            [table.take(plane, mode="clip") for table, plane in zip(self._from_own, steps, strict=True)]
        )

    def _own(self, stored: np.ndarray) -> Tensor:
        if self.has_srgb_curve:
            return self._scaled(stored)
        tables = zip(cv2.split(stored), self._to_own, strict=True)
        planes = [
            cv2.LUT(plane, table) if self.dtype == np.uint8 else table[plane.astype(np.intp)] for plane, table in tables
        ]
        return torch.from_numpy(np.stack(planes))[None].to(self.device)


class Tabled(Srgb):
    """CMYK, and RGB whose profile is a look-up table."""

    def __init__(self, dtype: np.dtype, device: torch.device, profile: bytes | None) -> None:
        super().__init__(dtype, device)
        self._profile = profile

    def decode(self, stored: np.ndarray) -> Tensor:
        from drncli.images.lcms import to_srgb

        srgb = to_srgb(stored / np.float32(self.white), self._profile)
        return torch.from_numpy(srgb).permute(2, 0, 1)[None].contiguous().to(self.device)

    def encode(self, result: Tensor, hazy: Tensor, stored: np.ndarray) -> np.ndarray:
        from drncli.images.lcms import changed_to

        srgb = keep_range(result, hazy)[0].permute(1, 2, 0).cpu().numpy()
        return (changed_to(srgb, stored / np.float32(self.white), self._profile) * self.white + 0.5).astype(self.dtype)


def colour_space(pixels: np.ndarray, profile: bytes | None, device: torch.device) -> Srgb:
    channels = pixels.shape[2]
    if profile is None or icc.channels_of(profile) != channels:  # Viewers too ignore a profile that does not fit.
        return Tabled(pixels.dtype, device, None) if channels == 4 else Srgb(pixels.dtype, device)
    parsed = icc.parse(profile)
    return Tabled(pixels.dtype, device, profile) if parsed is None else Matrix(pixels.dtype, device, parsed)


def _like(stored: np.ndarray, rgb: Tensor) -> Tensor:
    return rgb.mean(1, keepdim=True) if stored.shape[2] == 1 else rgb


def _interleaved(planes: list[np.ndarray]) -> np.ndarray:
    return np.atleast_3d(cv2.merge(planes))


def _with_primaries(values: Tensor, matrix: Tensor) -> Tensor:
    """Apply `matrix` in linear light. sRGB's curve is continued below 0 by its straight part."""
    curved = values.clamp(min=0.04045).add_(0.055).log_().mul_(2.4).exp_().mul_(1.055**-2.4)
    light = curved.add_(values.sub(0.04045).clamp_(max=0), alpha=1 / 12.92)
    light = (matrix @ light.flatten(2)).view_as(values)
    curved = light.clamp(min=0.0031308).log_().mul_(1 / 2.4).exp_().mul_(1.055).sub_(0.055)
    return curved.add_(light.sub_(0.0031308).clamp_(max=0), alpha=12.92)
