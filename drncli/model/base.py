"""What every dehazing model offers: judge the haze once, then restore any part of the image."""

import math
from typing import NamedTuple

from torch import Tensor, nn

from drncli.model.sampling import Window, resize, whole
from drncli.physics.scattering import keep_range


class Haze(NamedTuple):
    """A model's judgement of a whole scene. Both maps cover the scene, at any resolution."""

    field: Tensor  # N×C×h×w, from which the model makes t
    airlight: Tensor  # N×3×h'×w'
    level: Tensor  # N×1×1×1, a factor on the optical depth


class Outputs(NamedTuple):
    """The named results, each N×3×H×W but for the transmission, which is N×1×H×W."""

    final: Tensor
    coarse: Tensor
    transmission: Tensor
    airlight: Tensor
    detail: Tensor


class Model(nn.Module):
    """Images are sRGB from 0 to 1, of any size."""

    margin = 0  # `restore` reads no farther than this from a pixel
    alignment = 1  # and gives the same result for tiles that start on multiples of this.
    has_detail = False

    def view_size(self, height: int, width: int) -> tuple[int, int]:
        """The size at which `estimate` wants an image of this size."""
        raise NotImplementedError

    def estimate(self, view: Tensor) -> Haze:
        raise NotImplementedError

    def restore(self, hazy: Tensor, haze: Haze, window: Window) -> Outputs:
        """Dehaze the pixels at `window`. The results are not yet limited to [0, 1]."""
        raise NotImplementedError

    def forward(self, hazy: Tensor, strength: Tensor | float = 1.0) -> Outputs:
        haze = self.estimate(resize(hazy, *self.view_size(*hazy.shape[-2:])))
        outputs = self.restore(hazy, haze._replace(level=haze.level * strength), whole(hazy))
        return outputs._replace(final=keep_range(outputs.final, hazy))


def at_most(pixels: int, height: int, width: int) -> tuple[int, int]:
    """The size, reduced in proportion if it has more than `pixels`."""
    scale = min(1.0, math.sqrt(pixels / (height * width)))
    return max(1, round(height * scale)), max(1, round(width * scale))
