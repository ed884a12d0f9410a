"""docs/own-network.md, followed in a copy of the package."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from scenes import hazed, load, save, scene

ROOT = Path(__file__).parents[1]


def test_the_page_adds_a_network_that_learns_and_dehazes(tmp_path):
    page = (ROOT / "docs/own-network.md").read_text("utf-8")
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    package = shutil.copytree(ROOT / "drncli", tmp_path / "drncli")
    (package / "model/small.py").write_text(blocks["python"])
    old, new = ("".join(re.findall(rf"^[{sign}](.*\n)", blocks["diff"], re.MULTILINE)) for sign in "-+")
    schema = package / "config/schema.py"
    schema.write_text(schema.read_text("utf-8").replace(old, new), "utf-8")
    (tmp_path / "small.yaml").write_text(blocks["yaml"])
    for number in range(4):
        save(tmp_path / f"my-pairs/clear/{number}.png", scene(number))
        save(tmp_path / f"my-pairs/hazy/{number}.png", hazed(scene(number)))
    save(tmp_path / "photos/a.png", hazed(scene(4)))

    for line in blocks["sh"].splitlines():  # `-m` takes the package from the working folder.
        command = [sys.executable, "-m", "drncli", *shlex.split(line)[1:]]
        subprocess.run(command, cwd=tmp_path, env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True, timeout=200)

    first = json.loads((tmp_path / "runs/small/log.jsonl").read_text().splitlines()[0])
    assert first["loss"]["halo"] > 0
    errors = [abs(load(tmp_path / folder / "a.png").astype(float) - scene(4)).mean() for folder in ("photos", "out")]
    assert errors[1] < 0.8 * errors[0]
