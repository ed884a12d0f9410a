"""Put MobileNetV3-Large into weights that were trained on the small one, as a start for more training.

Each adapter is fitted by least squares to give, from the new features, what it gave from the old.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from drncli.config.schema import HazeMix
from drncli.data.frames import find_frames
from drncli.data.samples import Shape
from drncli.data.synthetic import SyntheticSource
from drncli.model.estimator import THUMBNAIL
from drncli.weights.pretrained import MOBILENETS, load_pretrained, pretrained_file
from drncli.weights.store import build, load_network, save_weights


def rows(features: torch.Tensor) -> torch.Tensor:
    return features.permute(0, 2, 3, 1).flatten(0, 2).double()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights")
    parser.add_argument("--data", type=Path, action="append", required=True, help="a folder of clear photos")
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    old = load_network(arguments.weights)
    new = build(old.config.model_copy(update={"mobilenet": "large"}))
    replaced = ("estimator.backbone.", "estimator.adapters.")
    new.load_state_dict({k: v for k, v in old.state_dict().items() if not k.startswith(replaced)}, strict=False)
    load_pretrained(MOBILENETS["large"], pretrained_file(MOBILENETS["large"], "backbone"), new.estimator.backbone.take)

    frames = [frame for folder in arguments.data for frame in find_frames(folder) if not frame.in_sots]
    source, rng = SyntheticSource(frames, HazeMix(), 0.05, 0), np.random.default_rng(0)
    count = 16 if arguments.quick else 400
    thumbnails = [source.draw(rng, rng, Shape(32, THUMBNAIL)).thumbnail for _ in range(count)]
    halves = F.avg_pool2d(torch.from_numpy(np.stack(thumbnails)), 2)
    features = zip(old.estimator.backbone(halves), new.estimator.backbone(halves), strict=True)
    for before, after, (small, large) in zip(old.estimator.adapters, new.estimator.adapters, features, strict=True):
        inputs, target = F.pad(rows(large), (0, 1), value=1), rows(before(small))
        solution = torch.linalg.lstsq(inputs, target).solution
        after.load_state_dict({"weight": solution[:-1].T[..., None, None], "bias": solution[-1]})
        print(f"{1 - (inputs @ solution - target).var(0).sum() / target.var(0).sum():.0%} of the variance explained")
    save_weights(new, arguments.output, 0)


if __name__ == "__main__":
    main()
