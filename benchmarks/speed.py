"""Time `drn dehaze` and the model alone, beside the dark channel prior and beside the codec alone."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import DRN, clear_photo, hazed, measured, noisy, print_table
from PIL import Image

from drncli.cli.process import open_dehazer
from drncli.images.icc import from_cicp
from drncli.inference.cores import cores

# A name, width, height, count and ICC profile.
WORKLOADS = [
    ("0.3 MP", 640, 480, 1, None),
    ("2 MP", 1632, 1224, 1, None),
    ("12 MP", 4000, 3000, 1, None),
    ("48 MP", 8000, 6000, 1, None),
    ("100 × 2 MP", 1632, 1224, 100, None),
    ("20 × 12 MP", 4000, 3000, 20, None),
    ("20 × 12 MP, Display P3", 4000, 3000, 20, from_cicp(12, 13)),
]
QUALITY = 92


def fastest(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def make_photos(folder: Path, width: int, height: int, count: int, profile: bytes | None) -> np.ndarray:
    folder.mkdir()
    for number in range(count):
        if number < 4:
            pixels = noisy(hazed(clear_photo(number, width, height)), 2, np.random.default_rng(number))
            Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=QUALITY, icc_profile=profile)
        else:
            os.link(folder / f"{number % 4}.jpg", folder / f"{number}.jpg")
    return pixels


def codec_alone(folder: Path, target: Path) -> None:
    for path in folder.iterdir():
        with Image.open(path) as image:
            image.save(target, quality=QUALITY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts")
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments = parser.parse_args()
    repeats, names = 1 if arguments.quick else arguments.repeats, (arguments.model, "dcp")
    models = [open_dehazer(name) for name in names]
    commands, alone = [], []
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        for index, (label, width, height, count, profile) in enumerate(WORKLOADS[: 1 if arguments.quick else None]):
            pixels = make_photos(folder := scratch / str(index), width, height, count, profile)
            codec = fastest(partial(codec_alone, folder, scratch / "codec.jpg"), repeats)
            command = [*DRN, "dehaze", folder, "-o", scratch / f"out{index}", "--overwrite", "--model"]
            (ours, memory), (prior, _) = (min(measured([*command, name]) for _ in range(repeats)) for name in names)
            ratios = [f"{ours / codec:.1f}", f"{ours / prior:.2f}"]
            commands.append([label, f"{codec:.3f}", f"{prior:.2f}", f"{ours:.2f}", *ratios, f"{memory:.2f}"])
            if count == 1:
                ours, prior = (fastest(partial(model, pixels), repeats + 1) for model in models)
                alone.append([label, f"{prior:.3f}", f"{ours:.3f}", f"{ours / codec:.1f}", f"{ours / prior:.2f}"])
    header = ["JPEGs", "Pillow (s)", "dcp (s)", "drn (s)", "drn ÷ Pillow", "drn ÷ dcp", "Peak (GB)"]
    print_table(f"Whole commands, on {cores()} cores and {models[0].device}", header, commands)
    print_table("The model alone", ["Array", "dcp (s)", "drn (s)", "drn ÷ Pillow", "drn ÷ dcp"], alone)
    for label, command in (
        ("drn --help", [*DRN, "--help"]),
        ("Importing torch, as dcp does", [sys.executable, "-c", "import torch"]),
    ):
        print(f"{label}: {min(measured(command) for _ in range(repeats))[0]:.2f} s")


if __name__ == "__main__":
    main()
