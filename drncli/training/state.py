"""Everything that changes while a network trains."""

import copy
from typing import Any

import torch

from drncli.errors import DrnError
from drncli.model.network import Network
from drncli.sections import Training
from drncli.training.optimizer_state import load_named_state, named_by_position, named_state
from drncli.training.optimizers import learning_rate, make_optimizers

CHECKPOINT_VERSION = 2  # A checkpoint that names no version is at version 1.


class State:
    def __init__(self, network: Network, settings: Training, dtype: torch.dtype) -> None:
        self.network = network.train()
        self.settings = settings
        # The running average of the weights, which is what gets validated and saved.
        self.averaged = copy.deepcopy(network).eval().requires_grad_(False)
        self.optimizers = make_optimizers(network, settings, dtype)
        self.step = 0
        self.seconds = 0.0
        self.best: float | None = None

    @torch.no_grad()
    def update(self) -> None:
        """Take one step with the gradients that the network holds."""
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip or torch.inf)
        if not norm.isfinite():
            raise self.diverged("gradient")
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(self.step, self.settings) * group["lr_scale"]
            optimizer.step()
            optimizer.zero_grad()
        self.step += 1
        decay = min(self.settings.average, self.step / (self.step + 9))
        for average, parameter in zip(self.averaged.parameters(), self.network.parameters(), strict=True):
            if parameter.requires_grad:
                average.lerp_(parameter, 1 - decay)
        for kept, buffer in zip(self.averaged.buffers(), self.network.buffers(), strict=True):
            kept.copy_(buffer)

    def diverged(self, what: str) -> DrnError:
        return DrnError(
            f"the {what} is not finite at step {self.step + 1}, so training stopped and left the last "
            "checkpoint as it was. Start a run with a lower train.lr, or with train.precision=float32"
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "version": CHECKPOINT_VERSION,
            "network": self.network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "optimizer": named_state(self.network, self.optimizers),
            "step": self.step,
            "seconds": self.seconds,
            "best": self.best,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.network.load_state_dict(saved["network"])
        self.averaged.load_state_dict(saved["averaged"])
        named = saved["optimizer"] if "version" in saved else named_by_position(self.network, self.optimizers, saved)
        load_named_state(self.network, self.optimizers, named)
        self.step, self.seconds, self.best = saved["step"], saved["seconds"], saved["best"]
