"""The first pass over a set of files, which gathers what their one correction is fitted to."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from drncli.batch.memory import MemoryBudget
from drncli.images.companions import read_companions
from drncli.images.formats import Format, sniff
from drncli.images.photo import failure
from drncli.images.reading import read_photo
from drncli.inference.engine import Engine
from drncli.inference.matching import Tally, tally_of
from drncli.inference.settings import Settings


def tally_files(
    engine: Engine, sources: Sequence[Path], settings: Settings, on_file: Callable[[str | None], None]
) -> Tally:
    """Tally photos and videos. A file that fails adds nothing, and `on_file` then gets the message in place of None."""
    total, lock, budget = Tally(), threading.Lock(), MemoryBudget(engine.runtime.heavy)

    def add(source: Path) -> str | None:
        nonlocal total
        try:
            if sniff(source) is None:
                read_photo(source)  # It names the cause, before anything can wait on a pipe.
            with budget.room_for(source):
                tally = _tally_file(engine, source, settings, budget.stopped)
        except Exception as error:
            return failure(source, error)
        with lock:
            total += tally
        return None

    pool = ThreadPoolExecutor(engine.workers, "drn-match")
    try:
        for message in pool.map(add, sources):
            on_file(message)
    finally:
        budget.stopped.set()
        pool.shutdown(cancel_futures=True)
    return total


def _tally_file(engine: Engine, source: Path, settings: Settings, stop: threading.Event) -> Tally:
    if sniff(source) is not Format.VIDEO:
        return tally_of(engine, read_photo(source, read_companions(source)), settings)
    from drncli.video.sampling import sample_frames  # PyAV is an extra.

    frames = sample_frames(source, settings.mask, stop)
    return sum((tally_of(engine, photo, replace(settings, mask=mask)) for photo, mask in frames), Tally())
