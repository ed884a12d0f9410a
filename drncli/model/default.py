"""The default model: t and A from a thumbnail, Eq. 2 and a narrow DRN at full size."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drncli.config.schema import DefaultModel
from drncli.model.base import Model
from drncli.model.blocks import ParallelDilations, conv, pad_to_multiple, zeroed
from drncli.model.estimator import THUMBNAIL, Estimator
from drncli.model.results import Haze, Outputs, Window
from drncli.model.sampling import affine_map, enlarge, smoothed
from drncli.physics.scattering import deepened, transmission_from_logit, unscatter

_BLOCK = 4
# Between these mean opacities (1 − t) the correction fades in: below the first, a photo counts as clear.
_CLEAR, _HAZY = 0.03, 0.08


class NarrowDrn(nn.Module):
    """The two-branch DRN on 4×4 blocks of pixels: from the hazy image to a detail map of its size.

    The local branch splits the image into responses, and the global branch judges from their
    surroundings how much of each is noise to take away or an edge to restore. The local kernels sum
    to zero, so a flat area has no detail at all, and skies are not tinted. Each block is drawn from
    responses at its four corners, so no grid shows.
    """

    def __init__(self, width: int, smooth: bool) -> None:
        super().__init__()
        self.local = nn.Conv2d(3, width, _BLOCK + 2, _BLOCK, bias=False)
        self.wide = ParallelDilations(width, width // 2, width, (1, 2, 3), smooth)
        self.gate = conv(width, width, 1)
        self.draw = zeroed(nn.Conv2d(width, 3 * _BLOCK**2, 2, bias=False))

    def forward(self, hazy: Tensor) -> Tensor:
        with torch.autocast(hazy.device.type, enabled=False):
            kernels = (self.local.weight - self.local.weight.mean((2, 3), keepdim=True)) * 128
            local = F.conv2d(pad_to_multiple(hazy, _BLOCK, border=_BLOCK - 1), kernels, stride=_BLOCK)
        local = local.contiguous(memory_format=torch.channels_last).clamp(-4, 4)
        energy = local.abs()
        share = F.hardsigmoid(self.gate(F.relu(self.wide(energy) + energy)))
        blocks = F.conv2d(local * share, self.draw.weight / 64)
        return F.pixel_shuffle(blocks.contiguous(), _BLOCK).float()[..., : hazy.shape[-2], : hazy.shape[-1]]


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
        view = smoothed(view, self.config.smoothing)
        field, airlight = self.estimator(view)
        if self.training:
            return Haze(field, airlight, field.new_ones(len(field), 1, 1, 1))
        cells = F.avg_pool2d(view, THUMBNAIL // field.shape[-1])
        opacity = 1 - _transmission(cells, field).mean((1, 2, 3), keepdim=True)
        return Haze(field, airlight.clamp(0, 1), ((opacity - _CLEAR) / (_HAZY - _CLEAR)).clamp(0, 1))

    def maps(self, hazy: Tensor, haze: Haze, window: Window) -> tuple[Tensor, Tensor]:
        t = _transmission(hazy, enlarge(haze.field, window))
        return deepened(t, haze.level), enlarge(haze.airlight, window)

    def fuse(self, hazy: Tensor, t: Tensor, airlight: Tensor) -> Outputs[Tensor]:
        """final = coarse + detail·(1/t − 1): the detail counts as much as Eq. 2 amplified the pixel."""
        detail = torch.zeros_like(hazy) if self.drn is None else self.drn(hazy)
        return Outputs(unscatter(hazy, t, airlight - detail), unscatter(hazy, t, airlight), t, airlight, detail)

    def restore(self, hazy: Tensor, haze: Haze, window: Window) -> Outputs[Tensor]:
        return self.fuse(hazy, *self.maps(hazy, haze, window))


def _transmission(image: Tensor, field: Tensor) -> Tensor:
    return transmission_from_logit(affine_map(image, field))
