"""Score each stage of a `paper` model on TestA: Eq. 2, the result without the DRN's part, and the whole result."""

import argparse
from pathlib import Path

import numpy as np
import torch
from common import print_table

from drncli.evaluation.cases import named_split
from drncli.images.arrays import to_pixels, to_planes
from drncli.metrics.reference import psnr, ssim
from drncli.model.network import Network
from drncli.model.sampling import resize, whole
from drncli.weights.store import load_network

STAGES = ["Eq. 2", "Without the DRN's part", "Whole"]


@torch.no_grad()
def stages(network: Network, hazy: np.ndarray) -> list[np.ndarray]:
    """Return the picture of each of `STAGES`, clipped to 0 to 1."""
    image = torch.from_numpy(to_planes(hazy))[None]
    haze = network.estimate(resize(image, *network.thumbnail_size(*hazy.shape[:2])))
    outputs = network.restore(image, haze, whole(image))
    return [to_pixels(planes[0].numpy()) for planes in (outputs.coarse, outputs.final - outputs.detail, outputs.final)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="data roots that hold a TestA")
    parser.add_argument("--model", default="paper")
    parser.add_argument("--limit", type=int, default=100, help="images of each set")
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    arguments = parser.parse_args()
    network, rows = load_network(arguments.model), []
    for root in arguments.roots:
        pairs = (
            case.images()
            for case in named_split("testa", root).limited(1 if arguments.quick else arguments.limit).cases
        )
        scores = np.array([[(psnr(p, clear), ssim(p, clear)) for p in stages(network, hazy)] for hazy, clear in pairs])
        helped = f"{(scores[:, 2, 0] > scores[:, 1, 0]).sum()} of {len(scores)}"
        rows.append([root.name, *("{:.2f}, {:.3f}".format(*means) for means in scores.mean(0)), helped])
    print_table("PSNR (dB), SSIM", ["Set", *STAGES, "The DRN helps"], rows)


if __name__ == "__main__":
    main()
