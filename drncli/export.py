"""The whole pipeline as one ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from drncli.errors import MissingExtraError, UsageError
from drncli.files.atomic import write_bytes
from drncli.model.base import Model
from drncli.weights.reading import read_weights
from drncli.weights.store import as_model


class _Pipeline(nn.Module):
    def __init__(self, network: Model) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, strength: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.network(image, strength.view(1, 1, 1, 1))
        return outputs.final, outputs.transmission, outputs.airlight.mean((2, 3))


def export_onnx(name: str, target: Path) -> None:
    if find_spec("onnxscript") is None:
        raise MissingExtraError("export", "export")
    weights = read_weights(name)
    if not (network := as_model(weights)).exportable:
        raise UsageError(f"{name}: only models of the default kind, shipped or trained, can be exported")
    graph = traced(
        _Pipeline(network),
        (torch.rand(1, 3, 301, 403), torch.ones(1)),
        ["image", "strength"],
        ["result", "transmission", "airlight"],
        ({2: "height", 3: "width"}, None),
    )
    graph.metadata_props.add(key="weights_sha256", value=str(weights.sha256))
    write_bytes(target, graph.SerializeToString())


def traced(module: nn.Module, examples: tuple, inputs: Sequence[str], outputs: Sequence[str], varying: tuple) -> Any:
    """`module` as an `onnx.ModelProto`. `varying` names the axes of the inputs whose lengths vary."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=varying,
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # Among them are stack traces, with the paths of this machine.
    return model
