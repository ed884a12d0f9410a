"""A run's log and sample pictures for TensorBoard, where that is installed."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from drncli.datasets.samples import Source
from drncli.files.atomic import writing
from drncli.images.arrays import fitted
from drncli.images.in_memory import from_array
from drncli.inference.engine import Engine
from drncli.inference.runtimes.torch_runtime import TorchRuntime
from drncli.inference.settings import Settings
from drncli.model.base import Model

_SAMPLES, _SAMPLE_SIDE = 4, 256


class TensorBoardLog:
    def __init__(self, run: Path, step: int, wanted: bool) -> None:
        """`step` is where the run starts or resumes. What a killed run logged past it is hidden."""
        self._folder = run / "tensorboard"
        self._samples: list[tuple[str, np.ndarray, np.ndarray]] = []
        self._writer = None
        if wanted and find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            with writing(self._folder):
                self._writer = SummaryWriter(self._folder.absolute(), purge_step=step + 1 if step else 0)

    def add_record(self, record: Mapping[str, Any]) -> None:
        """Every number in a line of log.jsonl."""
        if self._writer:
            with writing(self._folder):
                for tag, value in _scalars(record):
                    self._writer.add_scalar(tag, value, record["step"])
                self._writer.flush()

    def add_samples(self, model: Model, sources: Sequence[Source], device: torch.device, step: int) -> None:
        """Small copies of the same few held-out images: hazy, result and truth, side by side."""
        if not self._writer:
            return
        self._samples = self._samples or [
            (group, fitted(hazy, _SAMPLE_SIDE), fitted(truth, _SAMPLE_SIDE))
            for source in sources
            for group, hazy, truth in source.validation(max(1, _SAMPLES // len(sources)))
        ]
        engine = Engine(TorchRuntime(model, device))
        for number, (group, hazy, truth) in enumerate(self._samples, 1):
            result = engine.dehaze(from_array(hazy), Settings(tone="keep"))
            with writing(self._folder):
                picture = np.hstack([hazy, result, truth])
                self._writer.add_image(f"samples/{number}-{group}", picture, step, dataformats="HWC")

    def close(self) -> None:
        if self._writer:
            with writing(self._folder):
                self._writer.close()


def _scalars(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _scalars(value, f"{prefix}{name}/")
        elif isinstance(value, int | float) and prefix + name != "step":
            yield prefix + name, value
