"""Dehazing many files: several at once, each whole or not at all, and no failure stopping the rest."""

import json
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from drncli.errors import DrnError, cause
from drncli.files.atomic import TargetExistsError, atomic_path, sweep_partials
from drncli.images.formats import Format
from drncli.images.photo import Unusable
from drncli.images.plain import stated_pixels
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding, encode
from drncli.inference.dehazer import Dehazer, Reading
from drncli.inference.ledger import Ledger, file_digest
from drncli.inference.plan import Job
from drncli.inference.settings import Settings

# Photos in memory at once may have this many pixels in all. A larger one goes alone.
_PIXELS_AT_ONCE = 50_000_000
# From a video's path, the path to write and a signal to give up, to what was found and any notes.
VideoWriter = Callable[[Path, Path, threading.Event], tuple[Reading, Sequence[str]]]


@dataclass(frozen=True)
class Outcome:
    job: Job
    seconds: float
    reading: Reading | None = None  # None if it was skipped or failed
    error: str | None = None
    notes: Sequence[str] = ()

    @property
    def status(self) -> str:
        return "failed" if self.error else "done" if self.reading else "skipped"


class Batch:
    def __init__(
        self,
        dehazer: Dehazer,
        folder: Path,
        settings: Settings,
        encoding: Encoding,
        overwrite: bool,
        write_video: VideoWriter,
    ) -> None:
        self._dehazer, self._settings, self._encoding = dehazer, settings, encoding
        self._overwrite, self._write_video = overwrite, write_video
        recipe = [dehazer.weights.sha256 or dehazer.weights.name, asdict(settings), asdict(encoding)]
        self._ledger = Ledger(folder, json.dumps(recipe))
        self._room = threading.Condition()
        self._pixels = 0
        self._stopped = threading.Event()

    def run(self, jobs: Sequence[Job], at_once: int) -> Generator[Outcome, None, None]:
        """Outcomes in the order of `jobs`. Working on several overlaps the codecs with the model."""
        for folder in {job.target.parent for job in jobs}:
            sweep_partials(folder)
        pool = ThreadPoolExecutor(at_once, "drn-file")
        try:
            yield from pool.map(self._attempt, jobs)
        finally:
            self._stopped.set()
            pool.shutdown(cancel_futures=True)

    def _attempt(self, job: Job) -> Outcome:
        began = time.perf_counter()
        try:
            if job.format is None:
                read_photo(job.source)  # for its account of what is wrong
            source = file_digest(job.source)
            if self._overwrite or not os.path.lexists(job.target):
                with suppress(TargetExistsError), self._memory_for(job):  # Another run may get there first.
                    began = time.perf_counter()
                    reading, notes = (self._video if job.format is Format.VIDEO else self._photo)(job, source)
                    return Outcome(job, time.perf_counter() - began, reading, notes=notes)
            self._ledger.require_match(source, job.target)
            return Outcome(job, time.perf_counter() - began)
        except (Unusable, OSError) as error:
            message = f"{job.source}: {error}"
        except DrnError as error:
            message = str(error)
        except MemoryError:
            message = f"{job.source}: there is not enough memory for it"
        except Exception as error:  # Whatever a library makes of one odd file, the others are still done.
            message = f"{job.source}: {type(error).__name__}: {cause(error)}"
        return Outcome(job, time.perf_counter() - began, error=message)

    def _photo(self, job: Job, source: str) -> tuple[Reading, Sequence[str]]:
        photo = read_photo(job.source)
        scene = self._dehazer.judge(photo, self._settings)
        photo, reading = photo.with_pixels(self._dehazer.engine.dehaze(scene)), self._dehazer.reading(scene)
        del scene  # and with it the input, before the encoder takes its memory
        with self._result_path(job, source) as partial:
            encode(photo, partial, self._encoding)
        return reading, [*photo.notes, *self._dehazer.runtime.caveats(*photo.pixels.shape[:2])]

    def _video(self, job: Job, source: str) -> tuple[Reading, Sequence[str]]:
        with self._result_path(job, source) as partial:
            return self._write_video(job.source, partial, self._stopped)

    @contextmanager
    def _result_path(self, job: Job, source: str) -> Iterator[Path]:
        with atomic_path(job.target, self._overwrite) as partial:
            yield partial
            self._ledger.record(source, partial)

    @contextmanager
    def _memory_for(self, job: Job) -> Iterator[None]:
        pixels = _PIXELS_AT_ONCE if self._dehazer.runtime.heavy else stated_pixels(job.source) or _PIXELS_AT_ONCE
        with self._room:
            self._room.wait_for(lambda: not self._pixels or self._pixels + pixels <= _PIXELS_AT_ONCE)
            self._pixels += pixels
        try:
            if self._stopped.is_set():
                raise DrnError(f"{job.source}: interrupted")
            yield
        finally:
            with self._room:
                self._pixels -= pixels
                self._room.notify_all()
