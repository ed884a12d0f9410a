"""Where `--save` puts each result."""

import re
from collections.abc import Sequence
from pathlib import Path

from drncli.datasets.matching import stem_of
from drncli.errors import DrnError, UsageError, some
from drncli.evaluation.cases import Case, Split
from drncli.evaluation.methods import Method
from drncli.files.finding import real_path


def save_targets(
    folder: Path, models: Sequence[Method], split: Split, predictions: Sequence[Path]
) -> dict[tuple[Method, Case], Path]:
    """A new PNG for each model and case, named as `--predictions` reads them. Several models get a folder each."""
    if folder.is_file():
        raise UsageError(f"--save {folder}: this is a file, not a folder")
    read = {*predictions, *(case.hazy.parents[case.name.count("/")] for case in split.cases)}
    read |= {case.pair.clear.parent for case in split.cases if case.pair}
    for source in sorted(read):
        if real_path(folder).is_relative_to(real_path(source)):
            raise UsageError(f"--save {folder}: the results would mix with the images in {source}. Pick another folder")

    targets, taken = {}, set()
    for model in models:
        own = folder / re.sub(r"[^\w.]+", "-", model.name).strip(".-") if len(models) > 1 else folder
        for case in split.cases:
            target = targets[model, case] = own / f"{stem_of(case.name)}.png"
            if str(target).casefold() in taken:
                raise UsageError(f"--save {folder}: two results would be named {target}. Rename an image or a model")
            taken.add(str(target).casefold())
    if existing := [target for target in targets.values() if target.exists()]:
        raise DrnError(f"--save {folder} replaces no image. Pick another folder, or remove these:{some(existing)}")
    return targets
