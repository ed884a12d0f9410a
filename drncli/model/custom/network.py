"""A user's module as a model. It estimates no haze, so t and A are 1, and its result is the coarse image."""

import copy

import torch
from torch import Tensor, nn

from drncli.errors import DrnError
from drncli.model import losses
from drncli.model.base import at_most
from drncli.model.blocks import pad_to_multiple
from drncli.model.custom.config import CustomModel, NetworkSource
from drncli.model.custom.importing import make_module, name_of, user_code
from drncli.model.network import Network
from drncli.model.objective import Batch, Objective
from drncli.model.results import WHOLE_IMAGE, Haze, Outputs, Window
from drncli.sections import BaseConfig

_ADVICE = "\nIf its sides must divide by a number, give the class that number as `alignment`."


class CustomNet(Network):
    fast_formats = False

    def __init__(self, config: CustomModel, source: NetworkSource) -> None:
        super().__init__(config)
        self.name, self.module = name_of(source), make_module(source)
        self.alignment, margin = self._declared("alignment", 1) or 1, self._declared("margin", 0)
        self.margin = WHOLE_IMAGE if margin is None else margin
        self.heavy = margin is None

    def _declared(self, key: str, least: int) -> int | None:
        value = getattr(self.module, key, None)
        if value is not None and (type(value) is not int or value < least):
            raise DrnError(f"{self.name}: its {key} must be a whole number of pixels, {least} or more, not {value!r}")
        return value

    def objective(self, config: BaseConfig, perceptual: nn.Module | None) -> Objective:
        return CustomObjective(self, config, perceptual)

    def check_batch(self, images: int, crop: int) -> None:
        """Try an odd size and a backward pass, so that a fault shows now and not at the first validation."""
        with user_code(self.name), torch.no_grad():
            self.eval().dehazed(torch.rand(1, 3, crop + 1, crop + 3))
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise DrnError(f"{self.name}: it has no parameters to train")
        with user_code(self.name):
            copy.deepcopy(self).train().dehazed(torch.rand(min(images, 2), 3, crop, crop)).mean().backward()

    def thumbnail_size(self, height: int, width: int) -> tuple[int, int]:
        return at_most(256 * 256, height, width)

    def estimate(self, thumbnail: Tensor) -> Haze:
        one = thumbnail.new_ones(len(thumbnail), 1, 1, 1)
        return Haze(one, one.repeat(1, 3, 1, 1), one)

    def restore(self, hazy: Tensor, haze: Haze, window: Window, detail: float = 1) -> Outputs[Tensor]:
        result = torch.lerp(hazy, self.dehazed(hazy), haze.strength)
        return self.invert(hazy, haze, window)._replace(final=result, coarse=result)

    def dehazed(self, hazy: Tensor) -> Tensor:
        """Run the module on a padded copy of N×3×H×W, and check what it gives."""
        padded = pad_to_multiple(hazy, self.alignment).contiguous()
        height, width = hazy.shape[2:]
        advice = _ADVICE if padded.shape[2] % 2 or padded.shape[3] % 2 else ""
        with user_code(self.name, advice):
            result = self.module(padded)
        if not isinstance(result, Tensor):
            raise DrnError(f"{self.name}: it must return one tensor, not a {type(result).__name__}")
        if result.shape != padded.shape:
            raise DrnError(f"{self.name}: it gives {tuple(result.shape)} for an input of {tuple(padded.shape)}{advice}")
        if not self.training and not result.isfinite().all():
            raise DrnError(f"{self.name}: it gives values that are not finite")
        return result[..., :height, :width].float()


class CustomObjective(Objective):
    network: CustomNet

    def terms(self, batch: Batch) -> dict[str, Tensor]:
        crop = batch.labelled.crop
        result = self.network.dehazed(crop.hazy)
        perceptual = {} if self.perceptual is None else {"perceptual": self.perceptual(result, crop.clear)}
        return {"image": losses.image_loss(result, crop)} | perceptual
