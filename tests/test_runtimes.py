import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from scenes import hazed, save, scene

from drncli import Dehazer
from drncli.images.colour import Srgb
from drncli.inference.preparing import downsample
from drncli.inference.runtimes.onnx_runtime import DIGEST, FOLDER, OnnxRuntime, source_digest
from drncli.model.sampling import resize
from drncli.weights.store import load_network, save_weights


def tensor(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255


@pytest.fixture(scope="module")
def other_weights(tmp_path_factory):
    torch.manual_seed(0)
    network = load_network("default").requires_grad_(False)
    for parameter in network.parameters():
        parameter.mul_(1 + 0.05 * torch.randn_like(parameter))
    save_weights(network, path := tmp_path_factory.mktemp("weights") / "other.safetensors", 0)
    return path


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 700), (263, 341), (701, 530)])
@torch.no_grad()
def test_the_graphs_are_the_network(other_weights, size):
    dehazer, pixels = Dehazer(other_weights, "cpu", workers=2, tile=96), hazed(scene(1, *size))
    assert isinstance(dehazer.engine.runtime, OnnxRuntime)
    expected = load_network(other_weights)(tensor(pixels), 0.8)
    for ours, theirs in zip(dehazer.outputs(pixels, strength=0.8), expected, strict=True):
        message = "if DefaultNet has changed, run tools/build_graphs.py"
        np.testing.assert_allclose(ours, theirs[0].permute(1, 2, 0), atol=3e-4, err_msg=message)


def test_the_graphs_are_traced_from_todays_code():
    assert DIGEST.read_text().strip() == source_digest(), "run tools/build_graphs.py"


def test_an_edited_network_runs_on_torch_and_says_so(tmp_path):
    package = shutil.copytree(FOLDER.parents[1], tmp_path / "drncli", ignore=shutil.ignore_patterns("paper.safet*"))
    drn = package / "model/default/drn.py"
    drn.write_text(drn.read_text("utf-8").replace("self.draw.weight / 64", "self.draw.weight * 0"), "utf-8")
    program = """
import numpy as np
from drncli import Dehazer
image = np.random.default_rng(0).integers(150, 200, (60, 80, 3), np.uint8)
print(Dehazer(device="cpu").outputs(image, force=True).detail.any())
"""
    for folder, edited in ((FOLDER.parents[2], False), (tmp_path, True)):
        run = subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True, check=True)
        assert (run.stdout.strip(), "tools/build_graphs.py" in run.stderr) == (str(not edited), edited)


def test_the_graphs_hold_no_weights_and_no_source_paths():
    graphs = [path.read_bytes() for path in FOLDER.glob("*.onnx")]
    assert len(graphs) == 2
    assert all(len(graph) < 200_000 and b".py" not in graph for graph in graphs)


@pytest.mark.parametrize("command", [["dehaze", "a.jpg", "-o", "out"], ["detail-map", "a.jpg", "--sheet"]])
def test_photos_on_a_cpu_need_no_torch(tmp_path, hazy, command):
    save(tmp_path / "a.jpg", hazy)
    program = "import sys; sys.modules['torch'] = None; from drncli.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, *command, "--device", "cpu"], cwd=tmp_path, check=True)


def test_onnxruntime_keeps_no_telemetry(tmp_path, hazy):
    (home := tmp_path / "home").mkdir()
    command = [sys.executable, "-m", "drncli", "dehaze", save(tmp_path / "a.jpg", hazy), "-o", tmp_path / "out"]
    subprocess.run([*command, "--device", "cpu"], env={"HOME": str(home), "PATH": os.defpath}, check=True)
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    "size", [(3, 5), (40, 900), (900, 40), (64, 64), (100, 40), (100, 90), (128, 129), (777, 1001)]
)
@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 3), (np.uint8, 1), (np.uint16, 3)])
def test_the_thumbnail_is_the_one_that_the_exported_graph_takes(size, dtype, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, channels), np.uint8)
    stored = pixels.astype(dtype) * (np.iinfo(dtype).max // 255)
    expected = resize(tensor(pixels), 64, 64).expand(1, 3, -1, -1)
    np.testing.assert_allclose(downsample(stored, Srgb(stored.dtype), 64, 64), expected, atol=1e-4)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_can_use_and_drop_its_parents_dehazer():
    program = """
import os, signal, sys
import numpy as np
from drncli import Dehazer
from drncli.inference import engine

engine.cores = lambda: 4
image = np.full((40, 60, 3), 150, np.uint8)
dropped, kept = (Dehazer(device="cpu", workers=2, tile=16) for _ in range(2))
expected = dropped(image, strength=2)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(20)
assert (dropped(image, strength=2) == expected).all()
del dropped
"""
    subprocess.run([sys.executable, "-c", program], check=True)
