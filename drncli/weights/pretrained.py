"""ImageNet weights that training starts from or measures with. Dehazing never needs them."""

import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from drncli.errors import DrnError, cause


class Pretrained(NamedTuple):
    repository: str  # at huggingface.co
    key: str  # the config key that names a local copy


VGG16 = Pretrained("timm/vgg16.tv_in1k", "train.vgg")
MOBILENET = Pretrained("timm/mobilenetv3_small_100.lamb_in1k", "train.backbone")


def load_pretrained(which: Pretrained, local: str | None, take: Callable[[Mapping[str, Tensor]], object]) -> None:
    """Hand `take` the tensors of the file `local`, or else those of the published copy."""
    path = Path(local).expanduser() if local else _downloaded(which)
    try:
        take(torch.load(path, "cpu", weights_only=True) if path.suffix in (".pth", ".pt") else load_file(path))
    except (OSError, SafetensorError, RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise DrnError(f"{path}: cannot be read as the weights of {which.repository}: {cause(error)}") from error


def _downloaded(which: Pretrained) -> Path:
    cached = try_to_load_from_cache(which.repository, "model.safetensors")
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(which.repository, "model.safetensors"))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise DrnError(
            f"{which.repository} cannot be downloaded from huggingface.co: {cause(error)}\n"
            f"Fetch its model.safetensors elsewhere and pass --set {which.key}=FILE."
        ) from error
