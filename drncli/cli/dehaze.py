"""`drn dehaze`."""

import json
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drncli.cli import options
from drncli.cli.terminal import progress, say, show
from drncli.errors import UsageError

if TYPE_CHECKING:
    from drncli.batch.runner import Outcome


def dehaze(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Photos, videos, folders or globs.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")],
    strength: options.Strength = 1.0,
    airlight: options.Airlight = None,
    tone: options.Tone = "auto",
    model: options.Model = "default",
    format_name: Annotated[
        str | None, typer.Option("--format", help="Write photos as jpeg, png, tiff, webp, avif, heic or bmp.")
    ] = None,
    quality: Annotated[int | None, typer.Option(min=1, max=100, help="For lossy formats and video.")] = None,
    strip_metadata: Annotated[
        bool,
        typer.Option("--strip-metadata", help="Drop EXIF, GPS, XMP, IPTC and comments. The colour profile stays."),
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace results that exist.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each input.")] = False,
    device: options.Device = "auto",
) -> None:
    """Remove haze from photos and videos.

    Each result keeps its input's name, format, size and metadata. Run it again to finish an
    interrupted batch.

    \b
    Example:
      drn dehaze photos/*.jpg -o out/
    """
    from drncli.batch.plan import plan
    from drncli.cli.process import open_dehazer
    from drncli.images.formats import Format
    from drncli.inference.settings import Settings

    settings = Settings.of(strength, options.parse_airlight(airlight), tone)
    kind = Format.named(format_name) if format_name else None
    if format_name and kind is None:
        raise UsageError(f"--format {format_name}: pick jpeg, png, tiff, webp, avif, heic or bmp")
    jobs, faults = plan(inputs, output, kind)
    for fault in faults:
        say(f"Error: {fault}")
    if not jobs:
        if not faults:
            say("Error: there is no photo or video among the inputs.")
        raise typer.Exit(1)

    dehazer = open_dehazer(model, device)
    from drncli.batch.runner import Batch
    from drncli.images.writing import Encoding

    encoding = Encoding(kind, quality, strip_metadata)
    counts = Counter(failed=len(faults))
    has_video = any(job.format is Format.VIDEO for job in jobs)
    with progress("Files and frames" if has_video else "Dehazing", None if has_video else len(jobs)) as advance:
        batch = Batch(dehazer, output, settings, encoding, overwrite, advance)
        with closing(batch.run(jobs, at_once=dehazer.workers + 1)) as outcomes:
            for outcome in outcomes:
                counts["clear" if outcome.stats and not outcome.stats.found else outcome.status] += 1
                _tell(outcome, as_json)
                advance(1)
    clear = f"{counts['clear']} with no haze found, " if counts["clear"] else ""
    say(f"{counts['done']} dehazed into {output}, {clear}{counts['skipped']} skipped, {counts['failed']} failed.")
    if counts["failed"]:
        raise typer.Exit(1)


def _tell(outcome: "Outcome", as_json: bool) -> None:
    job, stats = outcome.job, outcome.stats
    if outcome.error:
        say(f"Error: {outcome.error}")
    elif stats is None:
        say(f"Skipped {job.source}: {job.target} is already done.")
    elif not stats.found:
        say(f"Note: {job.source}: no haze was found in it. A --strength above 1 still acts on such a file.")
    for note in outcome.notes:
        say(f"Note: {job.source}: {note}.")
    if as_json:
        line = {
            "input": str(job.source),
            "output": None if outcome.error else str(job.target),
            "status": outcome.status,
            "haze_found": stats and stats.found,
            "airlight": stats and [round(value, 4) for value in stats.airlight],
            "mean_transmission": stats and round(stats.transmission, 4),
            "seconds": round(outcome.seconds, 3),
            "error": outcome.error,
        }
        show(json.dumps(line))
