"""The files beside a photo that belong to it: XMP sidecars, and those that place it on a map."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

from drncli.errors import cause
from drncli.images import sidecars
from drncli.images.formats import IMAGE_SUFFIXES
from drncli.images.photo import lacks


class Role(StrEnum):
    """Each value is what follows the photo's stem. For `x.jpg`, `suffix` is `.jpg` and `short` is `.jg`."""

    SHARED_XMP = ".xmp"
    OWN_XMP = "{suffix}.xmp"
    WORLD = "{short}w"
    LONG_WORLD = "{suffix}w"
    APPROXIMATE_WORLD = "{short}wx"
    ANY_WORLD = ".wld"
    PROJECTION = ".prj"
    AUXILIARY = "{suffix}.aux.xml"

    def ending(self, suffix: str) -> str:
        suffix = suffix.lower()
        return self.format(suffix=suffix, short=suffix[:2] + suffix[-1:])

    def beside(self, photo: Path) -> Path:
        """Return this companion's path, in the letter case that it has if it exists."""
        spellings = self.spellings(photo)
        return Path(next(filter(os.path.isfile, spellings), spellings[0]))

    def spellings(self, photo: Path) -> list[str]:
        """List the paths that this companion may have, as text: a `Path` takes longer to make than to look up."""
        suffix = photo.suffix
        stem, ending = str(photo).removesuffix(suffix), self.ending(suffix)
        as_typed = [suffix + ending[len(suffix) :]] if self.startswith("{suffix}") else []
        return [stem + tail for tail in (*as_typed, ending, ending.upper())]


_SIDECARS = (Role.SHARED_XMP, Role.OWN_XMP)
_ENDINGS = tuple({role.ending(suffix) for role in Role for suffix in IMAGE_SUFFIXES})


@dataclass(frozen=True)
class Companions:
    sidecars: tuple[bytes, ...] = ()  # A later packet outranks an earlier one.
    georeferencing: Mapping[Role, bytes] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def is_companion(path: Path) -> bool:
    return path.name.lower().endswith(_ENDINGS)


def companions_of(photo: Path) -> dict[Role, Path]:
    """Find a photo's companions. One without a suffix has no world file of its own, since `xw` is another name."""
    present = (role for role in Role if any(map(os.path.isfile, role.spellings(photo))))
    return {role: role.beside(photo) for role in present if role.ending(photo.suffix).startswith(".")}


def read_companions(photo: Path) -> Companions:
    """Read what a result can take over. A companion that cannot be read gives a note."""
    contents, notes = dict[Role, bytes](), list[str]()
    for role, path in companions_of(photo).items():
        try:
            content: bytes | None = path.read_bytes()
            if role in _SIDECARS:
                content = sidecars.packet_for(content or b"", photo.suffix)
            elif role is Role.AUXILIARY:
                content = _without_statistics(content or b"")
        except (OSError, ExpatError, ElementTree.ParseError, ValueError, LookupError) as error:
            notes += lacks(f"companion {path.name}, which cannot be read: {cause(error)}")
        else:
            contents |= {role: content} if content else {}
    packets = tuple(contents.pop(role) for role in _SIDECARS if role in contents)
    if any(namespace.encode() in packet for packet in packets for namespace in sidecars.DEVELOP_SETTINGS):
        notes += lacks("sidecar's develop settings")
    return Companions(packets, contents, tuple(notes))


def _without_statistics(content: bytes) -> bytes | None:
    """Return GDAL's auxiliary XML less what describes the old pixels, or None if it holds nothing else.

    A GIS adds statistics whenever it shows a file, and they leave no trace in what this returns.
    """
    root = ElementTree.fromstring(content)
    for parent in reversed(list(root.iter())):
        for child in list(parent):
            stale = child.get("key", "").startswith("STATISTICS_") or child.get("domain") == "IMAGE_STRUCTURE"
            emptied = child.tag in ("Metadata", "PAMRasterBand") and not len(child)
            if stale or emptied or child.tag == "Histograms":
                parent.remove(child)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8") + b"\n" if len(root) else None
