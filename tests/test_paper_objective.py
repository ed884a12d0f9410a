"""The paper's network trained on thumbnails, with crops nested in them."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import TINY_PAPER, randomise_last_layers, save

from drncli.config.loading import load_config
from drncli.datasets.catalogue import paired_set
from drncli.datasets.clear_images import find_clear_images
from drncli.datasets.manifest import read_manifest
from drncli.datasets.paired import PairedSource
from drncli.datasets.samples import SampleSpec
from drncli.model.results import Window
from drncli.model.sampling import upsample
from drncli.physics.scattering import scatter
from drncli.synthesis.source import SyntheticSource
from drncli.training.batches import Batches
from drncli.training.processes import DistributedContext
from drncli.training.state import State


@pytest.fixture
def synthetic(nyu):
    return SyntheticSource(find_clear_images(nyu), load_config("paper").haze, 0, 10)


def misplacement(source):
    """In levels: how far crops are from the thumbnail's pixels at their places."""
    errors = []
    for rng in map(np.random.default_rng, range(8)):
        sample = source.draw(rng, rng, SampleSpec(32, 64, nested=True))
        there = upsample(sample.thumbnail[None], Window(*sample.place[:, None]))[0]
        errors.append(np.abs(there - sample.crop.hazy).mean() * 255)
    return max(errors)


@pytest.mark.parametrize("size", [(200, 300), (900, 1200)])
def test_a_pairs_crop_lies_where_its_place_says(tmp_path, size):
    rows, columns = np.indices(size) * 255 // np.array(size)[:, None, None]
    for part in ("hazy/1_1.png", "clear/1.png"):
        save(tmp_path / "ITS" / part, np.dstack([rows, columns, rows]).astype(np.uint8))
    assert misplacement(PairedSource("its", paired_set("its", tmp_path).pairs, 0, 10)) < 0.7


def test_a_synthetic_crop_lies_where_its_place_says(synthetic):
    assert misplacement(synthetic) < 0.01


def test_a_remixed_pair_has_the_haze_of_any_pair_and_obeys_eq_1(drn, nyu):
    drn("prepare", nyu, "-o", "data", "--per-frame", 1)
    pairs = paired_set("traina", Path("data")).pairs
    betas = {float(np.float32(entry.airlight)): entry.beta for entry in read_manifest(Path("data/TrainA")).entries}
    sources, met = [PairedSource("traina", pairs, 0, 10, remix) for remix in (False, True)], set()
    for seed in range(12):
        own, mixed = (s.draw(*map(np.random.default_rng, (0, seed)), SampleSpec(32, 64, nested=True)) for s in sources)
        for before, after in ((own.crop, mixed.crop), (own.subsampled, mixed.subsampled)):
            airlights = [float(patch.airlight[0, 0, 0]) for patch in (before, after)]
            denser = betas[airlights[1]] / betas[airlights[0]]
            np.testing.assert_allclose(after.transmission, before.transmission**denser, atol=0.01)
            hazy = scatter(before.clear, after.transmission, after.airlight)
            np.testing.assert_allclose(after.hazy, hazy, atol=0.51 / 255)
            met.add(airlights[1])
    assert len(met) > 4


def test_an_augmented_scene_varies_alike_in_its_crop_and_thumbnail_and_keeps_black_and_white(drn):
    levels = np.full((300, 400, 3), (60, 120, 180), np.uint8)
    levels[:, 150:200], levels[:, 200:250] = 0, 255
    for number in range(2):
        save(f"nyu/{number}.jpg", levels)
        save(f"nyu/{number}.png", np.full((300, 400), 255, np.uint8))
    drn("prepare", "nyu", "-o", "data", "--recipe", "its", "--per-frame", 1)
    source, orders = PairedSource("its", paired_set("its", Path("data")).pairs, 0, 10, True, True), set()
    for rng in map(np.random.default_rng, range(12)):
        crop, _, small, _, place = source.draw(rng, rng, SampleSpec(32, 128, nested=True))
        for patch in (crop, small):
            np.testing.assert_allclose(patch.hazy, scatter(*patch[1:4]), atol=0.51 / 255)
        assert np.median(abs(upsample(small.clear[None], Window(*place[:, None]))[0] - crop.clear)) < 0.5 / 255
        assert (small.clear.min(), small.clear.max()) == (0, 1)
        assert np.ptp(small.clear[1, :, 0]) > 1 / 255
        orders.add(tuple(small.clear[:, 0, 0].argsort()))
    assert len(orders) > 3


