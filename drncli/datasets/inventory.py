"""What is installed under a data root, and what is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from drncli.datasets.catalogue import SETS, hazy_set, locate, paired_set
from drncli.datasets.matching import PairSet
from drncli.errors import DrnError


@dataclass
class DatasetStatus:
    name: str
    folder: Path | None
    official: int | None
    count: int = 0
    scenes: int | None = None
    faults: list[str] = field(default_factory=list)


def dataset_statuses(root: Path) -> Iterator[DatasetStatus]:
    for name, known in SETS.items():
        status = DatasetStatus(name, locate(name, root), known.official)
        try:
            if status.folder and known.paired:
                found = paired_set(name, root)
                status.count, status.scenes = len(found.pairs), len({pair.scene for pair in found.pairs})
                status.faults = checked(found).faults
            elif status.folder:
                status.count = len(hazy_set(name, root)[1])
        except DrnError as error:
            status.faults.append(str(error))
        yield status


def checked(found: PairSet) -> PairSet:
    """`found`, with a fault for each pair whose headers are unreadable or differ in size."""
    for pair in found.pairs:
        try:
            pair.check_sizes()
        except DrnError as error:
            found.faults.append(str(error))
    return found
