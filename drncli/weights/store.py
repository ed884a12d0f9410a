"""Models as safetensors files that describe themselves. Loading one never runs code."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from drncli.config.schema import DefaultModel, ModelConfig, PaperModel
from drncli.errors import DrnError, UsageError, cause
from drncli.files.atomic import write_bytes
from drncli.model.base import Model
from drncli.model.dcp import DarkChannelPrior
from drncli.model.default import DefaultNet
from drncli.model.paper import PaperNet

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("default.safetensors")
Network = DefaultNet | PaperNet


@dataclass(frozen=True)
class Weights:
    model: Model
    name: str
    sha256: str | None  # None for the dark channel prior, which has no weights


def build(config: DefaultModel | PaperModel) -> Network:
    return DefaultNet(config) if isinstance(config, DefaultModel) else PaperNet(config)


def save_weights(network: Network, path: Path, step: int, half: bool = False) -> None:
    """`half` stores float16, for shipping."""
    tensors = {
        name: tensor.to("cpu", torch.float16 if half and tensor.is_floating_point() else None).contiguous()
        for name, tensor in network.state_dict().items()
    }
    model = network.config.model_dump(mode="json")
    header = {"version": FORMAT_VERSION, "model": model, "step": step, "crc32": _checksum(tensors)}
    write_bytes(path, save(tensors, {"drn": json.dumps(header)}))


def load_weights(name: str | Path) -> Weights:
    """`default`, `dcp`, a weights file, or a run folder for its best weights. In evaluation mode."""
    if name == "dcp":
        return Weights(DarkChannelPrior().eval(), "dcp", None)
    path = SHIPPED if name == "default" else Path(name)
    if path.is_dir():
        path /= "best.safetensors"
    if not path.is_file():
        raise DrnError(
            f"{path}: no such weights. The built-in models are 'default' and 'dcp'; any other, "
            "'paper' included, is a .safetensors file or a run folder from `drn train`"
        )
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    except (OSError, SafetensorError) as error:
        raise DrnError(f"{path}: damaged, or not a safetensors file: {cause(error)}") from error
    config, checksum = _described(path, metadata)
    with torch.random.fork_rng(devices=[]):  # Loading must not disturb the caller's random numbers.
        network = build(config)
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise DrnError(f"{path}: its tensors do not fit the model that its header describes") from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise DrnError(f"{path}: damaged: some weights are not finite")
    if checksum != _checksum(tensors):
        raise DrnError(f"{path}: damaged: its tensors do not match their checksum")
    return Weights(network.eval(), str(name), digest)


def _checksum(tensors: dict[str, torch.Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum


def _described(path: Path, metadata: dict[str, str]) -> tuple[DefaultModel | PaperModel, int | None]:
    if "drn" not in metadata:
        raise DrnError(f"{path}: not drn weights: its header describes no drn model")
    try:
        header = json.loads(metadata["drn"])
        if header["version"] != FORMAT_VERSION:
            raise DrnError(f"{path}: weights of format {header['version']} need a newer drn")
        return TypeAdapter(ModelConfig).validate_python(header["model"]), header.get("crc32")
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise DrnError(f"{path}: damaged: its header cannot be understood") from error


def load_network(name: str | Path) -> Network:
    model = load_weights(name).model
    if not isinstance(model, Network):
        raise UsageError(f"{name} is not a trained network")
    return model
