"""Callers' arrays and tensors as photos, and back."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from drncli.errors import UsageError
from drncli.images.formats import Format
from drncli.images.photo import Photo, split_alpha

if TYPE_CHECKING:
    from torch import Tensor

_ROUNDING = 1e-3  # how far past 0 and 1 a float may have strayed


def from_array(array: np.ndarray) -> Photo:
    if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
        raise UsageError(f"an array must be H×W, or H×W×C with 1 to 4 channels, not {array.shape}")
    if array.dtype.kind == "f":
        if not (array.min() >= -_ROUNDING and array.max() <= 1 + _ROUNDING):
            raise UsageError(f"float pixels must be from 0 to 1, and these are from {array.min()} to {array.max()}")
        array = array.clip(0, 1).astype(np.float32, copy=False)
    elif array.dtype not in (np.uint8, np.uint16):
        raise UsageError(f"pixels must be uint8, uint16 or float, not {array.dtype}")
    pixels, alpha = split_alpha(array)
    return Photo(np.ascontiguousarray(pixels), Format.PNG, alpha)


def as_array(photo: Photo, like: np.ndarray) -> np.ndarray:
    result = photo.interleaved().reshape(like.shape)
    return result.astype(like.dtype, copy=np.may_share_memory(result, like))


def is_tensor(image: object) -> TypeGuard[Tensor]:
    """Without importing torch: whoever has a tensor has done that."""
    return isinstance(image, getattr(sys.modules.get("torch"), "Tensor", ()))


def from_tensor(tensor: Tensor) -> list[Photo]:
    if tensor.ndim not in (3, 4) or tensor.shape[-3] > 4 or not tensor.numel():
        raise UsageError(f"a tensor must be C×H×W or N×C×H×W with 1 to 4 channels, not {tuple(tensor.shape)}")
    batch = tensor.detach().cpu().reshape(-1, *tensor.shape[-3:]).permute(0, 2, 3, 1)
    return [from_array(image) for image in (batch.float() if batch.is_floating_point() else batch).numpy()]


def as_tensor(photos: Sequence[Photo], like: Tensor) -> Tensor:
    return stacked([np.atleast_3d(photo.interleaved()) for photo in photos], like).to(like.dtype)


def stacked(images: Sequence[np.ndarray], like: Tensor) -> Tensor:
    """H×W×C arrays as one tensor, on the device of `like` and with a batch dimension if that has one."""
    import torch

    batch = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).contiguous().to(like.device)
    return batch if like.ndim == 4 else batch[0]
