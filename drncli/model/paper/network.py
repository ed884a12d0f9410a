"""The network of "Single Image Dehazing with An Independent Detail-Recovery Network"."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drncli.errors import UsageError
from drncli.model.base import at_most
from drncli.model.blocks import ParallelDilations, channels_last, conv, pad_to_multiple, zeroed
from drncli.model.network import Network
from drncli.model.paper.dehazing import PYRAMID_WIDTH, AirlightNet, Pyramid, TransmissionNet
from drncli.model.paper.objective import PaperObjective
from drncli.model.results import Haze, Outputs, Window
from drncli.physics.scattering import transmission_from_logit
from drncli.sections import BaseConfig

if TYPE_CHECKING:
    from drncli.model.paper.config import PaperModel

# Past this size t and A are estimated on a downsampled copy, which bounds the memory.
MOST_ESTIMATED_PIXELS = 2_100_000


class Drn(nn.Module):
    """The detail-recovery network: from the hazy image to a 3-channel detail map."""

    def __init__(self, width: int, smooth: bool) -> None:
        super().__init__()
        self.wide = ParallelDilations(3, width, width, (1, 3, 5), smooth)
        self.local = nn.Sequential(conv(3, width), nn.PReLU())
        self.first = nn.Sequential(conv(width, width), nn.PReLU())
        self.second = nn.Sequential(conv(width, width), nn.PReLU())
        self.head = nn.Sequential(conv(width + 3, width // 4), nn.PReLU(), zeroed(conv(width // 4, 3)))

    def forward(self, hazy: Tensor) -> Tensor:
        local = self.local(hazy)
        features = self.second(self.first(self.wide(hazy) + local) + local)
        return self.head(torch.cat([features, hazy], 1))


class PaperNet(Network):
    margin = 64
    alignment = 32
    heavy = True
    estimators = ("transmission", "airlight")  # what `train.part` calls the estimator
    restorers = optional_parts = ("enhance", "drn", "fusion")  # what it calls the DRN

    def __init__(self, config: "PaperModel") -> None:
        super().__init__(config)
        self.has_detail, self.thumbnail, self.residual = config.drn, config.thumbnail, config.residual
        self.transmission = TransmissionNet(config.widths, config.growth)
        self.airlight = AirlightNet()
        first, last = conv(6 if config.residual else 3, PYRAMID_WIDTH), conv(PYRAMID_WIDTH + 4, 3)
        self.enhance = nn.Sequential(first, nn.PReLU(), Pyramid(), last)
        self.drn = Drn(config.detail_width, config.sdc) if config.drn else None
        self.fusion = conv(6 if config.drn else 3, 3)
        # An untrained network gives Eq. 2: the enhancement passes the coarse image on, and the fusion is a sum.
        with torch.no_grad():
            zeroed(self.fusion).weight[:, :, 1, 1] = torch.eye(3).repeat(1, 2 if config.drn else 1)
            zeroed(last)
            if not config.residual:
                nn.init.dirac_(first.weight[:3])
                first.get_parameter("bias")[:3] = 0
                nn.init.dirac_(last.weight)

    def objective(self, config: BaseConfig, perceptual: nn.Module | None) -> PaperObjective:
        return PaperObjective(self, config, perceptual)

    def check_batch(self, images: int, crop: int) -> None:
        if images == 1 and crop <= 32 and not self.thumbnail:
            raise UsageError("train.batch and train.crop leave batch norm a single value: raise one of them")

    def thumbnail_size(self, height: int, width: int) -> tuple[int, int]:
        return (self.thumbnail, self.thumbnail) if self.thumbnail else at_most(MOST_ESTIMATED_PIXELS, height, width)

    def estimate(self, thumbnail: Tensor) -> Haze:
        logit = self.transmission(_padded(thumbnail))[..., : thumbnail.shape[-2], : thumbnail.shape[-1]]
        t = transmission_from_logit(logit.float())
        return Haze(t, self.airlight(thumbnail).float(), t.new_ones(len(t), 1, 1, 1))

    def caveats(self, height: int, width: int) -> list[str]:
        rows, columns = self.thumbnail_size(height, width)
        downsampled = not self.thumbnail and (rows, columns) != (height, width)
        return [f"t and A were estimated on a copy reduced to {columns}×{rows}"] if downsampled else []

    def restore(self, hazy: Tensor, haze: Haze, window: Window, detail: float = 1) -> Outputs[Tensor]:
        _, coarse, t, airlight, _ = self.invert(hazy, haze, window)
        inside = (..., slice(hazy.shape[-2]), slice(hazy.shape[-1]))
        found = None if self.drn is None else self.drn(_padded(hazy, 1)).float() * detail
        weight, share = self.fusion.weight, haze.strength.clamp(0, 1)
        # The image itself passes through these layers, and bfloat16 would round it by a level.
        with torch.autocast(hazy.device.type, enabled=False):
            if self.residual:
                enhanced = coarse + self.enhance(_padded(torch.cat([coarse, hazy], 1)))[inside]
            else:
                enhanced = self.enhance(_padded(coarse))[inside]
            # Fusion is linear, so applying its two halves apart gives exactly what the DRN adds to the result.
            fused = F.conv2d(enhanced, weight[:, :3], self.fusion.bias, padding=1)
            added = torch.zeros_like(hazy) if found is None else F.conv2d(found, weight[:, 3:], padding=1) * share
        return Outputs(torch.lerp(coarse, fused, share) + added, coarse, t, airlight, added)


def _padded(image: Tensor, multiple: int = 32) -> Tensor:
    return channels_last(pad_to_multiple(image, multiple))