def test_most_augmented_thumbnails_hold_two_scenes_in_one_haze_and_a_crop_stays_in_its_own(drn):
    for number, level in enumerate((30, 220)):
        save(f"nyu/{number}.jpg", np.full((100, 120, 3), level, np.uint8))
        save(f"nyu/{number}.png", np.full((100, 120), 255, np.uint8))
    drn("prepare", "nyu", "-o", "data", "--recipe", "its", "--per-frame", 1)
    source, mixed = PairedSource("its", paired_set("its", Path("data")).pairs, 0, 10, True, True), 0
    for rng in map(np.random.default_rng, range(60)):
        crop, _, small, _, place = source.draw(rng, rng, SampleSpec(32, 128, nested=True))
        assert np.ptp(small.transmission) < 0.01
        assert abs(upsample(small.clear[None], Window(*place[:, None]))[0] - crop.clear).mean() < 0.02
        mixed += np.ptp(small.clear) > 0.5
    assert 12 < mixed < 30  # Half of the other pairs show the same scene.


def test_the_enhanced_loss_sees_an_error_that_the_drn_cancels(synthetic):
    config = load_config("paper-quick", [*TINY_PAPER, "perceptual=0", "enhanced=1", "crop_share=1"])
    objective = (network := config.model.build()).objective(config, None)
    batch = Batches([synthetic], objective.spec, config, DistributedContext(torch.device("cpu")))[0]
    before = objective(batch)
    network.fusion.bias.data += 2
    network.drn.head[-1].bias.data -= 2
    after = objective(batch)
    torch.testing.assert_close(after["image"], before["image"])
    assert after["enhanced"] > before["enhanced"] + 0.5


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_the_estimators_learn_at_their_share_of_the_rate(optimizer):
    def steps(scale):
        torch.manual_seed(0)
        settings = ["widths=[16,16,16,16]", f"optimizer={optimizer}", "lr=0.01", f"estimator_lr_scale={scale}"]
        config = load_config("paper", settings)
        state = State(network := config.model.build(), config.train, torch.float32)
        before = copy.deepcopy(network.state_dict())
        for parameter in network.parameters():
            parameter.grad = torch.randn_like(parameter)
        state.update()
        return {name: (parameter - before[name]).norm().item() for name, parameter in network.named_parameters()}

    whole, scaled = steps(1), steps(0.1)
    for name, step in whole.items():
        share = 0.1 if name.startswith(("transmission", "airlight")) else 1
        assert scaled[name] == pytest.approx(share * step, rel=0.01), name


@pytest.mark.parametrize(
    ("part", "learning"),
    [
        ("all", {"transmission", "airlight", "enhance", "drn", "fusion"}),
        ("estimator", {"transmission", "airlight"}),
        ("drn", {"enhance", "drn", "fusion"}),
    ],
)
def test_five_losses_reach_every_parameter_of_the_part(synthetic, vgg, part, learning):
    config = load_config("paper-quick", [*TINY_PAPER, "batch=4", f"part={part}"])
    torch.manual_seed(0)
    network = config.model.build()
    randomise_last_layers(network)
    objective = network.objective(config, vgg)
    terms = objective(Batches([synthetic], objective.spec, config, DistributedContext(torch.device("cpu")))[0])
    assert set(terms) == {"total", *(name for name, weight in config.loss if weight)}
    terms["total"].backward()
    reached = {name for name, p in network.named_parameters() if p.grad is not None and p.grad.any()}
    assert reached == {name for name, _ in network.named_parameters() if name.partition(".")[0] in learning}
