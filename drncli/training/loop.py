"""The training loop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from drncli.config.schema import Config
from drncli.model.objective import Objective
from drncli.training.batches import Batches
from drncli.training.optimizers import learning_rate
from drncli.training.plots import plot_run
from drncli.training.processes import DistributedContext
from drncli.training.run_folder import RunFolder
from drncli.training.state import State
from drncli.training.tensorboard_log import TensorBoardLog
from drncli.training.validation import validate
from drncli.weights.store import save_weights


@dataclass
class Trainer:
    config: Config
    batches: Batches
    state: State
    objective: Objective
    folder: RunFolder
    processes: DistributedContext
    dtype: torch.dtype
    on_record: Callable[[dict[str, Any]], None]

    def __post_init__(self) -> None:
        self._board = TensorBoardLog(self.folder.path, self.state.step, wanted=self.processes.is_main)

    def run(self, max_minutes: float | None, on_step: Callable[[int], None]) -> bool:
        """Train to the last step or the time limit. Returns whether a signal stopped it instead."""
        settings, state, device = self.config.train, self.state, self.processes.device
        deadline = time.monotonic() + 60 * (math.inf if max_minutes is None else max_minutes)
        objective = self.processes.share_gradients(self.objective)
        meter, saved_at, interrupted = _Meter(), time.monotonic(), 0.0
        with (
            _caught_signals() as signalled,
            closing(self._board),
            closing(self.batches.stream(state.step)) as stream,
        ):
            began = time.monotonic()
            for batch in stream:
                waited = time.monotonic() - began
                with torch.autocast(device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                    terms = objective(batch)
                # The flags travel with the losses, so that every process stops at the same step.
                flags = torch.tensor([signalled.is_set(), time.monotonic() >= deadline], device=device)
                shared = self.processes.mean(torch.cat([torch.stack(list(terms.values())).detach(), flags]))
                *losses, interrupted, timed_out = shared.tolist()
                if not all(map(math.isfinite, losses)):
                    raise state.diverged("loss")
                terms["total"].backward()
                state.update()

                state.seconds += (took := time.monotonic() - began)
                meter.add(dict(zip(terms, losses, strict=True)), took, waited)
                on_step(state.step)
                last = bool(interrupted or timed_out) or state.step == settings.steps
                if last or state.step % settings.log_every == 0:
                    self._record(meter.report(settings.batch), lr=learning_rate(state.step - 1, settings))
                    meter = _Meter()
                validating = not interrupted and (last or state.step % settings.validate_every == 0)
                if validating:
                    self.validate()
                if last or validating or time.monotonic() - saved_at >= settings.checkpoint_seconds:
                    self._save(plots=last or validating)
                    saved_at = time.monotonic()
                if last:
                    break
                began = time.monotonic()
        return bool(interrupted)

    def validate(self) -> None:
        state = self.state
        if not self.processes.is_main:
            return
        count = self.config.train.validation_images
        scores = validate(state.averaged, self.batches.sources, count, self.processes.device)
        if scores is None:
            return
        self._record({"validation": scores})
        self._board.add_samples(state.averaged, self.batches.sources, self.processes.device, state.step)
        if state.best is None or scores["psnr"] > state.best:
            save_weights(state.averaged, self.folder.best, state.step)
            state.best = scores["psnr"]

    def _record(self, values: dict[str, Any], **more: float) -> None:
        if self.processes.is_main:
            record = {"step": self.state.step, "seconds": round(self.state.seconds, 2), **values, **more}
            self.folder.log(record)
            self._board.add_record(record)
            self.on_record(record)

    def _save(self, plots: bool) -> None:
        if self.processes.is_main:
            self.folder.save(self.state)
            if plots:
                plot_run(self.folder.records(), self.folder.path)


class _Meter:
    """Means over the steps since the last line of the log."""

    def __init__(self) -> None:
        self._losses: list[dict[str, float]] = []
        self._seconds = self._waited = 0.0

    def add(self, losses: dict[str, float], seconds: float, waited: float) -> None:
        self._losses.append(losses)
        self._seconds += seconds
        self._waited += waited

    def report(self, batch: int) -> dict[str, Any]:
        steps = len(self._losses)
        return {
            "loss": {name: sum(losses[name] for losses in self._losses) / steps for name in self._losses[0]},
            "images_per_second": round(steps * batch / self._seconds, 2),
            "busy": round(1 - self._waited / self._seconds, 4),
        }


@contextmanager
def _caught_signals() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request to stop after the current step."""
    caught = threading.Event()
    before = {n: signal.signal(n, lambda *_: caught.set()) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
