from pathlib import Path

import pytest
import torch
from scenes import TINY_DEFAULT, TINY_PAPER, gap, hazed, load, scene, sets

from drncli import Dehazer

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.mark.parametrize("model", ["default", "dcp"])
def test_dehaze_agrees_with_the_cpu(model):
    image = hazed(scene(0, 1700, 2500))
    assert gap(Dehazer(model, "cuda")(image), Dehazer(model, "cpu")(image)) <= 2


def test_prepare_agrees_with_the_cpu(drn, nyu):
    for device in ("cpu", "cuda"):
        drn("prepare", nyu, "-o", device, "--device", device)
    assert max(gap(load(p), load(Path("cuda", *p.parts[1:]))) for p in Path("cpu").rglob("*.png")) <= 1


@pytest.mark.parametrize(("config", "tiny"), [("default", TINY_DEFAULT), ("l1-only", TINY_PAPER)])
def test_mixed_precision_training_agrees_with_the_cpu(drn, nyu, hazy, config, tiny):
    for device in ("cpu", "cuda"):
        drn("train", "--data", nyu, "--config", config, "--steps", 5, "-o", device, "--device", device, *sets(*tiny))
    on_cpu, on_gpu = (Dehazer(Path(device, "last.safetensors"), device)(hazy) for device in ("cpu", "cuda"))
    assert abs(on_gpu.mean() - on_cpu.mean()) < 3
