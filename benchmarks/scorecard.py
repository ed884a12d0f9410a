"""Score any weights on every kind of haze, and draw real photos beside the dark channel prior.

The data root holds the test sets; clear photos in `nyu` and `outdoor`, whose held-out scenes make the
validation sets; and real haze in `real`, of which a fixed third makes the sheet.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from common import print_table
from stand_ins import stand_in_cases

from drncli import Dehazer
from drncli.config.loading import load_config
from drncli.data.catalogue import SETS, locate, paired_set
from drncli.data.example import fitted
from drncli.data.frames import find_frames
from drncli.data.synthetic import SyntheticSource, split_frames
from drncli.files.finding import images_in
from drncli.images.plain import read_rgb, through_jpeg, write_array
from drncli.metrics.no_reference import clipped_percent
from drncli.metrics.reference import psnr
from drncli.physics.scattering import keep_range
from drncli.report.pictures import as_picture, labelled_sheet

Case = tuple[str, np.ndarray, np.ndarray]
CAP = 50


def official_cases(root: Path) -> Iterator[Case]:
    for name in ("sots-indoor", "sots-outdoor", "hsts", "o-haze"):
        if locate(name, root):
            for pair in paired_set(name, root).require_sound():
                yield f"{name} (of {SETS[name].official})", *pair.images()
        else:
            print(f"{name} is not installed.")


def validation_cases(root: Path, count: int) -> Iterator[Case]:
    config = load_config("default")
    frames = [frame for name in ("nyu", "outdoor") for frame in find_frames(root / name) if not frame.in_sots]
    share = config.train.validation_share
    for kind, hazy, clear in SyntheticSource(frames, config.haze, share, 512).validation(count):
        yield f"validation: {kind}", hazy, clear
    held = [frame.load() for frame in split_frames(frames, share)[1][-count:]]
    for photo, _ in held:
        yield "validation: clear photos as they are", photo, photo
    for name, hazy, clear in stand_in_cases(photo for photo, depth in held if depth is None):
        yield f"validation: {name}", hazy, clear


def score(cases: Iterable[Case], model: Dehazer, prior: Dehazer) -> list[list[str]]:
    scores = defaultdict(list)
    for name, hazy, clear in cases:
        coarse = keep_range(model.outputs(hazy).coarse, hazy / 255)
        results = (hazy, prior(hazy), as_picture(coarse), model(hazy))
        scores[name].append([min(CAP, psnr(result, clear)) for result in results])
    return [[name, str(len(rows)), *(f"{mean:.2f}" for mean in np.mean(rows, 0))] for name, rows in scores.items()]


def contact_sheet(photos: list[Path], model: Dehazer, prior: Dehazer, target: Path) -> None:
    cells, clipped = [], []
    for path in photos:
        hazy = read_rgb(path)
        pictures = {path.name: hazy, f"{path.stem}: dcp": prior(hazy), f"{path.stem}: model": model(hazy)}
        cells.append({caption: fitted(picture, 400) for caption, picture in pictures.items()})
        clipped.append(
            [clipped_percent(through_jpeg(picture, 90)) - clipped_percent(hazy) for picture in pictures.values()]
        )
    write_array(labelled_sheet([cells[i] | dict(*cells[i + 1 : i + 2]) for i in range(0, len(cells), 2)]), target)
    _, by_prior, by_model = np.max(clipped, 0)
    print(f"{target}: {len(cells)} photos. Most clipping added, as JPEG: {by_model:.2f}% (dcp {by_prior:.2f}%).")


def previews(photos: list[Path], model: Dehazer) -> None:
    """How well dehazing a reduced copy matches reducing the dehazed photo."""
    pairs = [(hazy, model(hazy)) for hazy in map(read_rgb, photos) if max(hazy.shape) > 700]
    for side in (512, 300) if pairs else ():
        scores = [min(CAP, psnr(model(fitted(hazy, side)), fitted(result, side))) for hazy, result in pairs]
        print(f"{len(pairs)} previews of {side} px: median {np.median(scores):.1f} dB, least {min(scores):.1f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--data-root", type=Path, default=os.environ.get("DRN_DATA", "data"))
    parser.add_argument("--sheet", type=Path, default="out/scorecard.jpg")
    parser.add_argument("--validation-only", action="store_true", help="for choosing among runs: no test set")
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments = parser.parse_args()
    root, model, prior = arguments.data_root, Dehazer(arguments.model), Dehazer("dcp")
    rows = [] if arguments.validation_only else score(official_cases(root), model, prior)
    rows += score(validation_cases(root, 7 if arguments.quick else 280), model, prior)
    title = f"PSNR in dB, each image capped at {CAP}; weights {model.weights.sha256}"
    print_table(title, ["Set", "Images", "Input", "dcp", "Eq. 2 alone", arguments.model], rows)
    photos = images_in(root / "real")[1::3]
    contact_sheet(photos, model, prior, arguments.sheet)
    previews(photos, model)


if __name__ == "__main__":
    main()
