"""A key that the model would ignore is refused where the user sets it."""

import shutil
from pathlib import Path

import pytest
from scenes import TINY_PAPER, sets
from test_resuming import STORED

from drncli.config.loading import dump_config, load_config, load_resolved, preset_names
from drncli.config.schema import Config
from drncli.errors import DrnError, UsageError
from drncli.model.default.config import DefaultModel
from drncli.model.paper.config import PaperModel
from drncli.sections import LossWeights
from drncli.training.request import Request

PAPERS_LOSSES = {"image", "transmission", "airlight", "perceptual", "reconstruction"}


def planned(config, *overrides, init=None):
    return Request(["its"], None, config and str(config), overrides, init, False).new(Path("no such run"))[1]


@pytest.mark.parametrize("key", sorted(LossWeights.model_fields.keys() - PAPERS_LOSSES - {"enhanced"}))
def test_every_loss_but_the_paper_models_own_is_the_default_models_alone(key):
    with pytest.raises(UsageError, match=f"command line: loss.{key} does not apply to the paper model$"):
        planned("paper", f"{key}=100")
    assert getattr(planned("default", f"{key}=100").loss, key) == 100
    assert planned("paper", f"{key}=0") == load_config("paper")


@pytest.mark.parametrize(
    ("config", "overrides", "said"),
    [
        ("paper-quick", ["unlabelled=missing"], "train.unlabelled does not apply to the paper model"),
        ("paper", ["train.unlabelled_batch=2"], "train.unlabelled_batch does not apply to the paper model"),
        ("paper", ["backbone=b"], "train.backbone does not apply to the paper model"),
        ("paper", ["distant=d"], "train.distant does not apply to the paper model"),
        ("paper", ["part=classifier"], "train.part=classifier does not apply to the paper model"),
        ("paper", ["loss={halo: 1}"], "loss.halo does not apply to the paper model"),
        ("paper", ["crop_share=0.5"], "train.crop_share does not apply without model.thumbnail"),
        ("default", ["enhanced=1"], "loss.enhanced does not apply to the default model"),
        ("no-drn", ["enhanced=1"], "loss.enhanced does not apply without model.drn"),
        ("default", ["estimator_lr_scale=0.5"], "train.estimator_lr_scale does not apply to the default model"),
        ("default", ["crop_share=0.5"], "train.crop_share does not apply to the default model"),
        ("default", ["drn=false", "texture=1"], "loss.texture does not apply without model.drn"),
        ("default", ["classifier=false", "presence=1"], "loss.presence does not apply without model.classifier"),
    ],
)
def test_the_setting_is_named_with_the_cause(config, overrides, said):
    with pytest.raises(UsageError) as error:
        planned(config, *overrides)
    assert str(error.value) == f"the command line: {said}"


@pytest.mark.parametrize(
    ("config", "overrides"),
    [
        *((name, []) for name in preset_names()),
        ("default", ["drn=false", "classifier=false"]),
        ("default", ["part=classifier"]),
        ("paper", ["part=drn", "vgg=v"]),
        ("paper-quick", ["crop_share=0.5"]),
        ("paper-quick", ["thumbnail=null"]),
    ],
)
def test_what_applies_and_what_a_preset_sets_are_taken(config, overrides):
    assert planned(config, *overrides) == load_config(config, overrides)


def test_the_file_that_sets_the_key_is_named(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: paper\nloss: {halo: 2}\n")
    (mine := tmp_path / "mine.yaml").write_text("extends: base.yaml\n")
    with pytest.raises(DrnError, match=r"base\.yaml: loss\.halo does not apply"):
        planned(mine)


def test_the_starting_weights_decide_the_model():
    with pytest.raises(UsageError, match=r"loss\.halo does not apply to the paper model"):
        planned(None, "halo=100", init="paper")


@pytest.mark.parametrize("command", ["train --data traina --config paper", "ablate --steps 1"])
def test_nothing_is_written_for_a_refused_key(drn, command):
    shutil.copytree(STORED / "1/data", "data")
    assert "loss.halo does not apply" in drn(*command.split(), "--set", "halo=100", "-o", "run", status=2).err
    assert not Path("run").exists()


@pytest.mark.parametrize("part", ["all", "drn"])
def test_a_missing_folder_of_unlabelled_photos_is_refused(part):
    with pytest.raises(DrnError, match=r"missing: no such folder\. train\.unlabelled"):
        planned("default", f"part={part}", "unlabelled=missing")


def test_a_run_that_began_with_such_keys_still_opens(drn, nyu):
    arguments = ["train", "--data", nyu, "--config", "l1-only", "--steps", 2, "-o", "run", *sets(*TINY_PAPER)]
    drn(*arguments, "--max-minutes", 0)
    config = load_config(path := Path("run/config.yaml"), ["halo=100"])
    path.write_text(dump_config(config))
    assert "step 1 of 2" in drn(*arguments, "--set", "halo=100", "--resume").err
    assert planned(path) == load_resolved(path) == config


@pytest.mark.parametrize("model", [DefaultModel, PaperModel])
def test_a_model_declares_only_keys_that_exist(model):
    tree = Config(model=model()).model_dump()
    for setting, needed in model.uses.items():
        section, key = setting.partition("=")[0].split(".")
        assert key in tree[section]
        assert needed is None or needed in tree["model"]
