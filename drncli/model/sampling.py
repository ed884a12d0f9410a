"""Resampling as matrix products, so that a tile, a whole image and an ONNX graph get the same numbers."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from drncli.model.results import Window


def centres(length: int, device: torch.device) -> Tensor:
    """1×length positions of the pixels of a side."""
    return ((torch.arange(length, device=device, dtype=torch.float32) + 0.5) / length)[None]


def whole(image: Tensor) -> Window:
    height, width = image.shape[-2:]
    return Window(centres(height, image.device), centres(width, image.device))


def enlarge(grid: Tensor, window: Window) -> Tensor:
    """Sample `grid` (N×C×h×w, covering the scene) bilinearly at `window`: N×C×H×W."""
    down, rows = _hats(window.rows, grid.shape[-2])
    across, columns = _hats(window.columns, grid.shape[-1])
    return down[:, None] @ (grid[..., rows, columns] @ across[:, None].mT)


def _hats(positions: Tensor, cells: int) -> tuple[Tensor, slice]:
    places = (positions * cells - 0.5).clamp(min=0).clamp(max=cells - 1)
    first, stop = 0, cells
    if not torch.compiler.is_compiling():  # A tile touches few cells; a traced graph cannot know which.
        first, stop = int(places.min()), min(cells, int(places.max()) + 2)
    distance = places[..., None] - torch.arange(first, stop, device=places.device)
    return (1 - distance.abs()).clamp(min=0), slice(first, stop)


def area_weights(length: int, size: int, device: torch.device) -> Tensor:
    """size×length weights that average by area when reducing, and are bilinear when enlarging."""
    middles = centres(size, device).mT * length
    half = (torch.ones(1, device=device) * length / size).clamp(min=1) / 2
    edges = torch.arange(length, device=device, dtype=torch.float32)
    overlap = (torch.minimum(middles + half, edges + 1) - torch.maximum(middles - half, edges)).clamp(min=0)
    return overlap / overlap.sum(1, keepdim=True)


def resize(image: Tensor, height: int, width: int) -> Tensor:
    down = area_weights(image.shape[-2], height, image.device)
    across = area_weights(image.shape[-1], width, image.device)
    return down @ image @ across.mT


def smoothed(image: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of five taps each way, with the edges repeated. A σ of 0 is none."""
    if not sigma:
        return image
    side = [math.exp(-((step / sigma) ** 2) / 2) for step in range(-2, 3)]
    padded = F.pad(image, (2, 2, 2, 2), mode="replicate")
    for axis in (2, 3):
        taps = [padded.narrow(axis, step, image.shape[axis]) for step in range(5)]
        padded = taps[0] * (side[0] / sum(side))
        for tap, weight in zip(taps[1:], side[1:], strict=True):
            padded.add_(tap, alpha=weight / sum(side))
    return padded


def affine_map(image: Tensor, field: Tensor) -> Tensor:
    """a·RGB + b for a field (a, b) of N×4×H×W. A smooth field thus gives a map with the image's edges."""
    value = field[:, 3:]
    for channel in range(3):
        value = torch.addcmul(value, field[:, channel : channel + 1], image[:, channel : channel + 1])
    return value
