"""What users stored with a release keeps opening. Add to `stored` for a new version; never change it."""

import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def version_1(drn):
    shutil.copytree(Path(__file__).with_name("stored") / "1", ".", dirs_exist_ok=True)


def test_version_1_weights_score_a_version_1_set_as_they_did(drn, version_1):
    report = json.loads(drn("evaluate", "--split", "testa", "--model", "run", "--json").out)
    assert (report["count"], report["psnr"]) == (1, pytest.approx(13.24, abs=0.1))


def test_a_version_1_run_resumes(drn, version_1):
    assert "step 30 of 31" in drn("train", "--resume", "-o", "run", "--steps", 31).err
