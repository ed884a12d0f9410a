"""How the paper's network is trained."""

import math
from typing import TYPE_CHECKING

from torch import Tensor, nn

from drncli.datasets.samples import Patch, SampleSpec
from drncli.model import losses
from drncli.model.objective import Batch, Objective, subsampled_window
from drncli.model.results import Haze, Outputs, Window
from drncli.sections import BaseConfig

if TYPE_CHECKING:
    from drncli.model.paper.network import PaperNet


class PaperObjective(Objective):
    """With `model.thumbnail`, t and A learn from whole scenes, and the rest from crops of some of those scenes.

    Depth cannot be told from a crop, and the DRN is too slow to run on a whole scene.
    """

    network: "PaperNet"

    def __init__(self, network: "PaperNet", config: BaseConfig, perceptual: nn.Module | None) -> None:
        super().__init__(network, config, perceptual)
        self._part, self._crop_share = config.train.part, config.train.crop_share
        for name, layer in network.named_children():
            if self._part == ("drn" if name in network.estimators else "estimator"):
                layer.requires_grad_(False)
        if network.thumbnail:
            self.spec = SampleSpec(config.train.crop, network.thumbnail, nested=True)

    def terms(self, batch: Batch) -> dict[str, Tensor]:
        self.network.transmission.train(self._part != "drn")  # Batch norm's statistics are frozen with the weights.
        if self.spec.thumbnail is None:
            return super().terms(batch)
        crops, thumbnails, subsampled, _, place = batch.labelled
        haze = self.network.estimate(thumbnails)
        window = subsampled_window(self.spec.thumbnail, thumbnails)
        terms = losses.pixel_losses(self.network.invert(subsampled.hazy, haze, window), subsampled)

        count = math.ceil(len(thumbnails) * self._crop_share)
        crop, haze = Patch(*(part[:count] for part in crops)), Haze(*(part[:count] for part in haze))
        outputs = self.network.restore(crop.hazy, haze, Window(*place[:count].unbind(1)))
        on_crops = {"image": losses.image_loss(outputs.final, crop)} | self._on_final(outputs, crop)
        return terms | {name: terms.get(name, 0) + loss * count / len(thumbnails) for name, loss in on_crops.items()}

    def _on_final(self, outputs: Outputs[Tensor], crop: Patch[Tensor]) -> dict[str, Tensor]:
        terms = super()._on_final(outputs, crop)
        # Without this term the DRN and the enhancement may each learn an error that the other cancels.
        if self.weights["enhanced"] and self.network.has_detail:
            terms["enhanced"] = losses.image_loss(outputs.final - outputs.detail, crop)
        return terms
