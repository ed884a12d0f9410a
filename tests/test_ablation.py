from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scenes import TINY_PAPER, sets

from drncli.config.loading import load_config
from drncli.training.ablation import comparison_rows
from drncli.weights.store import save_weights


@pytest.fixture
def prepared(drn, nyu, vgg):
    drn("prepare", nyu, "-o", "data", "--per-frame", 1)


def test_ablate_prints_each_variant_with_its_spread(drn, prepared):
    arguments = ["ablate", "--seeds", 2, "-o", "runs", *sets(*TINY_PAPER)]
    printed = drn(*arguments, "--steps", 1).out
    assert sum(line.count("±") == 3 for line in printed.splitlines()) == 5
    for variant in ("no-drn", "no-sdc", "l1-only", "l1-perceptual", "paper"):
        ran, preset = load_config(f"runs/{variant}-seed0/config.yaml"), load_config(variant, TINY_PAPER)
        assert (ran.model, ran.loss) == (preset.model, preset.loss)
    assert drn(*arguments, "--steps", 1).out == printed
    drn(*arguments, "--steps", 2, status=2)


def test_variants_start_from_one_estimator_and_train_it_with_the_papers_baseline(drn, prepared):
    save_weights(load_config("paper-quick", [*TINY_PAPER, "residual=true"]).model.build(), Path("old.safetensors"), 0)
    arguments = ["--config", "paper-quick", "--init", "old.safetensors", "--variant", "no-drn", "--seeds", 1]
    assert "end to end" in drn("ablate", *arguments, "--steps", 2, "-o", "runs", *sets("batch=2", "crop=32")).out
    for variant in ("no-drn", "paper"):
        ended, began = load_file(f"runs/{variant}-seed0/last.safetensors"), load_file("old.safetensors")
        for name in ("transmission.stem.0.weight", "airlight.downs.0.weight"):
            assert 0 < (ended[name] - began[name]).abs().max() < 0.001
        assert ended["enhance.0.weight"].shape[1] == 3


def test_branches_share_one_frozen_estimator_and_learn_the_rest_anew(drn, prepared):
    def save_trained(seed):
        torch.manual_seed(seed)
        network = load_config("paper-quick", TINY_PAPER).model.build()
        network.fusion.bias.data += 1
        save_weights(network, Path("trained.safetensors"), 0)

    save_trained(0)
    arguments = ["ablate", "--config", "paper-quick", "--init", "trained.safetensors", "--variant", "no-sdc"]
    arguments += ["--seeds", 1, "--steps", 2, "-o", "runs", *sets("batch=2", "crop=32", "part=drn")]
    drn(*arguments)
    assert {path.name for path in Path("runs").glob("*-seed0")} == {"no-sdc-seed0", "paper-seed0"}
    estimator = {
        k: v for k, v in load_file("trained.safetensors").items() if k.startswith(("transmission", "airlight"))
    }
    for variant in ("no-sdc", "paper"):
        ended = load_file(f"runs/{variant}-seed0/last.safetensors")
        torch.testing.assert_close({name: ended[name] for name in estimator}, estimator, atol=0, rtol=0)
        assert 0 < ended["fusion.bias"].abs().max() < 0.1
    save_trained(1)
    assert "another --init" in drn(*arguments, status=2).err


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--variant", "no-vgg"], "--variant no-vgg"),
        (["--config", "no-drn"], "whole network"),
        (["--config", "default"], "whole network"),
        (["--init", "default"], "another model"),
        (["--init", "dcp"], "not a trained network"),
    ],
)
def test_what_cannot_be_ablated_is_refused_before_training(drn, prepared, more, cause):
    assert cause in drn("ablate", "--steps", 1, "-o", "runs", *more, status=2).err
    assert not Path("runs").exists()


def test_the_interval_is_of_paired_differences():
    rng = np.random.default_rng(0)
    full = np.stack([rng.uniform(15, 35, 40), np.full(40, 0.9)], 1)
    worse = full - np.stack([rng.normal(0.5, 0.1, 40), np.zeros(40)], 1)
    row, own = comparison_rows({"no-drn": [worse], "paper": [full]}, [str(n // 4) for n in range(40)])
    low, high = map(float, row[4].split(" to "))
    assert -0.6 < low < float(row[3]) < high < -0.4
    assert own[3:] == ["+0.000", ""]
