"""Networks of the shipped shape on a CPU, through onnxruntime.

It starts far sooner than torch. The two graphs beside this file hold no weights.
tools/build_graphs.py traces them from `DefaultNet`.
"""

from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

from drncli.config.schema import DefaultModel
from drncli.inference.runtimes.base import Runtime, window_of
from drncli.model.results import Haze, Outputs, Window
from drncli.physics.scattering import unscatter
from drncli.weights.reading import Weights

FOLDER = Path(__file__).parent
_PARTS = ("estimator", "drn")
TILE_INPUTS = ("hazy", "field", "field_rows", "field_columns", "airlight_grid", "rows", "columns", "level")
TILE_OUTPUTS = ("final", "transmission", "airlight", "detail")

onnxruntime.disable_telemetry_events()  # for Windows builds that ignore the variable set in drncli/__init__.py


class GraphRuntime(Runtime):
    device, tile, has_detail, heavy = "cpu", 640, True, False

    def __init__(self, weights: Weights, threads: int) -> None:
        if not all(name.startswith(_PARTS) for name in weights.arrays):
            raise weights.misfit()
        self._estimator, self._drn = (_session(part, weights, threads) for part in _PARTS)
        self._made_from = weights, threads
        assert isinstance(weights.config, DefaultModel)
        self._smoothing = weights.config.smoothing
        facts = self._drn.get_modelmeta().custom_metadata_map
        self.margin, self.alignment = int(facts["margin"]), int(facts["alignment"])

    def __reduce__(self) -> tuple[type, tuple[Weights, int]]:
        """Sessions cannot be pickled, as sending a `Dehazer` to a data loader's workers needs."""
        return GraphRuntime, self._made_from

    def view_size(self, height: int, width: int) -> tuple[int, int]:
        *_, rows, columns = self._estimator.get_inputs()[0].shape
        return rows, columns

    def estimate(self, view: np.ndarray) -> Haze[np.ndarray]:
        if sigma := self._smoothing:  # The graph was traced with none, so that it serves any.
            view = np.array([[cv2.GaussianBlur(p, (5, 5), sigma, borderType=cv2.BORDER_REPLICATE) for p in view[0]]])
        return Haze(*self._estimator.run(Haze._fields, {"thumbnail": view}))

    def restore(self, hazy: np.ndarray, haze: Haze[np.ndarray], window: Window[np.ndarray]) -> Outputs[np.ndarray]:
        final, t, airlight, detail = self._run(hazy, haze, window)
        return Outputs(final, unscatter(hazy, t, airlight), t, airlight, detail)

    def final(self, hazy: np.ndarray, haze: Haze[np.ndarray], window: Window[np.ndarray]) -> np.ndarray:
        return self._run(hazy, haze, window)[0]

    def maps(self, image: np.ndarray, haze: Haze[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        _, t, airlight, _ = self._run(image, haze, window_of(slice(None), slice(None), *image.shape[2:]))
        return t, airlight

    def _run(self, hazy: np.ndarray, haze: Haze[np.ndarray], window: Window[np.ndarray]) -> list[np.ndarray]:
        (down, rows), (across, columns) = map(_touched, window, haze.field.shape[2:])
        inputs = (hazy, haze.field[..., down, across], rows, columns, haze.airlight, *window, haze.level)
        return self._drn.run(TILE_OUTPUTS, dict(zip(TILE_INPUTS, inputs, strict=True)))


def _touched(positions: np.ndarray, cells: int) -> tuple[slice, np.ndarray]:
    """The few cells that `positions` fall among, and the positions within those. Enlarging costs by the cell."""
    places = positions * cells
    first, stop = max(0, int(places[0, 0] - 0.5)), min(cells, int(places[0, -1] + 1.5))
    return slice(first, stop), (places - first) / (stop - first)


def _session(part: str, weights: Weights, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_mem_pattern = False  # It would keep a block of memory for each size of tile.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    arrays = {name: array.astype(np.float32) for name, array in weights.arrays.items() if name.startswith(part)}
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays.values()]
    options.add_external_initializers(list(arrays), values)
    try:
        return onnxruntime.InferenceSession((FOLDER / f"{part}.onnx").read_bytes(), options, ["CPUExecutionProvider"])
    except (Fail, InvalidArgument) as error:
        raise weights.misfit() from error
