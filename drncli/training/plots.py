"""The paper's Fig. 11 for a run: PSNR, SSIM and each loss."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from drncli.files.atomic import write_bytes


def plot_run(records: Sequence[Mapping[str, Any]], folder: Path) -> None:
    scores = [(r["step"], r["validation"]) for r in records if "validation" in r]
    losses = [(r["step"], r["loss"]) for r in records if "loss" in r]
    _plot(folder / "psnr.png", "Validation PSNR (dB)", scores, ["psnr"])
    _plot(folder / "ssim.png", "Validation SSIM", scores, ["ssim"])
    _plot(folder / "losses.png", "Training loss", losses, list(losses[0][1]) if losses else [])


def _plot(path: Path, label: str, points: Sequence[tuple[int, Mapping[str, Any]]], names: Sequence[str]) -> None:
    if not points:
        return
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name in names:
        if any(values := [point[name] for _, point in points]):
            axes.plot([step for step, _ in points], values, marker="." if len(points) < 60 else "", label=name)
    axes.set(xlabel="Step", ylabel=label)
    axes.grid(alpha=0.3)
    if len(axes.lines) > 1:
        axes.set_yscale("log")
        axes.legend()
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    write_bytes(path, buffer.getvalue())
