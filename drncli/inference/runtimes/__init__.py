"""What runs a model for the engine: onnxruntime where it can, and else torch."""

import os
import sys
import warnings
from pathlib import Path

from drncli.errors import DrnWarning
from drncli.inference.runtimes.base import Runtime
from drncli.model.default.config import DefaultModel
from drncli.weights.reading import Weights

# Signs of NVIDIA's, Jetson's, WSL's, AMD's and NVIDIA's Windows drivers. With none, torch need not be asked.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/dxg", "/dev/kfd", "$SystemRoot/System32/nvcuda.dll")
_STALE = "the default network's code has changed, so torch runs it, more slowly, until you run tools/build_graphs.py"


def open_runtime(weights: Weights, device: str, threads: int) -> Runtime:
    """Pick the runtime. onnxruntime may use `threads` for one tile, while torch has its own setting."""
    if weights.config == DefaultModel() and _is_cpu(device):
        from drncli.inference.runtimes.onnx_runtime import DIGEST, OnnxRuntime, source_digest

        if DIGEST.read_text().strip() == source_digest():
            return OnnxRuntime(weights, threads)
        warnings.warn(_STALE, DrnWarning, 2)
    from drncli.inference.runtimes.devices import pick_device
    from drncli.inference.runtimes.torch_runtime import TorchRuntime
    from drncli.weights.store import as_model

    return TorchRuntime(as_model(weights), pick_device(device))


def _is_cpu(device: str) -> bool:
    may_have_gpu = sys.platform == "darwin" or any(Path(os.path.expandvars(sign)).exists() for sign in _GPU_DRIVERS)
    if device == "cpu" or (device == "auto" and not may_have_gpu):
        return True
    from drncli.inference.runtimes.devices import pick_device

    return pick_device(device).type == "cpu"
