"""An evaluation as tables of text, as JSON, as CSV and as Markdown."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drncli.evaluation.scoring import REFERENCE, Evaluation


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def facts(evaluation: Evaluation) -> list[str]:
    """What every report must say, so that its figures can be compared with others."""
    split, count = evaluation.split, len(evaluation.split.cases)
    if split.official is None:
        extent = f"{count} images (no official count)"
    else:
        extent = f"{count} of {split.official} images" + (": a subset" if count < split.official else "")
    if split.limited_from:
        extent += f", picked from the {split.limited_from} installed"
    if split.regenerated is not None:
        extent += (
            f"; regenerated with seed {split.regenerated}, not the published files; "
            "a model trained on other NYU sets, such as ITS or the shipped one's, may have seen its scenes"
        )
    how = (
        f"Protocol: {evaluation.protocol} (SSIM); PSNR over 8-bit RGB; means by image"
        if split.paired
        else "No truth: these no-reference statistics describe the images, and do not measure quality"
    )
    how += ". Models are scored with --tone keep"
    hashes = [f"{m.name}: weights SHA-256 {m.weights_sha256}" for m in evaluation.methods if m.weights_sha256]
    return [f"{split.name}: {extent}", how, *hashes]


def _cells(evaluation: Evaluation, values: np.ndarray) -> list[str]:
    return [f"{value:.{measure.digits}f}" for measure, value in zip(evaluation.measures, values, strict=True)]


def summary_tables(evaluation: Evaluation) -> list[Table]:
    labels = [measure.label for measure in evaluation.measures]
    means = zip(evaluation.methods, evaluation.scores.mean(0), strict=True)
    changes = []
    for difference in evaluation.differences():
        row = [f"{difference.method} − {difference.against}"]
        for index, measure in enumerate(evaluation.measures):
            form = f"+.{measure.digits}f"
            bounds = (
                "one scene"
                if difference.interval is None
                else ", ".join(format(end, form) for end in difference.interval[:, index])
            )
            row.append(f"{difference.mean[index]:{form}} ({bounds})")
        changes.append(row)
    return [
        Table("Scores", ["Method", *labels], [[method.name, *_cells(evaluation, row)] for method, row in means]),
        Table("Differences, with 95% intervals resampled by scene", ["Difference", *labels], changes),
    ]


def image_table(evaluation: Evaluation) -> Table:
    rows = [
        [evaluation.split.cases[index].name, method.name, *_cells(evaluation, scores)]
        for index in evaluation.worst_first()
        for method, scores in zip(evaluation.methods, evaluation.scores[index], strict=True)
    ]
    return Table("Every image, worst first", ["Image", "Method", *(m.label for m in evaluation.measures)], rows)


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    """The first method's figures stand at the top level."""
    split, keys = evaluation.split, [measure.key for measure in evaluation.measures]

    def named(values: np.ndarray) -> dict[str, Any]:
        return dict(zip(keys, values.tolist(), strict=True))

    untouched, *methods = (
        {
            "method": method.name,
            "weights_sha256": method.weights_sha256,
            **{measure.key: None for measure in REFERENCE},
            **named(scores.mean(0)),
            "images": [
                {"name": c.name, "scene": c.scene, **named(s)} for c, s in zip(split.cases, scores, strict=True)
            ],
        }
        for method, scores in zip(evaluation.methods, evaluation.scores.swapaxes(0, 1), strict=True)
    )
    return {
        **{key: value for key, value in methods[0].items() if key != "images"},
        "split": split.name,
        "count": len(split.cases),
        "official_count": split.official,
        "regenerated": split.regenerated is not None,
        "tone": "keep",
        "protocol": evaluation.protocol if split.paired else None,
        "input": untouched,
        "methods": methods,
        "differences": [
            {
                "method": d.method,
                "against": d.against,
                "mean": named(d.mean),
                "interval": None if d.interval is None else named(d.interval.T),
            }
            for d in evaluation.differences()
        ],
    }


def as_csv(evaluation: Evaluation) -> str:
    split, text = evaluation.split, io.StringIO()
    writer = csv.writer(text)
    keys = [measure.key for measure in evaluation.measures]
    writer.writerow(["name", "scene", "method", *keys, "protocol", "weights_sha256", "count", "official_count"])
    for case, rows in zip(split.cases, evaluation.scores, strict=True):
        for method, scores in zip(evaluation.methods, rows, strict=True):
            origin = [
                evaluation.protocol if split.paired else "",
                method.weights_sha256,
                len(split.cases),
                split.official,
            ]
            writer.writerow([*map(_inert, (case.name, case.scene, method.name)), *scores.round(6), *origin])
    return text.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def as_markdown(tables: Sequence[Table], lines: Sequence[str]) -> str:
    def row(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(_escaped, cells)) + " |"

    parts = ["\n".join(f"- {_escaped(line)}" for line in lines)]
    for table in tables:
        rule = "|---|" + "---:|" * (len(table.header) - 1)
        parts += [f"**{table.title}**", "\n".join([row(table.header), rule, *map(row, table.rows)])]
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    return re.sub(r"[\\`*_\[\]|~$#!<>&]", lambda m: entities.get(m[0], "\\" + m[0]), " ".join(text.splitlines()))
