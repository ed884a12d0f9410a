"""What the HTML pages share: a start that needs no other file, pictures inside the page, and the slider."""

import base64
from html import escape

import numpy as np

from drncli.images.plain import jpeg_bytes

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 84rem; margin: 2rem auto; padding: 0 1rem; }
h2, h3, li, td, figcaption { overflow-wrap: anywhere; }
figure { margin: 0; --split: 50%; }
img, [type=range] { display: block; width: 100%; margin: 0; }
.pair { position: relative; cursor: ew-resize; touch-action: pan-y pinch-zoom; user-select: none; }
.pair img { pointer-events: none; }
.pair::after { content: ""; position: absolute; inset: 0 auto 0 var(--split); outline: 1px solid #fffc; }
.after { position: absolute; inset: 0; clip-path: inset(0 0 0 var(--split)); }
"""
_SCRIPT = """
function split(figure, percent) {
  const slider = figure.querySelector(".split");
  slider.value = percent;
  figure.style.setProperty("--split", slider.value + "%");
}
addEventListener("input", ({ target }) => target.matches(".split") && split(target.closest("figure"), target.value));
for (const type of ["click", "pointermove"])
  addEventListener(type, ({ target, buttons, offsetX }) => {
    if (target.matches?.(".pair") && (type == "click" || buttons == 1))
      split(target.closest("figure"), (100 * offsetX) / target.clientWidth);
  });
"""


def page_start(title: str, style: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">\n'
        f"<title>{escape(title)}</title><style>{_STYLE}{style}</style><script>{_SCRIPT}</script>"
        f"<h1>{escape(title)}</h1>"
    )


def data_url(pixels: np.ndarray, quality: int = 85) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_bytes(pixels, quality)).decode()


def image(role: str, label: str, url: str = "data:,") -> str:
    return f'<img class="{role}" alt="{escape(label)}" src="{url}">'


def comparison(before: str, after: str, caption: str) -> str:
    """A figure in which the image `before` gives way to the image `after` at a slider."""
    return (
        f'<figure><div class="pair">{before}{after}</div>'
        '<input class="split" type="range" min="0" max="100" value="50" autocomplete="off" '
        f'aria-label="{escape(caption)}: where the input gives way to the result">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
