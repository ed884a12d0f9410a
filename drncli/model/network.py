"""A model with weights to learn."""

import torch
from torch import Tensor, nn

from drncli.model.base import Model
from drncli.model.objective import Objective
from drncli.model.results import Haze, Outputs, Window, inverted
from drncli.model.sampling import upsample
from drncli.physics.scattering import scale_optical_depth
from drncli.sections import BaseConfig, ModelSection


class Network(Model):
    """A subclass needs only `thumbnail_size` and `estimate`."""

    estimators: tuple[str, ...] = ()  # the submodules that `train.estimator_lr_scale` applies to
    optional_parts: tuple[str, ...] = ()  # submodules in which the starting weights may differ
    fast_formats = True  # whether it is known to train well in bfloat16 and with channels last

    def __init__(self, config: ModelSection) -> None:
        super().__init__()
        self.config = config

    def invert(self, hazy: Tensor, haze: Haze, window: Window) -> Outputs[Tensor]:
        """Apply Eq. 2, where the coefficients are t itself."""
        with torch.autocast(hazy.device.type, enabled=False):
            return inverted(
                hazy, scale_optical_depth(upsample(haze.coefficients, window), haze.strength), haze.airlight
            )

    def objective(self, config: BaseConfig, perceptual: nn.Module | None) -> Objective:
        """Return what trains this network. `perceptual` is that loss, if the config gives it a weight."""
        return Objective(self, config, perceptual)

    def check_batch(self, images: int, crop: int) -> None:
        """Raise a `UsageError` if one process cannot train on that many crops of that side."""

    def start_from(self, other: Model, untrained: tuple[str, ...] = ()) -> list[str] | None:
        """Take the weights of `other`, but for the parts named `untrained` and the optional parts that differ.

        Return the names of the parts that were left as they are, or None if `other` does not fit.
        """
        ours, theirs = ({name: value.shape for name, value in n.state_dict().items()} for n in (self, other))
        differing = {name for name, _ in ours.items() ^ theirs.items()}
        parts = untrained + tuple(
            part for part in self.optional_parts if any(name.startswith(part) for name in differing)
        )
        if not all(name.startswith(parts) for name in differing):
            return None
        self.load_state_dict({n: v for n, v in other.state_dict().items() if not n.startswith(parts)}, strict=False)
        return [part for part in parts if any(name.startswith(part) for name in ours)]
