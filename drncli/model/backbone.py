"""MobileNetV3-Small (Howard et al. 2019) to its fourth stage, frozen, with batch norm folded away."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTHS = (16, 24, 48, 96)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Per block: its name in timm, kernel, stride, expanded width, squeezed width, output width.
_STAGES = (
    (("0.0", 3, 2, 16, 8, 16),),
    (("1.0", 3, 2, 72, 0, 24), ("1.1", 3, 1, 88, 0, 24)),
    (
        ("2.0", 5, 2, 96, 24, 40),
        ("2.1", 5, 1, 240, 64, 40),
        ("2.2", 5, 1, 240, 64, 40),
        ("3.0", 5, 1, 120, 32, 48),
        ("3.1", 5, 1, 144, 40, 48),
    ),
    (("4.0", 5, 2, 288, 72, 96), ("4.1", 5, 1, 576, 144, 96), ("4.2", 5, 1, 576, 144, 96)),
)


def imagenet_scaled(image: Tensor) -> Tensor:
    mean, deviation = image.new_tensor((IMAGENET_MEAN, IMAGENET_STD))[..., None, None]
    return (image - mean) / deviation


class _InvertedResidual(nn.Module):
    def __init__(self, inputs: int, name: str, kernel: int, stride: int, wide: int, narrow: int, outputs: int) -> None:
        super().__init__()
        self.name = name
        self.activation = F.relu if name < "2" else F.hardswish
        self.residual = stride == 1 and inputs == outputs
        self.expand = nn.Conv2d(inputs, wide, 1) if wide != inputs else None
        self.spatial = nn.Conv2d(wide, wide, kernel, stride, kernel // 2, groups=wide)
        self.gate = None
        if narrow:
            self.gate = nn.Sequential(nn.Linear(wide, narrow), nn.ReLU(), nn.Linear(narrow, wide), nn.Hardsigmoid())
        self.project = nn.Conv2d(wide, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        inner = features if self.expand is None else self.activation(self.expand(features))
        inner = self.activation(self.spatial(inner))
        if self.gate is not None:
            inner = inner * self.gate(inner.mean((2, 3)))[..., None, None]
        return self.project(inner) + features if self.residual else self.project(inner)

    def take(self, state: Mapping[str, Tensor]) -> None:
        prefix = f"blocks.{self.name}."
        layers = [("conv_dw", self.spatial), ("conv_pw", self.project)]
        if self.expand is not None:
            layers = [("conv_pw", self.expand), ("conv_dw", self.spatial), ("conv_pwl", self.project)]
        for number, (name, layer) in enumerate(layers, 1):
            _fold(layer, state, prefix + name, f"{prefix}bn{number}")
        if self.gate is not None:
            for linear, name in ((self.gate[0], "se.conv_reduce"), (self.gate[2], "se.conv_expand")):
                weight, bias = state[f"{prefix}{name}.weight"], state[f"{prefix}{name}.bias"]
                linear.load_state_dict({"weight": weight.flatten(1), "bias": bias})


def _fold(layer: nn.Conv2d, state: Mapping[str, Tensor], conv: str, norm: str) -> None:
    scale = state[f"{norm}.weight"] * torch.rsqrt(state[f"{norm}.running_var"] + 1e-5)
    bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale
    layer.load_state_dict({"weight": state[f"{conv}.weight"] * scale[:, None, None, None], "bias": bias})


class Backbone(nn.Module):
    """Gives features of `WIDTHS` at strides 4, 8, 16 and 32."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, 2, 1)
        self.stages = nn.ModuleList()
        inputs = 16
        for rows in _STAGES:
            stage = nn.Sequential()
            for row in rows:
                stage.append(_InvertedResidual(inputs, *row))
                inputs = row[-1]
            self.stages.append(stage)
        self.requires_grad_(False)

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [F.hardswish(self.stem(imagenet_scaled(image)))]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]

    def take(self, state: Mapping[str, Tensor]) -> None:
        """Load the weights that timm publishes."""
        _fold(self.stem, state, "conv_stem", "bn1")
        for block in self.modules():
            if isinstance(block, _InvertedResidual):
                block.take(state)
