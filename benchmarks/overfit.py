"""Fit the whole `paper` model, with its five losses, to four small images. It must pass 30 dB."""

import argparse
import json
import tempfile
from pathlib import Path

from common import clear_photo, drn, hazed

from drncli.images.plain import write_array

SETTINGS = ["batch=4", "crop=64", "lr=0.0005", "validation_share=0", "workers=0", "log_every=100"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as scratch:
        pairs, run = Path(scratch, "pairs"), Path(scratch, "run")
        for number in range(4):
            clear = clear_photo(number, 64, 64)
            write_array(clear, pairs / "clear" / f"photo{number}.png")
            write_array(hazed(clear, 0.6 + 0.3 * number), pairs / "hazy" / f"photo{number}.png")
        drn(
            "train",
            "--data",
            pairs,
            "--config",
            "paper",
            "--steps",
            1 if quick else 400,
            "-o",
            run,
            *(f"--set={s}" for s in SETTINGS),
        )
        scores = json.loads(drn("evaluate", "--split", pairs, "--model", run, "--json"))
    print(f"{scores['input']['psnr']:.2f} dB before, {scores['psnr']:.2f} dB after")
    raise SystemExit(not quick and scores["psnr"] <= 30)


if __name__ == "__main__":
    main()
