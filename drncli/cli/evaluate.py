"""`drn evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from drncli.cli import options
from drncli.cli.terminal import progress, say, show, show_table
from drncli.errors import UsageError


def evaluate(
    split: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_DIR",
            help="sots-indoor, sots-outdoor, testa, hsts, o-haze, i-haze, nh-haze, dense-haze, urhi, rtts or a folder.",
        ),
    ] = None,
    hazy: Annotated[Path | None, typer.Option(metavar="DIR", help="Hazy images, in place of --split.")] = None,
    clear: Annotated[Path | None, typer.Option(metavar="DIR", help="Their truths, if there are any.")] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="NAME_OR_FILE",
            help="default, dcp, a weights file or a run folder. May be repeated.",
        ),
    ] = None,
    predictions: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Another tool's results, named as the hazy files. May be repeated."),
    ] = None,
    protocol: Annotated[str, typer.Option(help="SSIM's convention: wang, ffa-net, skimage or dehazeformer.")] = "wang",
    limit: options.Limit = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, with each image's scores.")] = False,
    csv: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write each image's scores.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE.md", help="Write the tables.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page with sliders.")] = None,
    data_root: options.DataRoot = options.DEFAULT_ROOT,
    device: options.Device = "auto",
) -> None:
    """Score models, or other tools' results, beside the untouched input.

    \b
    Examples:
      drn evaluate --split sots-outdoor
      drn evaluate --split sots-indoor --model default --model dcp --report report.html
    """
    from drncli.cli.process import open_dehazer
    from drncli.evaluation import scoring
    from drncli.evaluation.cases import folder_split, named_split
    from drncli.evaluation.methods import model_method, predictions_method
    from drncli.files.atomic import write_text
    from drncli.inference.cores import cores
    from drncli.metrics.reference import Protocol
    from drncli.report import page, tables

    if (split is None) == (hazy is None) or (clear and not hazy):
        raise UsageError("give either --split NAME, or --hazy DIR with --clear DIR if there are truths")
    if protocol not in list(Protocol):
        raise UsageError(f"--protocol {protocol}: pick one of {', '.join(Protocol)}")
    for path, suffixes in ((csv, (".csv",)), (markdown, (".md",)), (report, (".html", ".htm"))):
        if path and path.suffix.lower() not in suffixes:  # It replaces the file, so never an image or weights.
            raise UsageError(f"{path}: end it in {suffixes[0]}")
    cases = (folder_split(hazy, clear) if hazy else named_split(str(split), data_root)).limited(limit)
    given = [predictions_method(folder, cases) for folder in predictions or []]
    names = models or ([] if given else ["default"])
    methods = [*(model_method(open_dehazer(name, device)) for name in names), *given]
    with progress("Scoring", len(cases.cases)) as advance:
        evaluation = scoring.evaluate(cases, methods, Protocol(protocol), min(cores(), 2), advance)
    for method in given:
        if method.turned:
            say(
                f"Note: {method.name}: {len(method.turned)} of its images, such as {min(method.turned)}, were turned "
                "or mirrored to match their inputs. The tool that made them may mishandle EXIF orientation."
            )

    summary, facts = tables.summary_tables(evaluation), tables.facts(evaluation)
    if as_json:
        show(json.dumps(tables.as_json(evaluation)))
    else:
        show("\n".join(facts))
        for table in summary:
            show_table(table.title, table.header, table.rows)
    if csv:
        write_text(csv, tables.as_csv(evaluation))
    if markdown:
        write_text(markdown, tables.as_markdown(summary, facts))
    if report:
        write_text(report, page.as_html(evaluation))
