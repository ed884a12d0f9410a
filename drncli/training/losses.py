"""The paper's five losses, and how each model's outputs meet them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drncli.config.schema import LossWeights
from drncli.data.samples import PREVIEW_SHARE, Patch, Sample
from drncli.model.backbone import imagenet_scaled
from drncli.model.default import DefaultNet
from drncli.model.results import Haze, Outputs, Window
from drncli.model.sampling import resize, whole
from drncli.physics.scattering import scatter, unscatter
from drncli.weights.pretrained import VGG16, load_pretrained, pretrained_file
from drncli.weights.store import Network


class PerceptualLoss(nn.Module):
    """L1 between ImageNet VGG16 features, summed over relu1_2 and relu2_2."""

    def __init__(self, local: str | None) -> None:
        super().__init__()
        from torchvision.models.vgg import cfgs, make_layers  # Seconds to import, and only needed here.

        self.features = make_layers(cfgs["D"][:5]).requires_grad_(False)
        path = pretrained_file(VGG16, "vgg", local)
        load_pretrained(VGG16, path, lambda state: self.load_state_dict({k: state[k] for k in self.state_dict()}))

    def forward(self, result: Tensor, truth: Tensor) -> Tensor:
        result, truth = imagenet_scaled(result), imagenet_scaled(truth)
        distances = []
        for stage in (self.features[:4], self.features[4:]):
            result, truth = stage(result), stage(truth)
            distances.append(F.l1_loss(result.float(), truth.float()))
        return distances[0] + distances[1]


def pixel_losses(outputs: Outputs, truth: Patch[Tensor]) -> dict[str, Tensor]:
    """The L1 terms. A sample without t or A adds nothing to that term."""
    return {
        "image": F.l1_loss(outputs.final, truth.clear),
        "transmission": ((outputs.transmission - truth.transmission).abs() * truth.transmission_weight).mean(),
        "airlight": ((outputs.airlight - truth.airlight).abs() * truth.airlight_weight).mean(),
    }


def reconstruction_loss(outputs: Outputs, hazy: Tensor) -> Tensor:
    """L1 between the input and the final image hazed again by Eq. 1, with the predicted t and A."""
    return F.l1_loss(scatter(outputs.final, outputs.transmission, outputs.airlight), hazy)


def detail_loss(result: Tensor, truth: Tensor) -> Tensor:
    """L1 with most of the error's smooth part taken out: that part is for t and A to mend."""
    error = result - truth
    smooth = F.interpolate(F.avg_pool2d(error, 8), error.shape[-2:], mode="bilinear")
    return (error - 0.85 * smooth).abs().mean()


def texture_loss(result: Tensor, truth: Tensor) -> Tensor:
    """L1 of the roughness of each 8×8 block. Under L1 alone, faint texture is smoothed away with the noise."""
    greys = torch.cat([result.mean(1, keepdim=True), truth.mean(1, keepdim=True)], 1)
    return torch.stack([F.avg_pool2d(greys.diff(dim=axis).abs(), 8).diff(dim=1).abs().mean() for axis in (2, 3)]).mean()


def halo_loss(result: Tensor, truth: Tensor) -> Tensor:
    """L1 of the error's steps between neighbours, at two scales: an even miss looks better than a patchy one."""
    error = result - truth
    return torch.stack(
        [e.diff(dim=axis).abs().mean() for e in (error, F.avg_pool2d(error, 4)) for axis in (2, 3)]
    ).sum()


class Objective(nn.Module):
    """A network with its losses: from a batch to the named terms and their weighted `total`."""

    def __init__(self, network: Network, weights: LossWeights, vgg: str | None) -> None:
        super().__init__()
        self.network = network
        self.weights = {
            **weights.model_dump(),
            "detail": weights.image,
            "halo": weights.image,
            "preview": weights.image / 2,
        }
        self.perceptual = PerceptualLoss(vgg) if weights.perceptual else None

    def forward(self, batch: Sample[Tensor]) -> dict[str, Tensor]:
        crop = batch.crop
        if isinstance(self.network, DefaultNet):
            outputs, terms = _on_thumbnail_and_crop(self.network, batch)
        else:
            outputs = self.network.restore(crop.hazy, self.network.estimate(crop.hazy), whole(crop.hazy))
            terms = pixel_losses(outputs, crop)
        if self.perceptual is not None:
            terms["perceptual"] = self.perceptual(outputs.final, crop.clear)
        if self.weights["reconstruction"]:
            terms["reconstruction"] = reconstruction_loss(outputs, crop.hazy)
        return {**terms, "total": torch.stack([self.weights[name] * terms[name] for name in terms]).sum()}


def _on_thumbnail_and_crop(network: DefaultNet, batch: Sample[Tensor]) -> tuple[Outputs, dict[str, Tensor]]:
    """t and A learn from the whole scene. The DRN learns from the crop, to mend what they leave."""
    scene, crop, count = batch.scene, batch.crop, len(batch.thumbnail)
    previewed = batch.preview[:, 0].nonzero()[:, 0].tolist()
    judged = network.estimate(torch.cat([batch.thumbnail, *(_preview(batch, index) for index in previewed)]))
    haze = Haze(*(part[:count] for part in judged))
    t, airlight = _maps(network, haze, scene)
    coarse = unscatter(scene.hazy, t, airlight)
    terms = pixel_losses(Outputs(coarse, coarse, t, airlight, coarse), scene)
    terms["halo"] = halo_loss(coarse, scene.clear)
    # A small copy of a photo must come out as the photo does.
    some = Patch(*(part[previewed] for part in scene))
    alike = unscatter(some.hazy, *_maps(network, Haze(*(part[count:] for part in judged)), some)) if previewed else 0
    terms["preview"] = (alike - coarse[previewed].detach()).abs().sum() / (coarse.numel() * PREVIEW_SHARE)
    with torch.no_grad():
        # The crop's own t and A where it has them: the estimate's errors would drown the detail.
        t, airlight = _maps(network, haze, crop)
        given = crop.transmission_weight.amax((1, 2, 3), keepdim=True) * crop.airlight_weight > 0
        t, airlight = torch.where(given, crop.transmission, t), torch.where(given, crop.airlight, airlight)
    outputs = network.fuse(crop.hazy, t, airlight)
    if network.has_detail:
        terms["detail"] = detail_loss(outputs.final, crop.clear) + 0.7 * texture_loss(outputs.final, crop.clear)
    return outputs, terms


def _preview(batch: Sample[Tensor], index: int) -> Tensor:
    """The thumbnail that a small copy of that sample would have."""
    thumbnail = batch.thumbnail[index, None]
    with torch.autocast(thumbnail.device.type, enabled=False):
        return resize(resize(thumbnail, *batch.preview[index].tolist()), *thumbnail.shape[2:])


def _maps(network: DefaultNet, haze: Haze, patch: Patch[Tensor]) -> tuple[Tensor, Tensor]:
    with torch.autocast(patch.hazy.device.type, enabled=False):
        return network.maps(patch.hazy, haze, Window(patch.rows, patch.columns))
