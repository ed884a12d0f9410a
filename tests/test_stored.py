"""What users stored with a release keeps opening. Add to `stored` for a new version; never change it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from drncli.config.migration import migrated_model
from drncli.config.schema import DefaultModel
from drncli.training.request import Request


@pytest.fixture
def version_1(drn):
    shutil.copytree(Path(__file__).with_name("stored") / "1", ".", dirs_exist_ok=True)


def test_version_1_weights_score_a_version_1_set_as_they_did(drn, version_1):
    report = json.loads(drn("evaluate", "--split", "testa", "--model", "run", "--json").out)
    assert (report["count"], report["psnr"]) == (1, pytest.approx(13.24, abs=0.1))


def test_a_version_1_run_resumes(drn, version_1):
    assert "step 30 of 31" in drn("train", "--resume", "-o", "run", "--steps", 31).err


@pytest.mark.parametrize("preset", [None, "default", "finetune"])
def test_training_from_version_1_weights_keeps_their_model(version_1, preset):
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
    field = network.estimate(torch.from_numpy(rng.random((1, 3, 256, 256), np.float32))).coefficients
    assert field.mean((0, 2, 3)).tolist() == pytest.approx([-1.567995, -3.456374, 7.097301, -4.546327], abs=1e-4)
