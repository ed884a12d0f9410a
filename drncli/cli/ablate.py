"""`drn ablate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from drncli.cli import options
from drncli.cli.terminal import progress, say, show, show_table
from drncli.cli.train import run_training, tune_for_training
from drncli.errors import UsageError


def ablate(
    steps: Annotated[int, typer.Option(min=1, help="The budget of each run.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", callback=options.output_path, metavar="DIR", help="The folder for the runs."),
    ],
    data: Annotated[str, typer.Option(metavar="NAME_OR_DIR", help="What to train on.")] = "traina",
    split: Annotated[str, typer.Option(metavar="NAME_OR_DIR", help="What to score on.")] = "testa",
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each variant.")] = 3,
    variants: Annotated[
        list[str] | None,
        typer.Option(
            "--variant",
            metavar="NAME",
            help="no-drn, no-sdc, l1-only or l1-perceptual. May be repeated. [default: all]",
        ),
    ] = None,
    config: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="The full model's config.")] = "paper",
    init: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_FILE", help="Start t and A from these weights, and the rest untrained."),
    ] = None,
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
      drn ablate --config paper-quick --init paper --steps 400 -o runs/branches
    """
    tune_for_training()
    from drncli.config.loading import load_config
    from drncli.evaluation.cases import named_split
    from drncli.evaluation.methods import model_method
    from drncli.evaluation.scoring import evaluate
    from drncli.files.atomic import write_text
    from drncli.inference.engine import Engine
    from drncli.metrics.reference import Protocol
    from drncli.model.paper.config import PaperModel
    from drncli.report.tables import Table, as_markdown, facts
    from drncli.training.ablation import HEADER, comparison_rows, plan_runs, require_full_model, save_branch, trials
    from drncli.training.request import Request
    from drncli.weights.reading import read_weights

    cases = named_split(split, data_root).limited(limit)
    if not cases.paired:
        raise UsageError(f"--split {split} has no truths to score against")
    start = read_weights(init) if init else None
    model = start.config if start else None
    if isinstance(model, PaperModel):  # Only t and A are taken from it, so the baseline is the config's.
        model = model.model_copy(update={"residual": False})
    require_full_model(load_config(config, start=model), f"--config {config}" + (f" --init {init}" if init else ""))
    settings = [*(overrides or []), f"train.steps={steps}"]
    planned, requests = list(trials(output, variants or [], seeds, settings)), {}
    for trial in planned:
        branch = None
        if init and start:  # Named by its source, so that a run cannot be resumed with another.
            path = output / "starts" / f"{trial.folder.name}-{str(start.sha256)[:8]}.safetensors"
            save_branch(init, load_config(config, trial.overrides, model), path)
            branch = str(path)
        requests[trial.folder] = Request([data], data_root, config, trial.overrides, branch, allow_sots_overlap)
    scores: dict[str, list[Any]] = {}
    hashes = []
    for trial, (folder, resolved, origin) in zip(planned, plan_runs(requests, say), strict=True):
        run_training(folder, resolved, origin, device, None)
        with progress("Scoring", len(cases.cases)) as advance:
            evaluation = evaluate(
                cases, [model_method(Engine.open(str(folder.last), device))], Protocol.WANG, 1, advance
            )
        scores.setdefault(trial.variant, []).append(evaluation.scores[:, 1, :2])
        say("{}: {:.2f} dB, SSIM {:.4f}".format(trial.folder.name, *evaluation.scores[:, 1, :2].mean(0)))
        hashes += facts(evaluation)[2:]

    budget = f"Last weights of {steps} steps of {resolved.train.batch} crops of {resolved.train.crop} px, on {data}"
    began = "with the frozen" if resolved.train.part == "drn" else "end to end from the"
    lines = [*facts(evaluation)[:2], budget + (f", {began} t and A of {init}" if init else "")]
    title = f"Mean ± standard deviation over {seeds} seeds" if seeds > 1 else "One seed"
    table = Table(title, HEADER, comparison_rows(scores, [case.scene for case in cases.cases]))
    write_text(output / "ablation.md", as_markdown([table], [*lines, *hashes]))
    show("\n".join(lines))
    show_table(table.title, table.header, table.rows)
