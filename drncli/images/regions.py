"""Face regions in XMP. They are measured on the stored pixels, so they must turn with them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.dom.minidom import Document, Element

_MWG = "http://www.metadataworkinggroup.com/schemas/regions/"
_MICROSOFT = "http://ns.microsoft.com/photo/1.2/t/Region#"
_AREA, _DIMENSIONS = "http://ns.adobe.com/xmp/sType/Area#", "http://ns.adobe.com/xap/1.0/sType/Dimensions#"
NAMESPACES = (_MWG, _MICROSOFT)


def turn_regions(document: Document, turn: int) -> None:
    """Apply an EXIF orientation to the Metadata Working Group's regions and to Microsoft's."""
    transposed, flips = turn >= 5, (turn in (2, 3, 6, 7), turn in (3, 4, 7, 8))
    for area in document.getElementsByTagNameNS(_MWG, "Area"):
        if transposed:
            _swap(area, _AREA, "x", "y")
            _swap(area, _AREA, "w", "h")
        for name, flipped in zip("xy", flips, strict=True):
            for node in _values(area, _AREA, name) if flipped else ():
                with suppress(ValueError):
                    node.nodeValue = f"{1 - float(node.nodeValue):.6f}"
    for size in document.getElementsByTagNameNS(_MWG, "AppliedToDimensions") if transposed else ():
        _swap(size, _DIMENSIONS, "w", "h")
    for node in _values(document, _MICROSOFT, "Rectangle"):
        with suppress(ValueError):
            x, y, w, h = map(float, node.nodeValue.split(","))
            x, y, w, h = (y, x, h, w) if transposed else (x, y, w, h)
            box = (1 - x - w if flips[0] else x, 1 - y - h if flips[1] else y, w, h)
            node.nodeValue = ", ".join(f"{value:.6f}" for value in box)


def _swap(parent: Element, namespace: str, first: str, second: str) -> None:
    for one, other in zip(_values(parent, namespace, first), _values(parent, namespace, second), strict=False):
        one.nodeValue, other.nodeValue = other.nodeValue, one.nodeValue


def _values(parent: Document | Element, namespace: str, name: str) -> Iterator[Any]:
    """The nodes that hold a property's text, be it written as an attribute or as an element."""
    for element in (*([parent] if isinstance(parent, Element) else []), *parent.getElementsByTagName("*")):
        if attribute := element.getAttributeNodeNS(namespace, name):
            yield attribute
        if (element.namespaceURI, element.localName) == (namespace, name):
            yield from (child for child in element.childNodes[:1] if child.nodeValue)
