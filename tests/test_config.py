import re
from pathlib import Path

import pytest

from drncli.config.loading import dump_config, load_config
from drncli.errors import DrnError, UsageError
from drncli.training.request import Request


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("train:\n  lrr: 1\n", "train.lrr: unknown key"),
        ("train:\n  lr: 0.1\n  lr: 0.2\n", "'lr' is repeated"),
        ("train:\n  batch: 0\n", "train.batch"),
        ("train:\n  steps: yes\n", "'steps'"),
        ("train:\n  lr: .nan\n", "train.lr"),
        ("model:\n  kind: paper\n  pretrained_features: true\n", "model.pretrained_features"),
        ("haze: off\n", "'haze'"),
        ("version: 5\n", "version"),
        ("extends: mine.yaml\n", "leads back"),
        ("", "mapping"),
        ("train: !!python/object/apply:os.getcwd []\n", "cannot be read"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, text, named):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(DrnError, match=r"mine\.yaml") as error:
        load_config(path)
    assert named in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (path := tmp_path / "mine.yaml").write_bytes("extends: paper\r\ntrain:\r\n  lr: 3e-4\r\n".encode(encoding))
    assert load_config(path) == load_config("paper", ["train.lr=0.0003"])


def test_a_file_names_only_what_differs_from_its_kind_of_model(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("train:\n  steps: 7\n")
    assert load_config(path) == load_config("default", ["steps=7"])
    path.write_text("model:\n  kind: paper\n")
    assert load_config(path) == load_config("paper")


@pytest.mark.parametrize("setting", ["train.lrr=1", "lr", "lr=-1", "nothing=1", "train.lr.deep=1"])
def test_a_bad_override_is_wrong_usage(setting):
    with pytest.raises(UsageError, match=setting.partition("=")[0].removesuffix(".deep")):
        load_config("default", [setting])


def test_a_resolved_config_reads_back(tmp_path):
    config = load_config("no-sdc", ["lr=1e-5", "model.widths=[8,8,8,8]"])
    (path := tmp_path / "resolved.yaml").write_text(dump_config(config))
    assert load_config(path) == config


@pytest.mark.parametrize(
    ("preset", "overrides", "sigma"), [(None, [], 0.6), ("finetune", [], 0.6), ("finetune", ["smoothing=0"], 0)]
)
def test_trained_weights_keep_their_smoothing_unless_told(tmp_path, preset, overrides, sigma):
    _, config, _ = Request(["its"], None, preset, overrides, "default", False).new(tmp_path / "run")
    assert config.model.smoothing == sigma


@pytest.mark.parametrize(
    ("text", "steps"), [("1e5", 100_000), ("2.5E3", 2500), ("016", 16), ("019", 19), ("10_000", 10_000), ("0x10", 16)]
)
def test_numbers_mean_what_they_say(tmp_path, text, steps):
    (path := tmp_path / "mine.yaml").write_text(f"train:\n  steps: {text}\n")
    assert load_config(path).train.steps == load_config("default", [f"steps={text}"]).train.steps == steps


@pytest.mark.parametrize("text", ["1:30", "1e-1", "1,000", "1e999", "1.2.3e4"])
def test_what_is_not_a_whole_number_is_not_read_as_one(text):
    with pytest.raises(UsageError, match=r"train\.steps"):
        load_config("default", [f"steps={text}"])


def test_a_presets_name_in_capitals():
    assert load_config("Paper") == load_config("paper")


def test_a_section_with_no_keys_changes_nothing(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("extends:\nmodel:\nloss:\ntrain:\n  # steps: 5\n")
    assert load_config(path) == load_config("default")
    path.write_text("trian:\n")
    with pytest.raises(DrnError, match="trian: unknown key"):
        load_config(path)


def test_starting_weights_give_the_model_keys_that_no_file_does():
    start = load_config("no-drn", ["growth=4"]).model
    model = load_config("paper", start=start).model
    assert (model.growth, model.drn) == (4, True)
    assert load_config("default", start=start) == load_config("default")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_every_key_but_those_for_stored_weights_is_in_a_table_of_the_manual(preset):
    page = (Path(__file__).parents[1] / "docs/training.md").read_text("utf-8")
    rows = re.findall(r"^\|([^|]*)\|", page, re.MULTILINE)
    tree = load_config(preset).model_dump(exclude={"version"})
    unlisted = {key for section in tree.values() for key in section} - set(re.findall(r"`(\w+)`", "".join(rows)))
    stored_only = {"mobilenet", "smoothing", "trim_bars", "local_colour", "detail_pooling", "detail_opacity"}
    assert unlisted == (stored_only if preset == "default" else {"residual"})
