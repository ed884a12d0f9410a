"""Every command and snippet in the docs runs, in order, on tiny data and a tiny budget."""

import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clips import write_clip
from scenes import HAS_FADE, TINY_DEFAULT, TINY_PAPER, hazed, ramp, save, scene, sets, write_pairs

from drncli.cli import app
from drncli.config.loading import load_config
from drncli.weights.reading import SHIPPED

ROOT = Path(__file__).parents[1]
# own-network.md needs its snippet saved as a file, so test_own_network.py runs it.
PAGES = [ROOT / "README.md", *sorted(page for page in (ROOT / "docs").glob("*.md") if page.stem != "own-network")]
# The paper's perceptual loss and LPIPS use VGG16, which must be downloaded.
NEEDS_VGG = re.compile(r"--(config|init) paper|drn ablate|lpips|benchmarks/(gpu|overfit)\.py")
VARIABLES = {"$NODES": "1", "$RANK": "0", "$HOST": "127.0.0.1"}


@pytest.fixture
def workspace(drn, nyu, tmp_path, monkeypatch):
    for number in range(3):
        save(f"photos/{('street', 'hill', 'bay')[number]}.jpg", hazed(scene(number, 120, 160)))
        save(f"data/sky/{('street', 'hill', 'bay')[number]}.png", (ramp(30, 40) > 0.8).astype("uint8") * 255)
        save(f"clear-photos/{number}.jpg", scene(number, 70, 90))
    write_pairs("my-pairs", {f"{number}.png": f"{number}.png" for number in range(3)})
    write_pairs("data/ITS", {f"{number}_1_0.9.png": f"{number}.png" for number in range(3)})
    write_pairs("data/SOTS/indoor", {"1400_1.png": "1400.png"})
    write_pairs("data/SOTS/outdoor", {"0001_0.8_0.2.jpg": "0001.png"})
    write_clip("clip.mp4", [hazed(scene(0))] * 3)
    copies = {"nyu": nyu, "data/nyu": nyu, "data/outdoor": "clear-photos", "data/real": "photos"}
    copies |= {"data/sharp": "clear-photos", "data/hazy": "photos", "data/camera/clear": "clear-photos"}
    copies |= {"data/everyday": "clear-photos", "data/distant": "photos"}
    for target, source in {**copies, "their-results": "data/SOTS/outdoor/hazy"}.items():
        shutil.copytree(source, target)
    for folder in ("docs", "tools"):
        shutil.copytree(ROOT / folder, folder)
    shutil.copy(SHIPPED["default"], "0.4.0.safetensors")
    shutil.copy(SHIPPED["paper"], "0.5.0.safetensors")
    drn("prepare", "nyu", "-o", "data")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def shrunk(words):
    """The same command with a budget of moments."""
    if "--resume" in words or not {"train", "ablate"} & set(words):
        return words
    default = [setting for setting in TINY_DEFAULT if not setting.startswith("pretrained_features")]
    tiny = [] if "--init" in words else TINY_PAPER if {"paper", "paper-quick", "ablate"} & set(words) else default
    return [*words, "--steps", "1", *sets(*tiny), *(["--seeds", "1"] if "ablate" in words else [])]


def run_command(drn, line):
    line = line if HAS_FADE else line.replace(" --metric fade", "")
    words = [VARIABLES.get(word, word) for word in shlex.split(line)]
    if words[0] in ("pip", "pytest"):
        assert line in map(str.strip, (ROOT / ".ci/run").read_text().splitlines()), "CI must run it"
    elif "--install-completion" in words:
        subprocess.run(["bash", "-c", f"{line} && true"], env={**os.environ, "HOME": str(Path.cwd())}, check=True)
        assert "_DRN_COMPLETE" in Path(".bash_completions/drn.sh").read_text()
    elif words[0] == "drn":
        drn(*shrunk([match for word in words[1:] for match in (glob.glob(word) if "*" in word else [word])]))  # noqa: PTH207
    elif words[0] == "torchrun":
        subprocess.run(shrunk(words), check=True, timeout=300)
    else:
        assert words[0] == "python", f"no test knows how to run: {line}"
        subprocess.run([sys.executable, ROOT / words[1], *words[2:], "--quick"], check=True, timeout=600)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works_as_written(drn, workspace, request, page):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    if any(NEEDS_VGG.search(block) for language, block in blocks if language == "sh"):
        request.getfixturevalue("vgg")
    for language, block in blocks:
        if language == "sh":
            for line in re.split(r"\n| && ", block.replace("\\\n", "").strip()):
                run_command(drn, line)
        elif language == "python":
            no_torch = "import sys; sys.modules['torch'] = None\n" if "onnxruntime" in block else ""
            subprocess.run([sys.executable, "-c", no_torch + block], check=True)
        elif language == "yaml":
            Path("mine.yaml").write_text(block)
            load_config("mine.yaml")
        else:
            assert language == "text"


@pytest.mark.parametrize("name", [command.callback.__name__.replace("_", "-") for command in app.registered_commands])
def test_help_has_an_example(drn, name):
    assert re.search(rf"Examples?:\n +drn {name} ", drn(name, "--help").out)


def test_each_snippet_that_imports_onnxruntime_first_switches_its_telemetry_off():
    blocks = [block for page in PAGES for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)]
    starts = [block.partition("import onnxruntime")[0] for block in blocks if "import onnxruntime" in block]
    assert starts
    for start in starts:
        check = start + "\nimport os; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
        subprocess.run([sys.executable, "-c", check], env={**os.environ, "ORT_DISABLE_TELEMETRY": "0"}, check=True)


def test_version_and_completion(drn):
    assert re.fullmatch(r"drn \d+\.\d+\.\d+\n", drn("--version").out)
    typed = {**os.environ, "_DRN_COMPLETE": "complete_bash", "COMP_WORDS": "drn deh", "COMP_CWORD": "1"}
    assert subprocess.check_output([sys.executable, "-m", "drncli"], env=typed, text=True).split() == ["dehaze"]
