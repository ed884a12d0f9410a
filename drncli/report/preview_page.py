"""The HTML of a preview, in parts, so that it is written a photo at a time.

A photo's pictures wait as JSON text. The script decodes only those that are in view.
"""

import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from drncli.images.arrays import fitted
from drncli.report.markup import comparison, data_url, image, page_start
from drncli.report.views import View, Views

_FILES = files("drncli.report")
_THUMBNAIL_SIDE = 160
_QUALITIES = 75, 85, 70  # for each picture of a `View`. The crop is where noise is judged.


def start() -> str:
    return (
        page_start("drn preview", (_FILES / "preview.css").read_text("utf-8"))
        + '<noscript>This page needs JavaScript.</noscript><main><fieldset id="photos" aria-label="Photo">\n'
    )


def photo(name: str, notes: Sequence[str], size: tuple[int, int], views: Views, commands: Sequence[str]) -> str:
    """`size` is the photo's width and height."""
    places: dict[str, int] = {}

    def stored(view: View) -> list[int]:
        return [places.setdefault(data_url(*each), len(places)) for each in zip(view, _QUALITIES, strict=True)]

    (width, height), (rows, columns) = size, views.region
    data = {
        "name": name,
        "notes": " ".join(f"{note[0].upper()}{note[1:]}." for note in notes),
        "size": [width, height],
        "copyWidth": views.before.whole.shape[1],
        "region": [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start],
        "before": stored(views.before),
        "after": [stored(view) for view in views.after],
        "commands": commands,
        "pictures": list(places),
    }
    thumbnail = data_url(fitted(views.before.whole, _THUMBNAIL_SIDE), 70)
    return (
        f'<label><input type="radio" name="photo"><img alt="" src="{thumbnail}"><span>{escape(name)}</span></label>'
        f"{_data(data)}\n"
    )


def end(strengths: Sequence[float], commands: Sequence[str], left_out: Sequence[str]) -> str:
    """`commands`, like a photo's, has two for each strength: with the tone on auto, then on keep."""
    usual = min(range(len(strengths)), key=lambda index: abs(strengths[index] - 1))
    whole = comparison(
        image("before", "Input"), image("after", "Result") + '<div id="region"></div>', "Input and result"
    )
    crop = comparison(image("before", "Input at 100%"), image("after", "Result at 100%"), "100% crop")
    items = "".join(f"<li>{escape(line)}</li>" for line in left_out)
    return f"""</fieldset>
<section id="whole"><h2 id="name"></h2><p id="notes"></p>{whole}</section>
<aside><div id="controls">
<label for="strength">Strength <b id="amount"></b></label>
<input id="strength" type="range" min="0" max="{len(strengths) - 1}" value="{usual}">
<label><input id="tone" type="checkbox" checked> Restore the tone</label></div>
<section id="crop">{crop}</section>
<figure id="map">{image("map", "Transmission map")}<figcaption>Transmission: darker is hazier</figcaption></figure>
</aside>
<section id="commands">{_command("one", "this photo")}{_command("all", "all the inputs")}
<p>Run it in the folder where this preview was made.</p></section></main>
{f"<h2>Left out</h2><ul>{items}</ul>" if items else ""}{_data({"strengths": strengths, "commands": commands})}
<script type="module">{(_FILES / "preview.js").read_text("utf-8")}</script></html>"""


def _command(name: str, what: str) -> str:
    return (
        f'<div><h3>Command for {what}</h3><button aria-label="Copy the command for {what}">Copy</button>'
        f'<pre id="{name}"></pre></div>'
    )


def _data(value: object) -> str:
    text = json.dumps(value).replace("<", "\\u003c")  # so that no name ends the element
    return f'<script type="application/json">{text}</script>'
