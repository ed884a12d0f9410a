"""Photo spheres, as Google's GPano XMP describes them."""

import re


def wraps(xmp: bytes | None, width: int, height: int) -> bool:
    """Whether an image of this size is equirectangular and spans all 360°."""
    if (_property(xmp, b"ProjectionType") or "").lower() != "equirectangular":
        return False
    full = _length(xmp, b"FullPanoWidthPixels")
    across = _length(xmp, b"CroppedAreaImageWidthPixels") or full or 2
    down = _length(xmp, b"CroppedAreaImageHeightPixels") or across / 2
    uncropped = abs(width * down / across - height) <= 1  # Editors resize and crop without mending the XMP.
    return uncropped and across >= (full or 0)


def _property(xmp: bytes | None, name: bytes) -> str | None:
    prefixes = re.findall(rb"""xmlns:([\w.-]+)\s*=\s*["']http://ns\.google\.com/photos/1\.0/panorama/""", xmp or b"")
    for prefix in prefixes:
        if match := re.search(re.escape(prefix + b":" + name) + rb"""\s*(?:=\s*["']|>)\s*([\w.]+)""", xmp or b""):
            return match[1].decode()
    return None


def _length(xmp: bytes | None, name: bytes) -> int | None:
    whole = (_property(xmp, name) or "").partition(".")[0]
    return int(whole) if whole.isdecimal() else None
