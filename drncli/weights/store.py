"""Between torch models and weights files."""

import json
from pathlib import Path

import torch
from safetensors.torch import save

from drncli.config.migration import VERSION
from drncli.config.schema import DefaultModel, PaperModel
from drncli.errors import UsageError
from drncli.files.atomic import write_bytes
from drncli.model.base import Model
from drncli.model.dcp import DarkChannelPrior
from drncli.model.default import DefaultNet
from drncli.model.paper import PaperNet
from drncli.weights.reading import Weights, checksum, read_weights

Network = DefaultNet | PaperNet


def build(config: DefaultModel | PaperModel) -> Network:
    return DefaultNet(config) if isinstance(config, DefaultModel) else PaperNet(config)


def save_weights(network: Network, path: Path, step: int, half: bool = False) -> None:
    """`half` stores float16, for shipping."""
    tensors = {
        name: tensor.to("cpu", torch.float16 if half and tensor.is_floating_point() else None).contiguous()
        for name, tensor in network.state_dict().items()
    }
    model = network.config.model_dump(mode="json")
    crc32 = checksum({name: tensor.numpy() for name, tensor in tensors.items()})
    header = {"version": VERSION, "model": model, "step": step, "crc32": crc32}
    write_bytes(path, save(tensors, {"drn": json.dumps(header)}))


def as_model(weights: Weights) -> Model:
    """In evaluation mode."""
    if weights.config is None:
        return DarkChannelPrior().eval()
    with torch.random.fork_rng(devices=[]):  # Loading must not disturb the caller's random numbers.
        network = build(weights.config)
    try:
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.arrays.items()})
    except RuntimeError as error:
        raise weights.misfit() from error
    return network.eval()


def load_network(name: str | Path) -> Network:
    model = as_model(read_weights(name))
    if not isinstance(model, Network):
        raise UsageError(f"{name} is not a trained network")
    return model
