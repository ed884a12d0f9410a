import numpy as np
import pytest
import torch
from scenes import TINY_DEFAULT, hazed, ramp, save, scene
from torch.utils.data import default_collate

from drncli.config.loading import load_config
from drncli.datasets.clear_images import find_clear_images
from drncli.datasets.example import Example
from drncli.datasets.samples import sample_of
from drncli.images.arrays import to_planes
from drncli.model.default.losses import chroma_loss, detail_losses, presence_loss, prior_losses
from drncli.model.losses import halo_loss, pixel_losses, reconstruction_loss
from drncli.model.objective import Batch
from drncli.model.results import Outputs, inverted
from drncli.physics.scattering import scatter
from drncli.synthesis.source import SyntheticSource
from drncli.training.batches import Batches
from drncli.training.optimizers import learning_rate
from drncli.training.processes import DistributedContext


def batch(labelled=True):
    t = np.exp(-ramp(64, 64))[None]
    labels = (t, np.full((3, 1, 1), 0.9)) if labelled else ()
    examples = [Example(to_planes(hazed(scene(n, 64, 64))), to_planes(scene(n, 64, 64)), *labels) for n in range(2)]
    return default_collate([sample_of(example, None, np.random.default_rng(0)) for example in examples])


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
    assert detail_losses(noise, truth)["detail"] > detail_losses(truth + 0.1, truth)["detail"] + np.log(25)


def test_texture_counts_by_its_amount_and_not_its_place():
    stripes = (torch.arange(33) % 2 / 10).expand(1, 3, 33, 33)
    assert detail_losses(0.1 - stripes, stripes)["texture"] == 0
    assert detail_losses(stripes * 0 + 0.05, stripes)["texture"] == pytest.approx(np.log(5), abs=0.05)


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
    network = config.model.build()
    objective, optimizer = network.objective(config, vgg), torch.optim.Adam(network.parameters(), 1e-4)
    objective(Batch(batch()))["total"].backward()
    optimizer.step()  # The layers that start at zero pass a gradient on only after this.
    optimizer.zero_grad()
    terms = objective(Batch(batch()))
    total = terms.pop("total")
    assert set(terms) == {"image", "transmission", "airlight", "perceptual", "reconstruction"}
    torch.testing.assert_close(total, sum(terms.values()) - 0.2 * terms["perceptual"])
    total.backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []


def test_the_papers_rate_falls_linearly_to_zero():
    settings = load_config("paper", ["steps=100"]).train
    assert [learning_rate(step, settings) for step in (0, 50, 100)] == pytest.approx([1e-4, 5e-5, 0])


def test_an_even_miss_is_no_halo():
    even, glow = torch.zeros(1, 3, 32, 32), torch.linspace(0, 0.2, 32)
    assert halo_loss(even + 0.1) < 1e-6
    assert halo_loss(even + glow) == pytest.approx(5 * 0.2 / 31, abs=1e-5)


def test_only_colour_counts_as_a_cast():
    grey = torch.full((1, 3, 16, 16), 0.1)
    assert chroma_loss(grey) < 1e-7
    assert chroma_loss(grey * torch.tensor([1, -1, 0]).view(3, 1, 1)) == pytest.approx(0.2 / 3)


@pytest.mark.parametrize(
    ("contrast", "t", "term", "sign"),
    [
        (0.1, 0.8, "dark_channel", 1),
        (0.1, 0.25, "dark_channel", -1),
        (0, 0.8, "dark_channel", 0),
        (0, 0.2, "flatness", -1),
    ],
)
def test_the_priors_thicken_haze_only_where_structure_is_still_veiled(contrast, t, term, sign):
    hazy = (0.5 + contrast * (torch.arange(32) % 2)).expand(1, 3, 32, 32)
    t = torch.full((1, 1, 32, 32), t, requires_grad=True)
    prior_losses(inverted(hazy, t, torch.tensor(0.9)), hazy, torch.ones_like(t))[term].backward()
    assert t.grad.sum().sign() == sign


