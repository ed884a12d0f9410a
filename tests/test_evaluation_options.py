"""What `drn evaluate` offers for comparing with papers: more measures, others' networks and results, and costs."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from scenes import TINY_PAPER, hazed, load, needs_fade, save, scene, write_pairs
from skimage import color, metrics

from drncli.config.loading import load_config
from drncli.evaluation import scoring
from drncli.evaluation.complexity import complexity_of, torch_multiply_adds
from drncli.evaluation.onnx_network import onnx_method
from drncli.inference.engine import Engine
from drncli.weights import pretrained
from drncli.weights.reading import read_weights
from drncli.weights.store import save_weights

NAMES = {"1400_1.png": "1400.png", "1400_10.png": "1400.png", "part/1401_1.jpg": "1401.png"}


@pytest.fixture
def evaluate(drn):
    write_pairs("set", NAMES)

    def run(*arguments, status=0):
        done = drn("evaluate", "--split", "set", "--json", *arguments, status=status)
        return done.err if status else {**json.loads(done.out), "notes": done.err}

    return run


def network(body, inputs="float[1, 3, H, W] x", path="net.onnx", external=False, **weights):
    model = parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> net ({inputs}) => (float[N, C, R, S] y) {{ {body} }}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(array), name) for name, array in weights.items())
    onnx.save(model, path, save_as_external_data=external, location=f"{path}.data", size_threshold=0)
    return Path(path)


def test_y_measures_match_scikit_image_and_reach_every_report(evaluate):
    asked = ["--metric=ssim-y", "--metric=psnr-y", "--metric=PSNR_Y", "--metric=psnr"]
    report = evaluate(*asked, "--predictions=set/hazy", "--csv=a.csv", "--markdown=a.md", "--report=a.html")
    truth, result = (color.rgb2ycbcr(load(path))[..., 0] for path in ("set/clear/1400.png", "set/hazy/1400_1.png"))
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255}
    first = report["methods"][0]["images"][0]
    assert first["psnr_y"] == pytest.approx(metrics.peak_signal_noise_ratio(truth, result, data_range=255))
    assert first["ssim_y"] == pytest.approx(metrics.structural_similarity(truth, result, **options))
    assert Path("a.csv").read_text().startswith("name,scene,method,psnr,ssim,ciede2000,ssim_y,psnr_y,protocol")
    assert all(f"{report['psnr_y']:.2f}" in Path(name).read_text() for name in ("a.md", "a.html"))


def test_lpips_takes_a_local_vgg_where_there_is_no_download(evaluate, vgg, monkeypatch):
    def unreachable(*_):
        raise OSError("no route")

    local = pretrained.pretrained_file(pretrained.VGG16, "vgg")
    monkeypatch.setattr(pretrained, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(pretrained, "hf_hub_download", unreachable)
    assert "no route\nFetch its model.safetensors elsewhere and pass --vgg" in evaluate("--metric=lpips", status=1)
    report = evaluate("--metric=lpips", "--vgg", local, "--limit=1")
    assert 0 < report["lpips"] < report["input"]["lpips"]


@needs_fade
def test_sets_without_truths_take_fade_and_brisque(drn, hazy):
    save("photos/a.png", hazy)
    arguments = ["evaluate", "--hazy=photos", "--metric=fade", "--metric=brisque"]
    report = json.loads(drn(*arguments, "--json").out)
    assert report["fade"] < report["input"]["fade"]
    assert 0 < report["brisque"] < 100
    assert "has no truths, so pick from fade, brisque" in drn(*arguments, "--metric=lpips", status=2).err
    save("photos/blank.png", np.zeros_like(hazy))
    assert "blank.png: BRISQUE is undefined" in drn("evaluate", "--hazy=photos", "--metric=brisque", status=1).err


@pytest.mark.parametrize(("name", "module"), [("lpips", "torchmetrics"), ("fade", "pyfade"), ("brisque", "brisque")])
def test_a_missing_extra_is_named(evaluate, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"drncli[{name}]" in evaluate("--metric", name, "--predictions=set/hazy", status=1)


@pytest.mark.parametrize("pattern", ["{}_FFA.png", "out_{}.png", "x{}y.PNG", "{}.png_0.png"])
def test_predictions_may_share_a_prefix_or_suffix(evaluate, pattern):
    for number, name in enumerate(NAMES):
        save(f"plain/{Path(name).stem}.png", result := hazed(scene(0), beta=number / 4))
        save(Path("theirs", pattern.format(Path(name).stem)), result)
    for limit in range(1, 4):
        plain, theirs = evaluate("--predictions=plain", "--predictions=theirs", f"--limit={limit}")["methods"]
        assert theirs["images"] == plain["images"]
    Path("theirs", pattern.format("1400_1")).unlink()
    assert evaluate("--predictions=theirs", status=1).endswith("share:\n  1400_1.png has no prediction\n")


def test_an_affix_never_splits_a_number_and_two_are_an_error(drn):
    write_pairs("set", {"1400_1.png": "1400.png"})
    arguments = ["evaluate", "--split=set", "--predictions=theirs"]
    for name in ("1400_10_FFA.png", "11400_1_FFA.png"):
        save(f"theirs/{name}", scene(0))
    assert "has no prediction" in drn(*arguments, status=1).err
    save("theirs/1400_1_FFA.png", scene(0))
    assert "its files are named NAME_FFA" in drn(*arguments).out
    save("theirs/1400_1_trans.png", scene(0))
    assert "NAME_FFA\n  NAME_trans" in drn(*arguments, status=1).err


def test_saved_results_score_the_same_and_each_is_made_once(evaluate, monkeypatch):
    calls, restore = [], Engine.restore
    monkeypatch.setattr(Engine, "restore", lambda *arguments: calls.append(1) or restore(*arguments))
    alone = evaluate("--save=one", "--metric=psnr-y")
    assert len(calls) == len(NAMES)
    assert Path("one/part/1401_1.png").read_bytes().startswith(b"\x89PNG")
    both = evaluate("--model=default", "--model=dcp", "--save=two")
    again = evaluate("--predictions=one", "--predictions=two/default", "--predictions=two/dcp")
    assert [m["psnr"] for m in again["methods"]] == [m["psnr"] for m in (alone, *both["methods"])]


def test_images_after_the_timed_ones_get_the_same_scores_in_the_same_order(evaluate, monkeypatch):
    evaluate("--csv=timed.csv")
    monkeypatch.setattr(scoring, "_TIMED_CASES", 1)
    assert evaluate("--csv=rest.csv", "--report=rest.html")["seconds_per_image"] > 0
    timed, rest = (
        [tuple(row[:6]) for row in csv.reader(Path(name).read_text().splitlines()[1:])]
        for name in ("timed.csv", "rest.csv")
    )
    assert rest == timed
    assert len(set(rest)) == 2 * len(NAMES)


def test_saving_replaces_nothing_and_stays_out_of_the_set(evaluate):
    mine = save("out/1400_10.png", scene(3))
    assert str(mine) in evaluate("--save=out", status=1)
    assert list(Path("out").iterdir()) == [mine]
    assert np.array_equal(load(mine), scene(3))
    for folder in ("set/hazy/new", "set/clear"):
        assert "would mix" in evaluate("--save", folder, status=2)
    assert "runs none" in evaluate("--save=new", "--predictions=set/hazy", status=2)
    save("set/hazy/1400_1.jpg", scene(0))
    assert "two results" in evaluate("--save=new", status=2)


def test_an_onnx_network_is_scored_and_counted(evaluate):
    network(
        "y = Conv <pads = [1, 1, 1, 1]> (x, w)", w=np.pad(np.diag([1, 0, 1])[..., None, None], [(0,), (0,), (1,), (1,)])
    )
    report = evaluate("--model=net.onnx", "--save=out", "--csv=a.csv", "--markdown=a.md")
    assert np.array_equal(load("out/1400_1.png"), load("set/hazy/1400_1.png") * [1, 0, 1])
    assert (report["parameters"], report["multiply_adds"], report["notes"]) == (81, None, "")
    assert 0 < report["seconds_per_image"] < 5
    assert list(csv.DictReader(Path("a.csv").read_text().splitlines()))[1]["parameters"] == "81"
    assert "| net.onnx | 0.000 | - |" in Path("a.md").read_text()


def test_sizes_are_padded_to_what_a_network_takes(drn):
    save("photos/a.png", scene(0, 37, 50))
    body = "a = Conv <strides = [8, 8]> (x, w)  b = ConvTranspose <strides = [8, 8]> (a, w)  y = Add(x, b)"
    network(body, w=np.zeros((5, 3, 8, 8)))
    printed = drn("evaluate", "--hazy=photos", "--model=net.onnx", "--save=out").out
    assert "a multiple of 8" in printed
    assert np.array_equal(load("out/a.png"), load("photos/a.png"))
    assert onnx_method(Path("net.onnx")).model.complexity == (960, None)


def test_weights_beside_the_graph_are_in_its_hash(tmp_path, monkeypatch):
    hashes = set()
    for value in (1, 2):
        (folder := tmp_path / str(value)).mkdir()
        monkeypatch.chdir(folder)
        hashes.add(onnx_method(network("y = Mul(x, w)", external=True, w=[value])).weights_sha256)
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("body", "inputs", "cause"),
    [
        ("y = Add(x, z)", "float[1, 3, H, W] x, float[1] z", "must take one float image"),
        ("y = Identity(x)", "float[1, H, W, 4] x, float[1] strength", "must take one float image"),
        ("y = Identity(x)", "float[1, 1, H, W] x", "must take one float image"),
        ("y = GlobalAveragePool(x)", "float[1, 3, H, W] x", "its first output is (1, 3, 1, 1)"),
        ("y = Identity(x)", "float[1, 3, 32, 40] x", "it is 64×48, and the network takes only 40×32"),
        ("a = Neg(x)  y = Log(a)", "float[1, 3, H, W] x", "not finite"),
        ("y = Unheard(x)", "float[1, 3, H, W] x", "cannot be loaded"),
    ],
)
def test_a_network_that_does_not_fit_is_named_with_the_cause(evaluate, body, inputs, cause):
    error = evaluate("--model", network(body, inputs), status=1)
    assert "net.onnx" in error
    assert cause in error


def test_a_fixed_size_half_precision_and_another_range(evaluate):
    report = evaluate("--model", network("a = Cast <to = 1> (x)  y = Neg(a)", "float16[1, 3, 48, 64] x"))
    assert "3 of its images, such as 1400_1.png, have many values far outside 0 to 1" in report["notes"]
    assert report["multiply_adds"] is None


def test_another_tools_checkpoint_gets_the_ways_out(evaluate):
    Path("ffa.pth").write_bytes(b"PK")
    assert all(way in evaluate("--model=ffa.pth", status=1) for way in ("FILE.onnx", "--predictions"))


def test_the_default_models_stated_count_is_what_torch_counts():
    weights = read_weights("default")
    assert complexity_of(weights).multiply_adds == torch_multiply_adds(weights) > 1e8


def test_batch_statistics_are_not_parameters(tmp_path):
    model = load_config("paper", TINY_PAPER).model.build()
    save_weights(model, path := tmp_path / "a.safetensors", 0)
    assert complexity_of(read_weights(path)).parameters == sum(p.numel() for p in model.parameters())


def test_the_default_model_is_scored_and_counted_without_torch(tmp_path):
    write_pairs(tmp_path, {"1.png": "1.png"})
    program = "import sys; sys.modules['torch'] = None; from drncli.cli import main; main()"
    command = [sys.executable, "-c", program, "evaluate", "--split", tmp_path, "--device=cpu", "--json"]
    assert json.loads(subprocess.check_output(command))["multiply_adds"] > 1e8
