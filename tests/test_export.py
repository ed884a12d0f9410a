import json

import numpy as np
import onnxruntime
import pytest
from scenes import gap, hazed, scene, write_pairs

from drncli.export import export_onnx


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    export_onnx("default", path := tmp_path_factory.mktemp("export") / "drn.onnx")
    return path


@pytest.mark.parametrize(
    ("size", "strength"),
    [((1, 1), 1), ((3, 2), 1), ((97, 131), 0.5), ((256, 256), 0), ((460, 620), 1), ((1201, 901), 1)],
)
@pytest.mark.parametrize("beta", [0.5, 2])
def test_it_matches_dehaze_within_one_level(graph, dehazer, size, strength, beta):
    image = hazed(scene(0, *size), beta=beta)
    inputs = {"image": (image / np.float32(255)).transpose(2, 0, 1)[None], "strength": np.float32([strength])}
    result = onnxruntime.InferenceSession(graph).run(None, inputs)[0]
    assert gap((result[0].transpose(1, 2, 0) * 255).round(), dehazer(image, strength=strength)) <= 1


def test_it_holds_no_source_paths(graph):
    assert b"drncli/" not in graph.read_bytes()


def test_other_models_are_refused(drn):
    assert "default kind" in drn("export", "--model", "dcp", status=2).err


def test_evaluate_scores_it_as_dehaze_writes(drn, graph):
    write_pairs("set", {"1.png": "1.png"})
    drn("dehaze", "set/hazy", "-o", "out")
    report = json.loads(drn("evaluate", "--split=set", "--model", graph, "--predictions=out", "--json").out)
    assert report["psnr"] == pytest.approx(report["methods"][1]["psnr"], abs=0.02)
    assert report["tone"] == "auto"


def test_an_existing_file_is_not_replaced_unasked(drn, tmp_path):
    (path := tmp_path / "drn.onnx").write_bytes(b"mine")
    assert "--overwrite" in drn("export", status=1).err
    assert path.read_bytes() == b"mine"
