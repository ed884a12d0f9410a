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
    from drncli.datasets.inventory import take_stock

    stocks = []
    with progress("Checking sets", len(SETS)) as advance:
        for stock in take_stock(data_root):
            stocks.append(stock)
            advance(1)
    if as_json:
        show(json.dumps({"root": data_root, "sets": [asdict(stock) for stock in stocks]}, default=str))
    else:
        rows = [
            [
                s.name,
                *(str("-" if n is None else n) for n in (s.count, s.official, s.scenes, len(s.faults), s.folder)),
            ]
            if s.folder
            else [s.name, "-", str(s.official or "-"), "-", "-", "not found"]
            for s in stocks
        ]
        header = ["Set", "Images", "Official", "Scenes", "Faults", "Folder"]
        show_table(f"Sets under {data_root.absolute()}", header, rows)
        for stock in stocks:
            if stock.faults:
                show(f"\nFaults in {stock.name}:{some(stock.faults, 10)}")
    if any(stock.faults for stock in stocks):
        raise typer.Exit(1)
