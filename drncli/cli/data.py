"""`drn data`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from drncli.cli import options
from drncli.cli.terminal import progress, show, show_table
from drncli.errors import some


def data(
    data_root: options.DataRoot = options.DEFAULT_ROOT,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, with every fault.")] = False,
) -> None:
    """Show which data sets are installed, with their counts and faults.

    \b
    Example:
      drn data --data-root data
    """
    from drncli.datasets.catalogue import SETS
    from drncli.datasets.inventory import dataset_statuses

    statuses = []
    with progress("Checking sets", len(SETS)) as advance:
        for status in dataset_statuses(data_root):
            statuses.append(status)
            advance(1)
    if as_json:
        show(json.dumps({"root": data_root, "sets": [asdict(status) for status in statuses]}, default=str))
    else:
        rows = [
            [
                s.name,
                *(str("-" if n is None else n) for n in (s.count, s.official, s.scenes, len(s.faults), s.folder)),
            ]
            if s.folder
            else [s.name, "-", str(s.official or "-"), "-", "-", "not found"]
            for s in statuses
        ]
        header = ["Set", "Images", "Official", "Scenes", "Faults", "Folder"]
        show_table(f"Sets under {data_root.absolute()}", header, rows)
        for status in statuses:
            if status.faults:
                show(f"\nFaults in {status.name}:{some(status.faults, 10)}")
    if any(status.faults for status in statuses):
        raise typer.Exit(1)
