"""Temporary files for an input or a result that has no file: the codecs read and write paths."""

import io
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import BinaryIO

from drncli.errors import DrnError, cause
from drncli.images.in_memory import Encoded
from drncli.images.photo import MAX_PIXELS

_MOST_BYTES = MAX_PIXELS * 12  # A pixel takes up to 10 bytes, and the rest leaves room for metadata.


class Spool:
    """Its files last until its `with` block ends. Each has a name for messages."""

    def __init__(self) -> None:
        self._folders = ExitStack()
        self._names: dict[str, str] = {}

    def output(self, name: str) -> Path:
        path = Path(self._folders.enter_context(TemporaryDirectory(prefix="drn-")), "spool")
        self._names[str(path)] = name
        return path

    def input(self, content: Encoded | BinaryIO, name: str) -> Path:
        """Store `content`. A stream passes through in pieces, so it need not fit in memory."""
        stream = io.BytesIO(bytes(content)) if isinstance(content, Encoded) else content
        path = self.output(name)
        try:
            with path.open("wb") as file:
                while piece := stream.read(2**20):
                    if file.tell() + len(piece) > _MOST_BYTES and stream is content:
                        raise DrnError(
                            f"{name}: it holds more than any photo that drn reads, over {_MOST_BYTES / 1e9:g} GB"
                        )
                    file.write(piece)
        except OSError as error:
            raise DrnError(f"{name}: cannot be copied to {gettempdir()}: {cause(error)}") from error
        return path

    def named(self, message: object) -> str:
        """`message`, with those names in place of the temporary paths."""
        text = str(message)
        for path, name in self._names.items():
            text = text.replace(path, name)
        return text

    def __enter__(self) -> "Spool":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._folders.close()
        if isinstance(error, DrnError):
            error.args = (self.named(error),)
