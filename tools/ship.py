"""Make a run's best weights the shipped ones: in float16, and with a blur on the thumbnail."""

import argparse

from drncli.weights.reading import SHIPPED
from drncli.weights.store import load_network, save_weights

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--step", type=int, required=True, help="the step that those weights are from")
    parser.add_argument("--smoothing", type=float, default=0.6)
    arguments = parser.parse_args()
    network = load_network(arguments.run)
    network.config = network.config.model_copy(update={"smoothing": arguments.smoothing})
    save_weights(network, SHIPPED, arguments.step, half=True)
