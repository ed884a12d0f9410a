"""What users stored with a release keeps opening. Add to `stored` for a new version; never change it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from drncli.config.loading import load_config, load_resolved
from drncli.config.migration import migrated_model
from drncli.model.default.config import DefaultModel
from drncli.training.request import Request

STORED = Path(__file__).with_name("stored")


def unpack(version):
    """Prepared sets are still at version 1."""
    shutil.copytree(STORED / "1/data", "data")
    shutil.copytree(STORED / str(version) / "run", "run")


def momenta():
    saved = torch.load("run/checkpoint.pt", weights_only=True)
    states = saved["optimizer"] if "version" in saved else saved["optimizers"][0]["state"]
    return torch.cat([state["momentum"].flatten() for state in states.values() if "momentum" in state])


@pytest.mark.parametrize(("version", "psnr"), [(1, 13.24), (2, 11.40), (3, 12.11)])
def test_stored_weights_score_a_stored_set_as_they_did(drn, version, psnr):
    unpack(version)
    report = json.loads(drn("evaluate", "--split", "testa", "--model", "run", "--json").out)
    assert (report["count"], report["psnr"]) == (1, pytest.approx(psnr, abs=0.1))


@pytest.mark.parametrize(("version", "psnr", "residual"), [("3-paper", 16.534, True), ("4", 14.567, False)])
def test_stored_paper_weights_and_configs_keep_their_enhancement(drn, version, psnr, residual):
    weights, config = STORED / version / "weights.safetensors", STORED / version / "config.yaml"
    report = json.loads(drn("evaluate", "--split", STORED / "1/data/TestA", "--model", weights, "--json").out)
    assert report["psnr"] == pytest.approx(psnr, abs=0.01)
    assert load_config(config) == load_resolved(config)
    assert load_resolved(config).model.residual == residual


@pytest.mark.parametrize("version", [1, 2, "checkpoint-2"])
def test_a_stored_run_resumes_with_its_optimisers_state(drn, version):
    unpack(version)
    old = momenta()
    assert "step 30 of 31" in drn("train", "--resume", "-o", "run", "--steps", 31).err
    states = torch.load("run/checkpoint.pt", weights_only=True)["optimizer"].values()
    assert {int(state["step"]) for state in states if "momentum" not in state} == {31}
    new = momenta()
    assert (new - 0.95 * old).norm() < 0.5 * old.norm()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_runs_config_means_the_same_as_a_config_file(version):
    path = STORED / str(version) / "run/config.yaml"
    config = load_config(path)
    assert config == load_resolved(path)
    assert (config.version, config.loss.halo, config.loss.preview, config.loss.detail) == (4, 1, 0.5, 0.01)
    assert (config.model.tone, config.loss.chroma, config.haze.fog) == [(False, 0, 0), (True, 1.5, 19)][version - 1]


def test_configs_written_by_hand_still_extend_their_preset(tmp_path):
    settings = ["tone=false", "chroma=2", "fog=40", "part=estimator"]
    assert load_config(STORED / "2/config.yaml") == load_config("finetune", settings)
    (path := tmp_path / "mine.yaml").write_text("version: 1\nmodel: {sdc: false}\nloss: {image: 2}\nhaze: {room: 1}\n")
    assert load_config(path) == load_config("default", ["sdc=false", "image=2", "room=1"])


@pytest.mark.parametrize("preset", [None, "default", "finetune"])
def test_training_from_version_1_weights_keeps_their_model(drn, preset):
    unpack(1)
    tiny = ["widths=[8,8,8,8]", "pretrained_features=false", "detail_width=8"]
    _, config, _ = Request(["traina"], None, preset, tiny, "run", False).new(Path("next"))
    assert (config.model.mobilenet, config.model.smoothing) == ("small", 0)


@torch.no_grad()
def test_a_model_that_names_no_mobilenet_computes_what_it_did():
    """Such weights are too large to keep here, so they are drawn by name. The values are those of 0.2.0."""
    network, rng = DefaultModel(**migrated_model({"widths": (8, 8, 8, 8)}, 1)).build().eval(), np.random.default_rng(0)
    for _, tensor in sorted(network.state_dict().items()):
        deviation = tensor[0].numel() ** -0.5 if tensor.ndim > 1 else 0.1
        tensor.copy_(torch.from_numpy(rng.normal(0, deviation, tensor.shape)))
    grid = network.estimate(torch.from_numpy(rng.random((1, 3, 256, 256), np.float32))).coefficients
    assert grid.mean((0, 2, 3)).tolist() == pytest.approx([-1.567995, -3.456374, 7.097301, -4.546327], abs=1e-4)


@pytest.mark.parametrize("version", ["", "version: 1\n"])
def test_a_config_that_set_every_kind_of_haze_gets_no_later_kind(tmp_path, version):
    mix = "haze: {room: 1, thin: 0, distance: 0, smog: 0, smoke: 0, night: 0, clear: 0}"
    (path := tmp_path / "rooms.yaml").write_text(version + mix)
    assert {kind: share for kind, share in load_config(path).haze if share} == {"room": 1}
    path.write_text(f"version: 2\n{mix}")
    assert load_config(path).haze.fog > 0


def test_a_config_of_version_3_keeps_its_classifier():
    config = load_resolved(STORED / "3/run/config.yaml")
    assert (config.model.classifier, config.loss.presence, config.loss.blotches) == (True, 0.1, 0.6)
    assert not load_resolved(STORED / "2/run/config.yaml").model.classifier
