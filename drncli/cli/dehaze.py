"""`drn dehaze`."""

import json
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drncli.cli import options
from drncli.cli.terminal import progress, say, show
from drncli.errors import UsageError

if TYPE_CHECKING:
    from drncli.inference.batch import Outcome
    from drncli.inference.dehazer import Reading


def dehaze(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Photos, videos, folders or globs.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")],
    strength: options.Strength = 1.0,
    airlight: options.Airlight = None,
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
    from drncli.cli.process import open_dehazer
    from drncli.images.formats import Format
    from drncli.inference.plan import plan
    from drncli.inference.settings import Settings

    settings = Settings.of(strength, options.parse_airlight(airlight))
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
    from drncli.images.writing import Encoding
    from drncli.inference.batch import Batch

    encoding = Encoding(kind, quality, strip_metadata)
    counts = Counter(failed=len(faults))
    has_video = any(job.format is Format.VIDEO for job in jobs)
    with progress("Files and frames" if has_video else "Dehazing", None if has_video else len(jobs)) as advance:

        def write_video(source: Path, target: Path, stop: threading.Event) -> tuple["Reading", Sequence[str]]:
            from drncli.video.transcoding import dehaze_video

            return dehaze_video(dehazer, source, target, settings, encoding, stop, advance)

        batch = Batch(dehazer, output, settings, encoding, overwrite, write_video)
        with closing(batch.run(jobs, at_once=dehazer.workers + 1)) as outcomes:
            for outcome in outcomes:
                counts[outcome.status] += 1
                _tell(outcome, as_json)
                advance(1)
    say(f"{counts['done']} dehazed into {output}, {counts['skipped']} skipped, {counts['failed']} failed.")
    if counts["failed"]:
        raise typer.Exit(1)


def _tell(outcome: "Outcome", as_json: bool) -> None:
    job, reading = outcome.job, outcome.reading
    if outcome.error:
        say(f"Error: {outcome.error}")
    elif reading is None:
        say(f"Skipped {job.source}: {job.target} is already done.")
    for note in outcome.notes:
        say(f"Note: {job.source}: {note}.")
    if as_json:
        line = {
            "input": str(job.source),
            "output": None if outcome.error else str(job.target),
            "status": outcome.status,
            "airlight": reading and [round(value, 4) for value in reading.airlight],
            "mean_transmission": reading and round(reading.transmission, 4),
            "seconds": round(outcome.seconds, 3),
            "error": outcome.error,
        }
        show(json.dumps(line))
