import json
import shutil
import sys
from pathlib import Path

import pytest
from scenes import TINY_DEFAULT, sets, write_pairs
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


@pytest.fixture
def train(drn):
    write_pairs("set", {f"{number}.png": f"{number}.png" for number in range(3)})
    settings = sets(*TINY_DEFAULT, "log_every=1", "validate_every=2")
    return lambda: drn("train", "--data=set", "--steps=2", "-o", "run", *settings)


def test_it_shows_the_log_once_after_a_resume_and_sample_pictures(drn, train):
    train()
    shutil.copy("run/checkpoint.pt", "early.pt")
    drn("train", "--resume", "--steps=4", "-o", "run")
    shutil.copy("early.pt", "run/checkpoint.pt")  # as if it was killed before it saved again
    drn("train", "--resume", "--steps=3", "-o", "run")
    events = EventAccumulator("run/tensorboard").Reload()
    log = [json.loads(line) for line in Path("run/log.jsonl").read_text().splitlines()]
    for group, name, steps in (("loss", "total", [1, 2, 3]), ("validation", "psnr", [2, 3])):
        points = events.Scalars(f"{group}/{name}")
        assert [point.step for point in points] == steps
        assert [point.value for point in points] == pytest.approx([line[group][name] for line in log if group in line])
    assert [(image.step, image.width) for image in events.Images("samples/1-set")] == [(2, 3 * 64), (3, 3 * 64)]


def test_training_does_without_it(train, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    train()
    assert Path("run/last.safetensors").exists()
    assert not Path("run/tensorboard").exists()
