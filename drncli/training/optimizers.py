"""The optimisers and the learning rate."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from drncli.model.network import Network
from drncli.sections import Training


def learning_rate(step: int, settings: Training) -> float:
    """For the update that follows `step` earlier ones: a linear warm-up, and a linear fall to 0."""
    return settings.lr * min(1, (step + 1) / (settings.warmup + 1)) * (1 - step / settings.steps)


def make_optimizers(network: Network, settings: Training, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    """Each parameter group has an `lr_scale`, which is its factor on `learning_rate`."""
    learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
    estimating = {parameter for name in network.estimators for parameter in network.get_submodule(name).parameters()}

    def groups(parameters: Iterable[Tensor]) -> list[dict[str, Any]]:
        by_scale = defaultdict(list)
        for parameter in parameters:
            by_scale[settings.estimator_lr_scale if parameter in estimating else 1].append(parameter)
        return [{"params": members, "lr_scale": scale} for scale, members in by_scale.items()]

    if settings.optimizer == "adam":
        return [torch.optim.AdamW(groups(learned), betas=(0.9, 0.999), weight_decay=settings.weight_decay, fused=True)]
    matrices = {p for p in learned if p.ndim > 1 and min(len(p), p[0].numel()) >= 16}
    optimizers: list[torch.optim.Optimizer] = []
    if matrices:
        optimizers.append(Muon(groups(p for p in learned if p in matrices), settings.weight_decay, dtype))
    if rest := [p for p in learned if p not in matrices]:
        optimizers.append(torch.optim.AdamW(groups(rest), betas=(0.9, 0.99), weight_decay=0, fused=True))
    return optimizers


class Muon(torch.optim.Optimizer):
    """Momentum made orthogonal by Newton-Schulz steps (Jordan et al. 2024), scaled to Adam's size.

    torch's takes no convolution. timm's gives the same weights, but only in bfloat16: on a core limited to AVX2
    its step for the default model takes 860 ms, and this one 60 ms in float32.
    """

    def __init__(self, parameters: ParamsT, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in (p for p in group["params"] if p.grad is not None):
                if not (state := self.state[parameter]):
                    state["momentum"] = torch.zeros_like(parameter)
                ahead = parameter.grad.lerp(state["momentum"].lerp_(parameter.grad, 0.05), 0.95)
                update = _orthogonal(ahead.to(self._dtype).flatten(1))
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.add_(update.reshape(parameter.shape), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
