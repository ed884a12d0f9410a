"""The whole pipeline as one ONNX graph."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from drncli.errors import MissingExtraError, UsageError
from drncli.files.atomic import write_bytes
from drncli.model.default import DefaultNet
from drncli.weights.store import load_weights


class _Pipeline(nn.Module):
    def __init__(self, network: DefaultNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, strength: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.network(image, strength.view(1, 1, 1, 1))
        return outputs.final, outputs.transmission, outputs.airlight.mean((2, 3))


def export_onnx(name: str, target: Path) -> None:
    if find_spec("onnxscript") is None:
        raise MissingExtraError("export", "export")
    weights = load_weights(name)
    if not isinstance(weights.model, DefaultNet):
        raise UsageError(f"{name}: only models of the default kind, shipped or trained, can be exported")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Pipeline(weights.model).eval(),
            (torch.rand(1, 3, 301, 403), torch.ones(1)),
            input_names=["image", "strength"],
            output_names=["result", "transmission", "airlight"],
            dynamic_shapes=({2: "height", 3: "width"}, None),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:  # Each holds a stack trace, with the paths of this machine.
        del node.metadata_props[:]
    graph.metadata_props.add(key="weights_sha256", value=str(weights.sha256))
    write_bytes(target, graph.SerializeToString())
