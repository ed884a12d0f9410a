"""Knowing a file by its content."""

from enum import StrEnum
from pathlib import Path

from drncli.errors import DrnError, cause
from drncli.files.finding import VIDEO_SUFFIXES


class Format(StrEnum):
    JPEG = "jpeg"
    PNG = "png"
    TIFF = "tiff"
    WEBP = "webp"
    AVIF = "avif"
    HEIC = "heic"
    BMP = "bmp"
    RAW = "raw"
    VIDEO = "video"

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The usual one first."""
        return {"jpeg": (".jpg", ".jpeg"), "tiff": (".tif", ".tiff"), "heic": (".heic", ".heif")}.get(
            self.value, (f".{self.value}",)
        )

    @classmethod
    def named(cls, name: str) -> "Format | None":
        """The format that can be written under this name or suffix."""
        suffix = "." + name.lower().lstrip(".")
        return next((kind for kind in cls if suffix in kind.suffixes and kind not in (cls.RAW, cls.VIDEO)), None)


_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RAW_STARTS = (b"FUJIFILMCCD", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM", b"FOVb", b"II\x1a\0\0\0HEAP")
_BMP_HEADER_SIZES = (12, 40, 52, 56, 64, 108, 124)


def sniff(path: Path) -> Format | None:
    """The format, or None for a foreign or empty file. Only a video is ever known by its suffix."""
    try:
        if path.exists() and not path.is_file():  # Opening a pipe would block.
            return None
        with path.open("rb") as file:
            head = file.read(1024)
    except OSError as error:
        raise DrnError(f"{path}: {cause(error)}") from error
    if head.startswith(b"\xff\xd8\xff"):
        return Format.JPEG
    if head.startswith(b"\x89PNG\r\n\x1a\n"):
        return Format.PNG
    if head.startswith(_RAW_STARTS):
        return Format.RAW
    if head.startswith(_TIFF_STARTS):
        from drncli.images.codecs.tiff import holds_raw

        return Format.RAW if head[8:11] == b"CR\x02" or holds_raw(path) else Format.TIFF
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return Format.WEBP
    if head.startswith(b"BM") and int.from_bytes(head[14:18], "little") in _BMP_HEADER_SIZES:
        return Format.BMP
    if head[4:8] == b"ftyp":
        return _by_brand(head[8 : min(64, int.from_bytes(head[:4]))])
    if head.startswith(b"\x1aE\xdf\xa3") or head[4:8] in (b"moov", b"mdat", b"wide"):
        return Format.VIDEO
    if (head.startswith(b"RIFF") and head[8:12] == b"AVI ") or transport_packet_size(head):
        return Format.VIDEO
    # FFmpeg may still read what is only named as a video, and else it is refused as one. Text in a .ts is TypeScript.
    suffix = path.suffix.lower()
    return Format.VIDEO if (head and suffix in VIDEO_SUFFIXES) or (suffix == ".ts" and b"\0" in head) else None


def transport_packet_size(head: bytes) -> int | None:
    """188 for the start of an MPEG transport stream, and 192 for a camcorder's, whose packets start with a time."""
    if b"\0" not in head:  # The sync byte is the letter G.
        return None
    return next((size for size in (188, 192) if head[size - 188 :: size][:5] == b"GGGGG"), None)


def _by_brand(box: bytes) -> Format | None:
    brands = {box[start : start + 4] for start in range(0, len(box), 4)}
    if brands & {b"avif", b"avis"}:
        return Format.AVIF
    if brands & {b"heic", b"heix", b"hevc", b"mif1", b"msf1"}:
        return Format.HEIC
    if b"crx " in brands:
        return Format.RAW
    return None if box.startswith((b"M4A ", b"M4B ")) else Format.VIDEO
