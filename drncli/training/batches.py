"""Batches as a pure function of the seed and the step, so that resuming and sharding change nothing."""

import signal
from collections.abc import Generator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_collate

from drncli.config.schema import Config, DefaultModel
from drncli.data.samples import Patch, Sample, Shape, Source
from drncli.errors import DrnError
from drncli.model.estimator import THUMBNAIL
from drncli.training.processes import Processes


class _Batches(Dataset[Sample[Tensor] | DrnError]):
    def __init__(self, sources: Sequence[Source], config: Config, processes: Processes) -> None:
        self.sources = sources
        scenes = np.array([source.scenes for source in sources])
        self.shares = scenes / scenes.sum()
        self.shape = Shape(config.train.crop, THUMBNAIL if isinstance(config.model, DefaultModel) else None)
        self.seed = config.train.seed
        self.reuse = config.train.reuse
        share = config.train.batch // processes.count
        self.slots = range(processes.rank * share, (processes.rank + 1) * share)

    def __getitem__(self, step: int) -> Sample[Tensor] | DrnError:
        try:
            return default_collate([self._draw(step, slot) for slot in self.slots])
        except DrnError as error:
            return error  # Raised in a worker, it would come back with a traceback in its message.

    def _draw(self, step: int, slot: int) -> Sample[np.ndarray]:
        group = [self.seed, step, slot // self.reuse]
        source = self.sources[np.random.default_rng([*group, 1]).choice(len(self.sources), p=self.shares)]
        rng = np.random.default_rng([self.seed, step, slot, 0])
        return source.draw(np.random.default_rng([*group, 2]) if self.reuse > 1 else rng, rng, self.shape)


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)
    for number in (signal.SIGINT, signal.SIGTERM):  # The loop stops its workers once it has saved.
        signal.signal(number, signal.SIG_IGN)


def batches(
    sources: Sequence[Source], config: Config, processes: Processes, start: int
) -> Generator[Sample[Tensor], None, None]:
    """This process's share of each batch from step `start` on, on its device."""
    device = processes.device
    cv2.setNumThreads(0)  # before forking: a child would wait for threads that it does not have
    loader = DataLoader(
        _Batches(sources, config, processes),
        batch_size=None,
        sampler=range(start, config.train.steps),
        num_workers=config.train.workers,
        worker_init_fn=_start_worker,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),
    )
    for batch in loader:
        if isinstance(batch, DrnError):
            raise batch
        crop, scene = (
            Patch(*(part.to(device, non_blocking=True) for part in patch)) for patch in (batch.crop, batch.scene)
        )
        yield Sample(crop, batch.thumbnail.to(device, non_blocking=True), scene, batch.preview)
