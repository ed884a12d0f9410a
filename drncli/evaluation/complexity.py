"""A network's parameters, and the multiply-adds of its convolutions and linear layers for one small image."""

import json
import re
from collections.abc import Callable, Mapping
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnxruntime

from drncli.inference.runtimes.onnx_runtime import FOLDER, TRACED
from drncli.weights.reading import Weights

SIDE = 256
_BATCH_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


class Complexity(NamedTuple):
    """None where it cannot be counted."""

    parameters: int | None
    multiply_adds: int | None


def complexity_of(weights: Weights) -> Complexity:
    if weights.config is None:
        return Complexity(0, None)
    parameters = sum(array.size for name, array in weights.arrays.items() if not name.endswith(_BATCH_STATISTICS))
    count = _traced_multiply_adds if weights.config == TRACED else torch_multiply_adds
    return Complexity(parameters, count(weights))


def torch_multiply_adds(weights: Weights) -> int:
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from drncli.weights.store import as_model

    model, linear = as_model(weights), []
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):  # The counter cannot tell these from other matrix products.
            layer.register_forward_hook(lambda layer, _, output: linear.append(output.numel() * layer.in_features))
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        model(torch.full((1, 3, SIDE, SIDE), 0.5))
    return counter.get_flop_counts().get("Global", {}).get(torch.ops.aten.convolution, 0) // 2 + sum(linear)


def _traced_multiply_adds(weights: Weights) -> int | None:
    """From the graphs of the shipped shape, since importing torch takes longer than scoring a small set."""
    counts = []
    for graph in FOLDER.glob("*.onnx"):
        names = [name for name in weights.arrays if name.startswith(graph.stem)]
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(weights.arrays[n].shape, "f")) for n in names]
        options = onnxruntime.SessionOptions()
        options.add_external_initializers(names, values)
        counts.append(graph_multiply_adds(graph.read_bytes(), _blank_inputs, options))
    return None if None in counts else sum(filter(None, counts))


def _blank_inputs(session: onnxruntime.InferenceSession) -> dict[str, np.ndarray]:
    return {
        entry.name: np.zeros([length if isinstance(length, int) else SIDE for length in entry.shape], np.float32)
        for entry in session.get_inputs()
    }


def graph_multiply_adds(
    graph: Path | bytes,
    inputs: Callable[[onnxruntime.InferenceSession], Mapping[str, np.ndarray]],
    options: onnxruntime.SessionOptions,
) -> int | None:
    """From the shapes that onnxruntime's profiler sees in one run. None if a layer is of an unknown kind."""
    with TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "run"))
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Higher levels rename layers and pad their channels, and a packed weight has no shape in the profile.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        try:
            session.run(None, inputs(session))
        finally:
            profile = Path(session.end_profiling())
        events = json.loads(profile.read_bytes())
    counts = [_node_multiply_adds(event["args"]) for event in events if "output_type_shape" in event["args"]]
    return None if None in counts else sum(filter(None, counts))


def _node_multiply_adds(node: dict[str, Any]) -> int | None:
    inputs, outputs = (
        [shape for typed in node[key] for shape in typed.values()] for key in ("input_type_shape", "output_type_shape")
    )
    match node["op_name"]:
        case "Conv":
            return prod(outputs[0]) * prod(inputs[1][1:])
        case "ConvTranspose":
            return prod(inputs[0]) * prod(inputs[1][1:])
        case "Gemm":
            return prod(inputs[0]) * outputs[0][1]
        case "MatMul":  # A linear layer, if its second factor is a stored matrix.
            return prod(inputs[0]) * inputs[1][1] if len(inputs[1]) == 2 and int(node["parameter_size"]) else 0
    return None if re.search("Conv|Gemm|MatMul", node["op_name"]) else 0
