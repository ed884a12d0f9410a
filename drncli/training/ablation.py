"""The paper's Tables III and IV: every variant trained at one budget, over several seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drncli.errors import UsageError

# The full model ends both tables, and is trained once.
VARIANTS = {
    "no-drn": "III: dehazing network alone",
    "no-sdc": "III: with DRN, without SDC",
    "l1-only": "IV: L1 losses",
    "l1-perceptual": "IV: L1 and perceptual",
    "paper": "III, IV: the full model",
}
_VARIED = ("drn", "sdc", "perceptual", "reconstruction", "seed")


@dataclass(frozen=True)
class Trial:
    variant: str
    overrides: Sequence[str]
    folder: Path


def trials(folder: Path, seeds: int, overrides: Sequence[str]) -> Iterator[Trial]:
    for setting in overrides:
        if setting.partition("=")[0].strip().rpartition(".")[2] in _VARIED:
            raise UsageError(f"--set {setting}: the ablations set that key themselves")
    for seed in range(seeds):
        for variant in VARIANTS:
            yield Trial(variant, [*overrides, f"train.seed={seed}"], folder / f"{variant}-seed{seed}")


def spread_rows(scores: dict[str, list[tuple[float, float]]]) -> list[list[str]]:
    """For each variant: PSNR, SSIM, and PSNR less the full model's with the same seed, as mean ± sd."""
    full = np.array(scores["paper"])[:, 0]
    rows = []
    for variant, label in VARIANTS.items():
        psnr, ssim = np.array(scores[variant]).T
        rows.append([label, _spread(psnr, ".2f"), _spread(ssim, ".4f"), _spread(psnr - full, "+.2f")])
    return rows


def _spread(values: np.ndarray, form: str) -> str:
    deviation = f" ± {values.std(ddof=1):{form.lstrip('+')}}" if len(values) > 1 else ""
    return f"{values.mean():{form}}{deviation}"
