"""The jobs that need a GPU, most valuable first. Run a job again to go on where its time ran out.

The data root holds `nyu`, `outdoor`, `sharp`, `hazy`, `real` and SOTS. With no network, pass --set train.vgg=FILE:
a file with VGG16's `features.0`, 2, 5 and 7, which are 1 MB, is enough.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import torch
from common import DRN, drn, measured

from drncli.inference.cores import cores

HERE = Path(__file__).parent


class Jobs:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.root, self.work, self.minutes = arguments.data_root, arguments.output, arguments.minutes
        self.steps, self.sets = arguments.steps, self.work / "data"
        self.settings = [f"--set={s}" for s in (f"workers={max(1, cores() - 1)}", "cache_mb=4000", *arguments.set)]

    def tests(self) -> None:
        subprocess.run([sys.executable, "-m", "pytest", "-m", "cuda", HERE.parent / "tests"], check=True)

    def default(self) -> None:
        data = ["--data", self.root / "nyu", "--data", self.root / "outdoor"]
        start = ["--init", "default", "--config", HERE.parent / "tools" / "shipped.yaml"]
        run = self._train("default", 60_000, *data, *start, f"--set=unlabelled={self.root / 'hazy'}")
        scorecard = [HERE / "scorecard.py", "--model", run, "--data-root", self.root, "--validation-only"]
        subprocess.run([sys.executable, *scorecard, "--sheets", run / "sheets"], check=True)

    def its(self) -> None:
        drn("prepare", self.root / "nyu", "-o", self.sets, "--recipe", "its")
        run = self._train("paper-its", 262_000, "--config", "paper", "--data", "its", "--data-root", self.sets)
        print(drn("evaluate", "--split", "sots-indoor", "--data-root", self.root, "--model", run))

    def traina(self) -> None:
        drn("prepare", self.root / "nyu", "-o", self.sets)
        run = self._train("paper-traina", 75_000, "--config", "paper", "--data", "traina", "--data-root", self.sets)
        print(drn("evaluate", "--split", "testa", "--data-root", self.sets, "--model", run))

    def ablations(self) -> None:
        drn("prepare", self.root / "nyu", "-o", self.sets)
        budget = ["--steps", self.steps or 1000, *self.settings]
        print(drn("ablate", *budget, "--data-root", self.sets, "-o", self.work / "ablation"))

    def speed(self) -> None:
        fresh = self.work / f"speed-{time.time_ns()}"
        steps = self.steps or 200
        for name, command in {
            "prepare": ["prepare", self.root / "nyu", "-o", fresh],
            "train": ["train", "--data", fresh, "--steps", steps, "-o", fresh / "run", *self.settings],
            "dehaze": ["dehaze", fresh / "TestA" / "hazy", "-o", fresh / "out"],
        }.items():
            seconds, memory = measured([*DRN, *command])
            print(f"{name}: {seconds:.1f} s, peak host memory {memory:.2f} GB")
        print((fresh / "run" / "log.jsonl").read_text().splitlines()[-2])

    def _train(self, name: str, steps: int, *arguments: object) -> Path:
        run = self.work / name
        resume = ["--resume"] if (run / "run.json").exists() else []
        limits = ["--steps", self.steps or steps, "--max-minutes", self.minutes]
        drn("train", "-o", run, *arguments, *limits, *self.settings, *resume)
        return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=["tests", "default", "its", "traina", "ablations", "speed"])
    parser.add_argument("--data-root", type=Path, default=os.environ.get("DRN_DATA", "data"))
    parser.add_argument("-o", "--output", type=Path, default="runs/gpu")
    parser.add_argument("--minutes", type=float, default=8, help="of training, for each job")
    parser.add_argument("--steps", type=int, help="in place of each job's full schedule")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--quick", action="store_true", help="only check that the first job runs")
    arguments = parser.parse_args()
    print("On", torch.cuda.get_device_name() if torch.cuda.is_available() else "no CUDA device", flush=True)
    for name in arguments.jobs[: 1 if arguments.quick else None]:
        getattr(Jobs(arguments), name)()


if __name__ == "__main__":
    main()
