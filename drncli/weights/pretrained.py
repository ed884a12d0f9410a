"""ImageNet weights that training starts from or measures with. Dehazing never needs them."""

import pickle
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from drncli.errors import DrnError, cause

# Their names at huggingface.co.
VGG16 = "timm/vgg16.tv_in1k"
MOBILENETS = {"small": "timm/mobilenetv3_small_100.lamb_in1k", "large": "timm/mobilenetv3_large_100.ra_in1k"}


def load_pretrained(name: str, path: Path, load: Callable[[Mapping[str, Tensor]], object]) -> None:
    """Call `load` with the tensors in `path`, which should be a copy of `name`."""
    path = path.expanduser()
    try:
        load(torch.load(path, "cpu", weights_only=True) if path.suffix in (".pth", ".pt") else load_file(path))
    except (OSError, SafetensorError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise DrnError(f"{path}: cannot be read as the weights of {name}: {cause(error)}") from error


def pretrained_file(name: str, key: str, local: str | None = None) -> Path:
    """`local`, which is the setting `train.<key>`, or else the hub's file of `name`."""
    if local:
        return Path(local)
    cached = try_to_load_from_cache(name, "model.safetensors")
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise DrnError(
            f"{name}, which this training needs, cannot be downloaded from huggingface.co: {cause(error)}\n"
            f"Fetch its model.safetensors elsewhere and pass --set train.{key}=FILE."
        ) from error
