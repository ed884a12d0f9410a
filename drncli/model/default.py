"""The default model: t and A from a thumbnail, Eq. 2 and a narrow DRN at full size."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drncli.config.schema import DefaultModel
from drncli.model.base import Haze, Model, Outputs
from drncli.model.blocks import ParallelDilations, conv, pad_to_multiple, zeroed
from drncli.model.estimator import THUMBNAIL, Estimator
from drncli.model.sampling import Window, affine_map, enlarge
from drncli.physics.scattering import gain, unscatter

_FLOOR = 0.08
_BLOCK = 4
# Between these mean opacities (1 − t) the correction fades in: below the first, a photo counts as clear.
_CLEAR, _HAZY = 0.03, 0.08


class NarrowDrn(nn.Module):
    """The two-branch DRN, working on 4×4 blocks of pixels. From the hazy image and t to N×3×H×W.

    Features lie on the corners of the blocks, and each block is drawn from its four, so no grid shows.
    The local branch's kernels sum to zero, so the network sees edges and texture but never a level.
    That keeps it from tinting smooth areas, and lets the layers after it run in bfloat16.
    """

    def __init__(self, width: int, smooth: bool) -> None:
        super().__init__()
        self.local = nn.Conv2d(4, width, _BLOCK + 2, _BLOCK, bias=False)
        self.wide = ParallelDilations(width, width // 2, width, (1, 2, 3), smooth)
        self.first = conv(width, width, 1)
        self.second = zeroed(nn.Conv2d(width, 3 * _BLOCK**2, 2))

    def forward(self, hazy: Tensor, t: Tensor) -> Tensor:
        padded = pad_to_multiple(torch.cat([hazy, t], 1), _BLOCK, border=_BLOCK - 1)
        with torch.autocast(hazy.device.type, enabled=False):
            kernels = (self.local.weight - self.local.weight.mean((2, 3), keepdim=True)) * 32
            local = F.conv2d(padded, kernels, stride=_BLOCK)
        local = local.to(self.first.weight.dtype, memory_format=torch.channels_last)
        # Noise and blocks are the small responses: hardtanh passes those on and caps the rest.
        faint = F.hardtanh(local)
        features = faint + self.first(F.relu(self.wide(local) + local)) * 0.5
        blocks = self.second(F.hardtanh(features)) / 64
        return F.pixel_shuffle(blocks.contiguous(), _BLOCK)[..., : hazy.shape[-2], : hazy.shape[-1]].float()


class DefaultNet(Model):
    margin = 28
    alignment = _BLOCK

    def __init__(self, config: DefaultModel) -> None:
        super().__init__()
        self.config = config
        self.has_detail = config.drn
        self.estimator = Estimator(config)
        self.drn = NarrowDrn(config.detail_width, config.sdc) if config.drn else None

    def view_size(self, height: int, width: int) -> tuple[int, int]:
        return THUMBNAIL, THUMBNAIL

    def estimate(self, view: Tensor) -> Haze:
        field, airlight = self.estimator(view)
        if self.training:
            return Haze(field, airlight, field.new_ones(len(field), 1, 1, 1))
        cells = F.avg_pool2d(view, THUMBNAIL // field.shape[-1])
        opacity = 1 - _transmission(cells, field).mean((1, 2, 3), keepdim=True)
        return Haze(field, airlight.clamp(0, 1), ((opacity - _CLEAR) / (_HAZY - _CLEAR)).clamp(0, 1))

    def maps(self, hazy: Tensor, haze: Haze, window: Window) -> tuple[Tensor, Tensor]:
        """t and A at these pixels."""
        t = _transmission(hazy, enlarge(haze.field, window))
        return torch.exp(torch.log(t) * haze.level), enlarge(haze.airlight, window)

    def fuse(self, hazy: Tensor, t: Tensor, airlight: Tensor) -> Outputs:
        """final = coarse + detail·(1/t − 1): the detail counts as much as Eq. 2 amplified the pixel."""
        coarse = unscatter(hazy, t, airlight)
        detail = torch.zeros_like(hazy) if self.drn is None else self.drn(hazy, t)
        return Outputs(torch.addcmul(coarse, detail, gain(t)), coarse, t, airlight, detail)

    def restore(self, hazy: Tensor, haze: Haze, window: Window) -> Outputs:
        return self.fuse(hazy, *self.maps(hazy, haze, window))


def _transmission(image: Tensor, field: Tensor) -> Tensor:
    return torch.sigmoid(affine_map(image, field)) * (1 - _FLOOR) + _FLOOR
