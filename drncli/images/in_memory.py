"""Callers' arrays, tensors, Pillow images and paths as photos, and back."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from PIL import Image

from drncli.errors import DrnError, UsageError, cause
from drncli.images.codecs.pillow import to_pillow
from drncli.images.formats import Format, sniff
from drncli.images.photo import Photo, Unusable, split_alpha
from drncli.images.reading import from_pillow, read_photo

if TYPE_CHECKING:
    from torch import Tensor

_ROUNDING = 1e-3  # how far past 0 and 1 a float may have strayed
PathLike = str | os.PathLike[str]
Encoded = bytes | bytearray | memoryview


def photos_of(image: object) -> list[Photo]:
    """Return one photo, or one for each image in a tensor's batch."""
    if isinstance(image, str | os.PathLike):
        if sniff(path := path_of(image)) is Format.VIDEO:
            raise UsageError(f"{path}: it is a video, which can only be dehazed into an output path")
        return [read_photo(path)]
    if is_tensor(image):
        return from_tensor(image)
    if isinstance(image, np.ndarray):
        return [from_array(image)]
    if not isinstance(image, Image.Image):
        raise UsageError(f"expected a path, a Pillow image, an array or a tensor, not {type(image).__name__}")
    try:
        if not image.width * image.height:
            raise Unusable("it has no pixels")
        image.load()
        return [from_pillow(image)]
    except (Unusable, OSError, ValueError) as error:
        raise DrnError(f"{name_of(image)}: {error}") from error


def as_given(photos: Sequence[Photo], image: object) -> Any:
    """Undo `photos_of`: return the photos as the kind of thing that `image` is. A path gives a Pillow image."""
    if is_tensor(image):
        return as_tensor(photos, image)
    [photo] = photos
    if isinstance(image, np.ndarray):
        return as_array(photo, image)
    return to_pillow(replace(photo, metadata=replace(photo.metadata, icc=photo.metadata.profile)))


def path_of(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"expected a path, not {type(given).__name__}")
    if "\0" in (text := os.fsdecode(given)):
        raise UsageError(f"{text!r}: a path cannot hold a null character")
    return Path(text)


def name_of(image: object) -> str:
    """Return what a message calls `image`."""
    return str(image) if isinstance(image, str | os.PathLike) else getattr(image, "filename", "") or "the image"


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
    """Tell without importing torch, since whoever has a tensor has imported it."""
    return isinstance(image, getattr(sys.modules.get("torch"), "Tensor", ()))


def from_tensor(tensor: Tensor) -> list[Photo]:
    if tensor.ndim not in (3, 4) or tensor.shape[-3] > 4 or not tensor.numel():
        raise UsageError(f"a tensor must be C×H×W or N×C×H×W with 1 to 4 channels, not {tuple(tensor.shape)}")
    batch = tensor_values(tensor).reshape(-1, *tensor.shape[-3:])
    return [from_array(image) for image in batch.transpose(0, 2, 3, 1)]


def tensor_values(tensor: Tensor) -> np.ndarray:
    try:
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    except (TypeError, RuntimeError) as error:  # a sparse or quantized one, or one with no data
        raise UsageError(f"the tensor cannot be read: {cause(error)}") from error


def as_tensor(photos: Sequence[Photo], like: Tensor) -> Tensor:
    return stacked([np.atleast_3d(photo.interleaved()) for photo in photos], like).to(like.dtype)


def stacked(images: Sequence[np.ndarray], like: Tensor) -> Tensor:
    """Stack H×W×C arrays into one tensor, on the device of `like` and with a batch dimension if that has one."""
    import torch

    batch = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).contiguous().to(like.device)
    return batch if like.ndim == 4 else batch[0]
