import numpy as np
import pytest
import torch
from scenes import hazed, ramp, scene
from torch.utils.data import default_collate

from drncli.config.loading import load_config
from drncli.data.example import Example, to_planes
from drncli.data.samples import crop_only, patch, positions
from drncli.model.results import Outputs
from drncli.physics.scattering import scatter
from drncli.training.losses import Objective, detail_loss, halo_loss, pixel_losses, reconstruction_loss, texture_loss
from drncli.training.optimizers import learning_rate
from drncli.weights.store import build


def batch(labelled=True):
    t = np.exp(-ramp(64, 64))[None]
    labels = (t, np.full((3, 1, 1), 0.9)) if labelled else ()
    places = positions(np.arange(64), 64)
    examples = [Example(to_planes(hazed(scene(n, 64, 64))), to_planes(scene(n, 64, 64)), *labels) for n in range(2)]
    return default_collate([crop_only(patch(example, places, places)) for example in examples])


def off_by(truth, image, t, airlight):
    final = truth.clear + image
    return Outputs(final, final, truth.transmission + t, truth.airlight + airlight, final)


def test_each_l1_term_measures_its_own_output():
    truth = batch().crop
    terms = pixel_losses(off_by(truth, 0.1, -0.2, 0.3), truth)
    assert {k: float(v) for k, v in terms.items()} == pytest.approx(
        {"image": 0.1, "transmission": 0.2, "airlight": 0.3}
    )


def test_a_set_without_t_or_airlight_trains_without_those_terms():
    truth = batch(labelled=False).crop
    terms = pixel_losses(off_by(truth, 0.1, -0.2, 0.3), truth)
    assert terms["transmission"] == terms["airlight"] == 0


def test_reconstruction_hazes_the_final_image_again():
    truth = batch().crop
    hazy = scatter(truth.clear, truth.transmission, truth.airlight)
    assert reconstruction_loss(off_by(truth, 0, 0, 0), hazy) == 0
    assert reconstruction_loss(off_by(truth, 0.1, 0, 0), hazy) == pytest.approx(0.1 * float(truth.transmission.mean()))


def test_detail_loss_weighs_noise_above_a_shift():
    truth = torch.zeros(1, 3, 32, 32)
    noise = 0.1 * torch.randn_like(truth).sign()
    assert detail_loss(noise, truth) > 5 * detail_loss(truth + 0.1, truth) > 0


def test_perceptual_loss_is_l1_on_imagenet_vgg16(vgg):
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torchvision.models.vgg import cfgs, make_layers
    from torchvision.transforms.functional import normalize

    state = load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    features = make_layers(cfgs["D"]).requires_grad_(False)
    features.load_state_dict({name: state[f"features.{name}"] for name in features.state_dict()})
    truth = batch().crop
    a, b = (normalize(x, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)) for x in (truth.hazy, truth.clear))
    expected = sum((features[:end](a) - features[:end](b)).abs().mean() for end in (4, 9))
    torch.testing.assert_close(vgg(truth.hazy, truth.clear), expected)


def test_the_papers_total_has_five_terms_and_reaches_every_parameter(vgg):
    config = load_config("paper")
    network = build(config.model)
    terms = Objective(network, config.loss, None)(batch())
    total = terms.pop("total")
    assert set(terms) == {"image", "transmission", "airlight", "perceptual", "reconstruction"}
    torch.testing.assert_close(total, sum(terms.values()) - 0.2 * terms["perceptual"])
    total.backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []


def test_the_papers_rate_falls_linearly_to_zero():
    settings = load_config("paper", ["steps=100"]).train
    assert [learning_rate(step, settings) for step in (0, 50, 100)] == pytest.approx([1e-4, 5e-5, 0])


def test_an_even_miss_is_no_halo():
    truth, glow = torch.rand(1, 3, 32, 32), torch.linspace(0, 0.2, 32)
    assert halo_loss(truth + 0.1, truth) < 1e-6
    assert halo_loss(truth + glow, truth) == pytest.approx(5 * 0.2 / 31, abs=1e-5)


def test_texture_counts_by_its_amount_and_not_its_place():
    stripes = (torch.arange(32) % 2 / 10).expand(1, 3, 32, 32)
    assert texture_loss(stripes.roll(1, 3), stripes) == 0
    assert texture_loss(torch.zeros_like(stripes), stripes) == pytest.approx(0.05)
