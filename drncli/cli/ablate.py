"""`drn ablate`."""

from pathlib import Path
from typing import Annotated

import typer

from drncli.cli import options
from drncli.cli.terminal import progress, say, show, show_table
from drncli.cli.train import run_training, tune_for_training
from drncli.errors import UsageError


def ablate(
    steps: Annotated[int, typer.Option(min=1, help="The budget of each run.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the runs.")],
    data: Annotated[str, typer.Option(metavar="NAME_OR_DIR", help="What to train on.")] = "traina",
    split: Annotated[str, typer.Option(metavar="NAME_OR_DIR", help="What to score on.")] = "testa",
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each variant.")] = 3,
    overrides: options.Overrides = None,
    limit: options.Limit = None,
    allow_sots_overlap: options.AllowSotsOverlap = False,
    data_root: options.DataRoot = options.DEFAULT_ROOT,
    device: options.Device = "auto",
) -> None:
    """Run the paper's ablations (Tables III and IV) over several seeds.

    Run it again to go on after an interruption.

    \b
    Example:
      drn ablate --steps 2000 --seeds 3 -o runs/ablation
    """
    tune_for_training()
    from drncli.evaluation.cases import named_split
    from drncli.evaluation.methods import model_method
    from drncli.evaluation.scoring import evaluate
    from drncli.files.atomic import write_text
    from drncli.inference.dehazer import Dehazer
    from drncli.metrics.reference import Protocol
    from drncli.report.tables import Table, as_markdown, facts
    from drncli.training.ablation import spread_rows, trials
    from drncli.training.request import Request

    cases = named_split(split, data_root).limited(limit)
    if not cases.paired:
        raise UsageError(f"--split {split} has no truths to score against")
    scores: dict[str, list[tuple[float, float]]] = {}
    hashes = []
    for trial in trials(output, seeds, [*(overrides or []), f"train.steps={steps}"]):
        request = Request([data], data_root, trial.variant, trial.overrides, None, allow_sots_overlap)
        folder, config, origin = request.new_or_unchanged(trial.folder)
        run_training(folder, config, origin, device, None)
        with progress("Scoring", len(cases.cases)) as advance:
            evaluation = evaluate(cases, [model_method(Dehazer(folder.last, device))], Protocol.WANG, 1, advance)
        psnr, ssim, _ = evaluation.scores[:, 1].mean(0)
        say(f"{trial.folder.name}: {psnr:.2f} dB, SSIM {ssim:.4f}")
        scores.setdefault(trial.variant, []).append((psnr, ssim))
        hashes += facts(evaluation)[2:]

    budget = f"Last weights of {steps} steps of {config.train.batch} crops of {config.train.crop} px, on {data}"
    lines = [*facts(evaluation)[:2], budget]
    header = ["Table and variant", "PSNR (dB)", "SSIM", "PSNR − full model"]
    table = Table(f"Mean ± standard deviation over {seeds} seeds", header, spread_rows(scores))
    write_text(output / "ablation.md", as_markdown([table], [*lines, *hashes]))
    show("\n".join(lines))
    show_table(table.title, table.header, table.rows)