def test_each_loss_of_the_default_model_has_a_key_and_every_parameter_a_gradient(tmp_path, nyu, vgg):
    save(tmp_path / "a.png", hazed(scene(0, 90, 120)))
    tiny = [setting for setting in TINY_DEFAULT if "pretrained" not in setting]
    config = load_config("default", [*tiny, "batch=8", "perceptual=1", "reconstruction=1", f"unlabelled={tmp_path}"])
    torch.manual_seed(0)
    network = config.model.build()
    trainable = {name: p for name, p in network.named_parameters() if p.requires_grad}
    for parameter in trainable.values():  # Layers that start at zero would stop the gradient at the first step.
        parameter.data += 0.02 * torch.randn_like(parameter)
    objective, source = network.objective(config, vgg), SyntheticSource(find_clear_images(nyu), config.haze, 0, 10)
    terms = objective(Batches([source], objective.spec, config, DistributedContext(torch.device("cpu")))[0])
    total, weights = terms.pop("total"), config.loss.model_dump()
    assert set(terms) == set(weights) - {"enhanced"}
    torch.testing.assert_close(total, sum(weights[name] * term for name, term in terms.items()))
    total.backward()
    assert [name for name, p in trainable.items() if p.grad is None or not p.grad.any()] == []


def test_pixels_that_are_not_scored_add_nothing():
    truth = batch().crop
    truth.image_weight[..., :16] = 0
    assert pixel_losses(off_by(truth, 0.1, 0, 0), truth)["image"] == pytest.approx(0.075)


@pytest.mark.parametrize("part", ["estimator", "classifier", "drn"])
def test_training_one_part_freezes_the_other(part):
    config = load_config("default", [*TINY_DEFAULT, f"part={part}"])
    network = config.model.build()
    network.objective(config, None)
    assert {name.partition(".")[0] for name, p in network.named_parameters() if p.requires_grad} == {part}


@pytest.fixture
def thumbnails(tmp_path, nyu):
    """The estimator's objective, and one sample with one real photo."""
    save(tmp_path / "a.png", hazed(scene(0, 90, 120)))
    settings = ["part=estimator", "batch=1", "unlabelled_batch=1", f"unlabelled={tmp_path}"]
    config = load_config("default", [*TINY_DEFAULT, *settings])
    objective = config.model.build().objective(config, None)
    torch.nn.init.normal_(objective.network.estimator.field.weight)  # At zero, t ignores the image.
    source = SyntheticSource(find_clear_images(nyu), config.haze, 0, 10)
    return objective, Batches([source], objective.spec, config, DistributedContext(torch.device("cpu")))[0]


def test_what_an_overlay_hides_adds_nothing(thumbnails):
    objective, drawn = thumbnails
    assert objective(drawn)["consistency"] > 0
    drawn.unlabelled.visible.zero_()
    assert [objective(drawn)[name] for name in ("consistency", "dark_channel", "flatness", "blotches")] == [0] * 4


def test_a_preview_is_drawn_to_the_photos_result_and_not_the_reverse(thumbnails, monkeypatch):
    objective, drawn = thumbnails
    drawn.labelled.preview[0] = torch.tensor([110, 150])
    estimate, estimates = objective._estimated, []
    monkeypatch.setattr(objective, "_estimated", lambda x: estimates.append(estimate(x)) or estimates[-1])
    [(of_photo, of_preview, _)] = torch.autograd.grad(objective(drawn)["preview"], estimates[0].coefficients)
    assert (bool(of_photo.any()), bool(of_preview.any())) == (False, True)


@pytest.mark.parametrize(("sign", "right"), [(1, True), (-1, False)])
def test_a_sample_counts_as_hazy_if_any_region_is(sign, right):
    truth = batch().crop
    hazy = truth.clear.clone()
    hazy[0, :, :8, :8] = 1 - hazy[0, :, :8, :8].round()
    logits = torch.tensor([4.0, -4, 4]).view(3, 1, 1, 1) * sign
    assert (presence_loss(logits[:2], truth._replace(hazy=hazy), logits[2:]) < 0.1) == right


@pytest.mark.parametrize(
    ("texture", "change", "costs"),
    [(0, (0, 0.05, 0), True), (0, (-0.1,) * 3, True), (0.3, (0, 0, 0.05), True), (0.3, (0, -0.05, -0.1), False)],
)
def test_a_real_photo_must_gain_no_tinge_and_keep_its_sky_bright(texture, change, costs):
    hazy = (0.8 - texture * torch.rand(1, 1, 32, 32, generator=torch.manual_seed(0))).expand(1, 3, 32, 32)
    outputs = inverted(hazy, torch.full((1, 1, 32, 32), 0.5), torch.tensor(0.8))
    outputs = outputs._replace(coarse=hazy + torch.tensor(change)[:, None, None])
    assert (prior_losses(outputs, hazy, torch.ones(1, 1, 32, 32))["blotches"] > 0.01) == costs
