"""An evaluation as one HTML page that needs nothing else."""

import base64
from html import escape

import numpy as np

from drncli.evaluation.scoring import Evaluation
from drncli.images.arrays import fitted
from drncli.images.plain import jpeg_bytes
from drncli.report.tables import Table, facts, image_table, summary_tables

_PICTURED, _PICTURE_SIDE = 24, 640
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 84rem; margin: 2rem auto; padding: 0 1rem; }
h3, li, td, figcaption { overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #8884; text-align: right; }
th:first-child, td:first-child { text-align: left; }
.row { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(22rem, 1fr)); }
figure { margin: 0; --split: 50%; }
.pair { position: relative; }
img, input { display: block; width: 100%; margin: 0; }
.after { position: absolute; inset: 0; clip-path: inset(0 0 0 var(--split)); }
"""
_SCRIPT = """
addEventListener("input", ({ target }) =>
  target.closest("figure").style.setProperty("--split", target.value + "%"));
"""


def as_html(evaluation: Evaluation) -> str:
    title = escape(f"drn evaluation: {evaluation.split.name}")
    worst = evaluation.worst_first()[:_PICTURED]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">',
            f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
            "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in facts(evaluation)) + "</ul>",
            *map(_table, summary_tables(evaluation)),
            f"<h2>The {len(worst)} worst cases of {escape(evaluation.methods[1].name)}, worst first</h2>",
            "<p>The input is left of each slider, and the result right of it.</p>",
            *(_case(evaluation, index) for index in worst),
            _table(image_table(evaluation)),
            f"<script>{_SCRIPT}</script></html>",
        ]
    )


def _table(table: Table) -> str:
    head = "".join(f"<th>{escape(cell)}</th>" for cell in table.header)
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in table.rows)
    return f"<h2>{escape(table.title)}</h2><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _case(evaluation: Evaluation, index: int) -> str:
    case, measure = evaluation.split.cases[index], evaluation.measures[0]
    hazy, clear = case.images()  # Made again here, since keeping every result would grow with the set.
    before, figures = _image(hazy, "before", "input"), []
    for method, scores in zip(evaluation.methods[1:], evaluation.scores[index, 1:], strict=True):
        figures.append(
            f'<figure><div class="pair">{before}{_image(method.result(case, hazy), "after", method.name)}</div>'
            '<input type="range" min="0" max="100" value="50" aria-label="Where the input gives way to the result">'
            f"<figcaption>{escape(method.name)}: {measure.label} {scores[0]:.{measure.digits}f}</figcaption></figure>"
        )
    if clear is not None:
        figures.append(f"<figure>{_image(clear, 'truth', 'truth')}<figcaption>Truth</figcaption></figure>")
    return f'<section><h3>{escape(case.name)}</h3><div class="row">{"".join(figures)}</div></section>'


def _image(pixels: np.ndarray, role: str, label: str) -> str:
    data = base64.b64encode(jpeg_bytes(fitted(pixels, _PICTURE_SIDE), 85)).decode()
    return f'<img class="{role}" alt="{escape(label)}" src="data:image/jpeg;base64,{data}">'
