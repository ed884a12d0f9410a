"""What `drn train` keeps and says when it stops."""

import errno
import json
import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors import safe_open
from scenes import TINY_DEFAULT, sets, write_pairs
from test_weights import Trap

from drncli.cli.train import _quoted
from drncli.errors import DrnError
from drncli.training import loop, run_folder
from drncli.training.plots import plot_run
from drncli.training.run_folder import RunFolder
from drncli.weights.store import load_network, save_weights


@contextmanager
def files_limited_to(size):
    """As on a full disk, the write that crosses the limit is cut short, and the next one fails."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def advice(errors):
    """The arguments of the command that was printed to go on with."""
    return shlex.split(errors.partition("o on with: drn ")[2].splitlines()[0])


def test_a_full_disk_keeps_the_last_checkpoint_and_the_run_goes_on(drn, nyu):
    drn("train", "--data", nyu, "--steps", 2, "--max-minutes", 0, "-o", "my run", *sets(*TINY_DEFAULT))
    checkpoint = Path("my run/checkpoint.pt")
    before = checkpoint.read_bytes()
    with files_limited_to(len(before) * 3 // 4):
        errors = drn("train", "--resume", "-o", "my run", status=1).err
    assert f"{checkpoint}: cannot be written" in errors
    assert checkpoint.read_bytes() == before
    assert not list(checkpoint.parent.glob("*.part"))
    drn(*advice(errors))
    assert torch.load(checkpoint, weights_only=True)["step"] == 2


def test_a_full_disk_names_the_log_or_plot_and_spoils_neither(tmp_path):
    folder, record = RunFolder(tmp_path), {"step": 1, "loss": {"total": 0.5}}
    folder.log(record)
    plot_run([record], tmp_path)
    plot = (tmp_path / "losses.png").read_bytes()
    with pytest.raises(DrnError, match=r"losses\.png: cannot be written"), files_limited_to(len(plot) - 1):
        plot_run([record], tmp_path)
    with pytest.raises(DrnError, match=r"log\.jsonl: cannot be written"), files_limited_to(50):
        folder.log(record)
    assert (folder.records(), (tmp_path / "losses.png").read_bytes()) == ([record], plot)


def test_a_run_that_could_not_be_described_leaves_no_folder(drn, nyu, monkeypatch):
    write_text = run_folder.write_text

    def fill_up(path, text):
        if path.name == "run.json":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_text(path, text)

    monkeypatch.setattr(run_folder, "write_text", fill_up)
    assert "No space" in drn("train", "--data", nyu, "-o", "run", *sets(*TINY_DEFAULT), status=1).err
    assert not Path("run").exists()


def test_the_printed_command_resumes_whatever_drn_data_says(drn, monkeypatch):
    write_pairs("here/ITS", {"1_1_0.9.png": "1.png"})
    monkeypatch.setenv("DRN_DATA", "elsewhere")
    arguments = ["--data", "RESIDE", "--data-root", "here", "--steps", 3, "--max-minutes", 0, *sets(*TINY_DEFAULT)]
    resume = advice(drn("train", *arguments).err)
    assert "Stopped at step 2" in drn(*resume, "--max-minutes", 0).err
    Path("here").rename("elsewhere")
    assert "step 2 of 3" in drn(*resume).err


@pytest.mark.parametrize(
    ("path", "quoted"), [(r"runs\1", r"runs\1"), (r"C:\my runs\1", r'"C:\my runs\1"'), ("R&D", '"R&D"')]
)
def test_quoting_for_cmd_exe(monkeypatch, path, quoted):
    monkeypatch.setattr(sys, "platform", "win32")
    assert _quoted(path) == quoted


@pytest.mark.parametrize(("later", "said"), [(19.0, True), (21.0, False)])
def test_a_fine_tune_that_never_beat_its_start_says_so(drn, nyu, monkeypatch, later, said):
    arguments = ["train", "--data", nyu, "--steps", 1, *sets(*TINY_DEFAULT)]
    assert "never beat" not in drn(*arguments, "-o", "start").err
    scores = iter([20.0, later])
    monkeypatch.setattr(loop, "validate", lambda *_: {"psnr": next(scores), "ssim": 0.5})
    assert ("never beat its starting weights" in drn(*arguments, "--init", "start", "-o", "run").err) == said


def test_a_full_disk_keeps_the_earlier_weights(tmp_path):
    network, path = load_network("default"), tmp_path / "best.safetensors"
    path.write_bytes(b"earlier")
    with pytest.raises(DrnError, match=r"best\.safetensors: cannot be written"), files_limited_to(1000):
        save_weights(network, path, 1)
    assert path.read_bytes() == b"earlier"


def test_a_checkpoint_runs_no_code(drn, nyu):
    drn("train", "--data", nyu, "--steps", 1, "-o", "run", *sets(*TINY_DEFAULT))
    torch.save(Trap(), "run/checkpoint.pt")
    assert "checkpoint.pt: damaged" in drn("train", "--resume", "-o", "run", status=1).err
    assert not Path("sprung").exists()


def test_a_run_in_use_is_refused_until_it_is_free(drn, nyu, monkeypatch):
    monkeypatch.setattr(run_folder, "_LOCK_WAIT", 0)
    drn("train", "--data", nyu, "--steps", 2, "--max-minutes", 0, "-o", "run", *sets(*TINY_DEFAULT))
    with FileLock("run/.lock"):
        assert "another process" in drn("train", "--resume", "-o", "run", status=1).err
    assert "step 1 of 2" in drn("train", "--resume", "-o", "run").err


def test_best_holds_the_step_that_scored_highest(drn, nyu, monkeypatch):
    scores = iter([20.0, 22.0, 21.0])
    monkeypatch.setattr(loop, "validate", lambda *_: {"psnr": next(scores), "ssim": 0.5})
    drn("train", "--data", nyu, "--steps", 3, "-o", "run", *sets(*TINY_DEFAULT, "validate_every=1"))
    for name, step in (("best", 2), ("last", 3)):
        with safe_open(f"run/{name}.safetensors", "numpy") as file:
            assert json.loads(file.metadata()["drn"])["step"] == step
