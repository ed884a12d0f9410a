"""Temporary files for an input or a result that has no file: the codecs read and write paths."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from drncli.errors import DrnError
from drncli.files.atomic import writing
from drncli.inference.arrays import Encoded


class Spool:
    """Its files last until its `with` block ends. Each has a name for messages."""

    def __init__(self) -> None:
        self._folders = ExitStack()
        self._names: dict[str, str] = {}

    def output(self, name: str) -> Path:
        path = Path(self._folders.enter_context(TemporaryDirectory(prefix="drn-")), "spool")
        self._names[str(path)] = name
        return path

    def input(self, content: Encoded, name: str) -> Path:
        with writing(path := self.output(name)):
            path.write_bytes(bytes(content))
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
