"""Trace `DefaultNet` into the two graphs that onnxruntime runs. Run it after changing that network."""

from collections.abc import Callable, Sequence

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from drncli.export import traced
from drncli.inference.runtimes import TRACED
from drncli.inference.runtimes.graphs import FOLDER, TILE_INPUTS, TILE_OUTPUTS
from drncli.model.default import DefaultNet
from drncli.model.estimator import THUMBNAIL
from drncli.model.results import Haze, Window


class ConvolvedPRelu(nn.PReLU):
    """The same function from convolutions, for which onnxruntime stays in its fast memory layout."""

    def forward(self, features: Tensor) -> Tensor:
        channels = features.shape[1]
        slope = self.weight.expand(channels).reshape(channels, 1, 1, 1)
        return F.conv2d(F.relu(features), 1 - slope, groups=channels) + F.conv2d(features, slope, groups=channels)


class Steps(DefaultNet):
    def forward(self, step: Callable, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(step(self, *inputs))


class WithWeightsAsInputs(nn.Module):
    """The exporter would fold a weight that it could see into a constant."""

    def __init__(self, network: Steps, step: Callable, names: Sequence[str]) -> None:
        super().__init__()
        self.run = lambda inputs, weights: torch.func.functional_call(
            network, dict(zip(names, weights, strict=True)), (step, *inputs)
        )

    def forward(self, inputs: list[Tensor], weights: list[Tensor]) -> tuple[Tensor, ...]:
        return self.run(inputs, weights)


def restore_tile(network, hazy, field, field_rows, field_columns, airlight, rows, columns, level):
    haze = Haze(field, airlight, level)
    t = network.maps(hazy, haze, Window(field_rows, field_columns))[0]
    outputs = network.fuse(hazy, t, network.maps(hazy, haze, Window(rows, columns))[1])
    return [getattr(outputs, name) for name in TILE_OUTPUTS]


def write(network: Steps, part: str, step: Callable, inputs: dict[str, tuple], outputs: Sequence[str]) -> None:
    """`inputs` gives each input's shape, with a name for a side that varies."""
    weights = {name: tensor for name, tensor in network.state_dict().items() if name.startswith(part)}
    lengths = {"height": 301, "width": 403, "down": 9, "across": 11, "grid_down": 7, "grid_across": 6}
    examples = [torch.rand([lengths.get(side, side) for side in shape]) for shape in inputs.values()]
    varying = [{axis: side for axis, side in enumerate(shape) if side in lengths} for shape in inputs.values()]
    model = traced(
        WithWeightsAsInputs(network, step, list(weights)),
        (examples, list(weights.values())),
        [*inputs, *weights],
        outputs,
        (varying, [{}] * len(weights)),
    )
    del model.graph.input[len(inputs) :]
    for name, tensor in weights.items():
        slot = model.graph.initializer.add(name=name, dims=tensor.shape, data_type=onnx.TensorProto.FLOAT)
        slot.data_location = onnx.TensorProto.EXTERNAL
        slot.external_data.add(key="location", value="weights")
    onnx.helper.set_model_props(model, {"margin": str(network.margin), "alignment": str(network.alignment)})
    (FOLDER / f"{part}.onnx").write_bytes(model.SerializeToString())


def main() -> None:
    network = Steps(TRACED).eval()
    network.drn.wide.enter[1], network.drn.wide.merge[0] = ConvolvedPRelu(), ConvolvedPRelu()
    write(network, "estimator", Steps.estimate, {"thumbnail": (1, 3, THUMBNAIL, THUMBNAIL)}, Haze._fields)
    window = ((1, "height"), (1, "width"))
    field, airlight = (1, 4, "down", "across"), (1, 3, "grid_down", "grid_across")
    shapes = ((1, 3, "height", "width"), field, *window, airlight, *window, (1, 1, 1, 1))
    write(network, "drn", restore_tile, dict(zip(TILE_INPUTS, shapes, strict=True)), TILE_OUTPUTS)


if __name__ == "__main__":
    main()
