"""Writes that leave either the whole file or nothing."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from drncli.errors import DrnError, cause


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a hidden path beside `target`, and rename it to `target` if the block succeeds.

    The rename replaces a link at `target` instead of writing through it.
    """
    digest = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
    partial = target.with_name(f".drn-{digest}-{os.getpid()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        raise DrnError(f"{target}: cannot be written: {cause(error)}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(target: Path, content: bytes) -> None:
    with atomic_path(target) as partial:
        partial.write_bytes(content)


def write_text(target: Path, text: str) -> None:
    write_bytes(target, text.encode("utf-8", "backslashreplace"))


def sweep_partials(folder: Path) -> None:
    """Delete the unfinished files that killed processes left in `folder`."""
    for partial in folder.glob(".drn-*.part"):
        match = re.fullmatch(r"\.drn-[0-9a-f]{12}-(\d+)\.part", partial.name)
        if match and not _is_running(int(match[1])):
            with suppress(OSError):
                partial.unlink()


def _is_running(pid: int) -> bool:
    if os.name == "nt":  # Signal 0 is Ctrl-C there; but Windows refuses to delete a file in use.
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
