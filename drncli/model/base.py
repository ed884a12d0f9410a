"""What every dehazing model offers: judge the haze once, then restore any part of the image."""

import math

import torch
from torch import Tensor, nn

from drncli.model.results import Haze, Outputs, Window, greyed, greyness
from drncli.model.sampling import resize, whole
from drncli.physics.scattering import keep_range, unscatter

_LONGEST_VIEW = 4096  # Enlarging a side takes memory in proportion to its two lengths.


class Model(nn.Module):
    """Images are sRGB from 0 to 1, of any size."""

    margin = 0  # `restore` reads no farther than this from a pixel
    alignment = 1  # and gives the same result for tiles that start on multiples of this.
    has_detail = False
    heavy = False  # Whether one image or tile takes so much memory that it must be worked on alone.

    def view_size(self, height: int, width: int) -> tuple[int, int]:
        """The size at which `estimate` wants an image of this size."""
        raise NotImplementedError

    def estimate(self, view: Tensor) -> Haze:
        raise NotImplementedError

    def maps(self, hazy: Tensor, haze: Haze, window: Window) -> tuple[Tensor, Tensor]:
        """t and A for the pixels `hazy`, which lie at `window`."""
        raise NotImplementedError

    def restore(self, hazy: Tensor, haze: Haze, window: Window) -> Outputs[Tensor]:
        """Dehaze those pixels: by Eq. 2 alone, unless a model adds to it. Not yet limited to [0, 1]."""
        t, airlight = self.maps(hazy, haze, window)
        coarse = unscatter(hazy, t, airlight)
        return Outputs(coarse, coarse, t, airlight.expand_as(hazy), hazy.new_zeros(1).expand_as(hazy))

    def caveats(self, height: int, width: int) -> list[str]:
        """What a user should know about how an image of this size is treated."""
        return []

    def forward(self, hazy: Tensor, strength: Tensor | float = 1.0) -> Outputs[Tensor]:
        """The whole pipeline in one piece. `inference.engine` does the same in tiles."""
        view = resize(hazy, *self.view_size(*hazy.shape[-2:]))
        haze = self.estimate(view)
        outputs = self.restore(hazy, haze._replace(level=haze.level * strength), whole(hazy))
        final = torch.where(greyness(view), greyed(outputs.final, hazy), outputs.final)
        return outputs._replace(final=keep_range(final, hazy))


def at_most(pixels: int, height: int, width: int) -> tuple[int, int]:
    """The size, reduced in proportion if it has more than `pixels`, or is very long."""
    scale = min(1.0, math.sqrt(pixels / (height * width)), _LONGEST_VIEW / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))
