"""The default model: t and A from a thumbnail, Eq. 2 and a narrow DRN at full size."""

from torch import Tensor, nn
from torch.nn import functional as F

from drncli.config.schema import Config, DefaultModel
from drncli.model import inversion
from drncli.model.blocks import gaussian_blur
from drncli.model.default_objective import DefaultObjective
from drncli.model.drn import NarrowDrn, PooledDrn
from drncli.model.estimator import THUMBNAIL, Estimator
from drncli.model.letterbox import Letterbox
from drncli.model.network import Network
from drncli.model.results import Haze, Outputs, Window
from drncli.model.sampling import affine_map
from drncli.physics.arrays import ramp
from drncli.physics.scattering import transmission_from_logit

# Between these mean opacities (1 − t) the correction fades in: below the first, a photo counts as clear.
_CLEAR, _HAZY = 0.03, 0.08


class DefaultNet(Network):
    config: DefaultModel
    margin, alignment = 32, 8
    exportable = True
    optional_parts = ("drn", "estimator.local_colour")

    def __init__(self, config: DefaultModel) -> None:
        super().__init__(config)
        self.has_detail, self.has_tone = config.drn, config.tone
        self.estimator = Estimator(config)
        self.drn = (
            (PooledDrn if config.detail_pooling else NarrowDrn)(config.detail_width, config.sdc) if config.drn else None
        )

    def objective(self, config: Config, perceptual: nn.Module | None) -> DefaultObjective:
        return DefaultObjective(self, config, perceptual)

    def thumbnail_size(self, height: int, width: int) -> tuple[int, int]:
        return THUMBNAIL, THUMBNAIL

    def estimate(self, thumbnail: Tensor) -> Haze:
        if self.training:
            coefficients, airlight = self.estimator(gaussian_blur(thumbnail, self.config.smoothing))
            return Haze(coefficients, airlight, airlight.new_ones(len(airlight), 1, 1, 1))
        box = Letterbox(thumbnail) if self.config.trim_bars else None
        thumbnail = gaussian_blur(box.inside(thumbnail) if box else thumbnail, self.config.smoothing)
        coefficients, airlight = self.estimator(thumbnail)
        cells = F.avg_pool2d(thumbnail, THUMBNAIL // coefficients.shape[-1])
        opacity = 1 - transmission_from_logit(affine_map(cells, coefficients)).mean((1, 2, 3), keepdim=True)
        if box:
            coefficients, airlight = box.outside(coefficients), box.outside(airlight)
        return Haze(coefficients, airlight.clamp(0, 1), ramp(opacity, _CLEAR, _HAZY))

    def invert(self, hazy: Tensor, haze: Haze, window: Window) -> Outputs[Tensor]:
        return inversion.invert(hazy, haze, window)

    def fuse(self, hazy: Tensor, outputs: Outputs[Tensor], detail: float = 1) -> Outputs[Tensor]:
        if self.drn is None:
            return outputs
        return inversion.fuse(outputs, self.drn(hazy), self.config.detail_opacity, detail)

    def restore(self, hazy: Tensor, haze: Haze, window: Window, detail: float = 1) -> Outputs[Tensor]:
        return self.fuse(hazy, self.invert(hazy, haze, window), detail)
