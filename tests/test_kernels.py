"""The compiled loops give what the same formulas give on arrays."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import hazed, save, scene

import drncli
from drncli import Dehazer
from drncli.images.formats import Format
from drncli.images.icc import from_cicp
from drncli.images.photo import Metadata, Photo
from drncli.inference import restoring
from drncli.inference.kernels import cache
from drncli.inference.settings import Settings

HAZY = hazed(scene(1, 203, 301))
SATURATED = HAZY.copy()
SATURATED[50:80, 50:80], SATURATED[100:130, 50:80], SATURATED[:9] = (0, 255, 0), (255, 0, 10), 255
P3, REC_2020 = from_cicp(12, 13), from_cicp(9, 4)
CASES = {
    "plain": (HAZY, None, {}),
    "saturated": (SATURATED, None, {}),
    "weak": (HAZY, None, {"strength": 0.4, "detail": 2}),
    "strong": (HAZY, None, {"strength": 2}),
    "no detail": (HAZY, None, {"detail": 0}),
    "no tone": (HAZY, None, {"tone": "keep"}),
    "own airlight": (HAZY, None, {"airlight": (0.9, 0.8, 0.7)}),
    "masked": (HAZY, None, {"mask": np.indices(HAZY.shape[:2])[0].astype(np.uint8)}),
    "grey": (HAZY[..., :1], None, {}),
    "grey in colour": (HAZY[..., :1].repeat(3, 2), None, {}),
    "mirrored view": (HAZY[::-1, ::-1].copy()[::-1, ::-1], None, {}),
    "one row": (HAZY[100:101], None, {"strength": 2}),
    "16 bits": (HAZY * np.uint16(257), None, {}),
    "float": (HAZY / np.float32(255), None, {}),
    "P3": (SATURATED, P3, {}),
    "P3 with no tone": (SATURATED, P3, {"tone": "keep"}),
    "Rec. 2020": (HAZY, REC_2020, {}),
}


@pytest.fixture(scope="module")
def engine():
    return Dehazer(device="cpu", tile=120).engine


@pytest.mark.parametrize("case", CASES)
def test_the_loops_agree_with_the_arrays(engine, monkeypatch, case):
    pixels, profile, options = CASES[case]
    photo, settings = Photo(pixels, Format.PNG, metadata=Metadata(icc=profile)), Settings.of(**options)
    level = (1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max) / 255
    expected = engine.dehaze(photo, settings) / level
    assert np.abs(expected - pixels / level).mean() > 1
    monkeypatch.setattr(restoring, "_KERNEL_PIXELS", 0)
    monkeypatch.setattr(engine.runtime, "restore", None)
    error = np.abs(engine.dehaze(photo, settings) / level - expected)
    assert error.max() <= 1
    assert error.mean() < 0.04


def test_a_region_is_that_part_of_the_whole(engine):
    image = engine.prepare(Photo(hazed(scene(2, 650, 810)), Format.PNG), Settings())
    estimate = engine.estimate(image, Settings())
    region = slice(101, 290), slice(203, 333)
    part = restoring.restore_tile(
        engine.runtime, image, restoring.load_tile(engine.runtime, image, region, True), estimate
    )
    assert np.abs(part.astype(int) - engine.restore(image, estimate)[region]).max() <= 1


@pytest.mark.parametrize(("size", "disabled"), [((270, 360), "0"), ((300, 400), "1")])
def test_nothing_is_compiled_for_a_small_photo_or_where_that_is_disabled(tmp_path, size, disabled):
    program = "import sys; sys.modules['llvmlite'] = None; from drncli.cli import main; main()"
    arguments = ["dehaze", save(tmp_path / "a.jpg", hazed(scene(0, *size))), "-o", tmp_path / "out", "--device", "cpu"]
    variables = {**os.environ, "NUMBA_DISABLE_JIT": disabled}
    subprocess.run([sys.executable, "-c", program, *arguments, "--strength", "2"], env=variables, check=True)


def test_compiled_loops_run_without_numba(tmp_path, engine):
    engine.dehaze(Photo(pixels := hazed(scene(0, 300, 400)), Format.PNG), Settings(2))
    program = "import sys; sys.modules['numba'] = None; from drncli.cli import main; main()"
    arguments = ["dehaze", save(tmp_path / "a.png", pixels), "-o", tmp_path / "out", "--device", "cpu"]
    beside_the_package = Path(drncli.__file__).parents[1]  # Another copy of it would have another cache.
    subprocess.run([sys.executable, "-c", program, *arguments, "--strength", "2"], check=True, cwd=beside_the_package)


ENCODE = """
import sys
import numpy as np
from drncli.inference import kernels

def darkest():
    white = np.full((1, 1, 3), 255, np.uint8)
    return kernels.encode(np.zeros((1, 3, 1, 1), "f"), white, np.eye(3, dtype="f")).max()
"""


def test_loops_are_cached_until_a_formula_changes_and_run_without_a_cache(tmp_path):
    package = shutil.copytree(
        Path(drncli.__file__).parent, tmp_path / "drncli", ignore=shutil.ignore_patterns("*.safetensors", "*.bin")
    )

    def darkest_and_compiled(home):
        variables = {"HOME": str(tmp_path / home), "PATH": os.defpath, "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", ENCODE + "print(darkest(), 'numba' in sys.modules)"]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).strip()

    (tmp_path / "file").touch()
    assert [darkest_and_compiled("file"), darkest_and_compiled("file")] == ["11 True", "11 False"]
    limits = package / "images/limits.py"
    limits.write_text(limits.read_text().replace("_HEADROOM = 3 / 255", "_HEADROOM = 13 / 255"))
    assert darkest_and_compiled("file") == "21 True"
    shutil.rmtree(beside := package / "inference/kernels/__pycache__")
    beside.touch()
    assert darkest_and_compiled("file") == "21 True"
    assert [darkest_and_compiled("home"), darkest_and_compiled("home")] == ["21 True", "21 False"]


@pytest.mark.parametrize(
    "damaged",
    [lambda _: b"", lambda code: code[:-100], lambda code: code[:200] + bytes(200) + code[400:]],
    ids=["empty", "truncated", "overwritten"],
)
def test_a_damaged_cache_is_compiled_again(tmp_path, monkeypatch, damaged):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache._load.__wrapped__("encode")
    [path] = tmp_path.rglob("*.bin")
    path.write_bytes(content := damaged(path.read_bytes()))
    command = [sys.executable, "-c", ENCODE + "print(darkest(), 'numba' in sys.modules)"]
    assert subprocess.check_output(command, text=True).split() == ["11", "True"]
    assert path.read_bytes() != content


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_forked_while_another_thread_compiles_can_use_the_loops(tmp_path):
    program = """
import os, signal, threading, time

(thread := threading.Thread(target=darkest)).start()
while "numba" not in sys.modules and thread.is_alive():
    time.sleep(0.001)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
assert darkest() == 11
"""
    variables = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", ENCODE + program], env=variables, check=True)
