"""A file for libraries that miss a short write, as on a full disk."""

import io
from pathlib import Path


class CheckedFile(io.BufferedRandom):
    """A new file that hides its descriptor, so that Pillow and NumPy must go through Python's `write`."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "w+"))

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")
