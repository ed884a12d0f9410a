"""The dark channel prior of He, Sun and Tang, refined by the fast guided filter of He and Sun."""

import cv2
import numpy as np
import torch
from torch import Tensor

from drncli.model.base import Model, at_most
from drncli.model.results import Haze, Window
from drncli.model.sampling import affine_map, enlarge
from drncli.physics.dark_channel import dark_channel
from drncli.physics.guided import guided_coefficients
from drncli.physics.scattering import deepened

# The authors' settings are for images of about this size, so larger ones are judged at it.
_VIEW_PIXELS = 600 * 450
_OMEGA, _FLOOR = 0.95, 0.1
_RADIUS, _EPSILON, _SUBSAMPLING = 60, 1e-3, 4


class DarkChannelPrior(Model):
    def view_size(self, height: int, width: int) -> tuple[int, int]:
        return at_most(_VIEW_PIXELS, height, width)

    def estimate(self, view: Tensor) -> Haze:
        fields, airlights = zip(*(_judge(image) for image in view.cpu().numpy()), strict=True)
        field, airlight = (torch.from_numpy(np.stack(part)).to(view.device) for part in (fields, airlights))
        return Haze(field, airlight, view.new_ones(len(view), 1, 1, 1))

    def maps(self, hazy: Tensor, haze: Haze, window: Window) -> tuple[Tensor, Tensor]:
        t = affine_map(hazy, enlarge(haze.field, window)).clamp_(_FLOOR, 1)
        return deepened(t, haze.level), haze.airlight


def _judge(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    dark = dark_channel(image).ravel()
    haziest = dark >= np.quantile(dark, 0.999) - 1e-4  # with all that tie, of which a patch makes many
    airlight = image.reshape(3, -1)[:, haziest].mean(1).clip(0.05, 1)[:, None, None]
    rough = 1 - _OMEGA * dark_channel(image / airlight)
    size = [max(1, side // _SUBSAMPLING) for side in rough.shape[::-1]]
    *guide, source = (cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in (*image, rough))
    return guided_coefficients(np.stack(guide), source, _RADIUS // _SUBSAMPLING, _EPSILON), airlight
