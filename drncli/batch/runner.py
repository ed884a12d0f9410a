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

from drncli.batch.ledger import Ledger, file_digest
from drncli.batch.plan import Job
from drncli.errors import DrnError, cause
from drncli.files.atomic import TargetExistsError, atomic_path, sweep_partials
from drncli.images.formats import Format
from drncli.images.photo import Unusable
from drncli.images.plain import stated_pixels
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding, encode
from drncli.inference.dehazer import Dehazer, HazeStats
from drncli.inference.settings import Settings

# Photos in memory at once may have this many pixels in all. A larger one goes alone.
_PIXELS_AT_ONCE = 50_000_000


@dataclass(frozen=True)
class Outcome:
    job: Job
    seconds: float
    stats: HazeStats | None = None  # None if it was skipped or failed
    error: str | None = None
    notes: Sequence[str] = ()

    @property
    def status(self) -> str:
        return "failed" if self.error else "done" if self.stats else "skipped"


class Batch:
    def __init__(
        self,
        dehazer: Dehazer,
        folder: Path,
        settings: Settings,
        encoding: Encoding,
        overwrite: bool,
        on_frames: Callable[[int], None],
    ) -> None:
        self._dehazer, self._settings, self._encoding = dehazer, settings, encoding
        self._overwrite, self._on_frames = overwrite, on_frames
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
                    stats, notes = (self._video if job.format is Format.VIDEO else self._photo)(job, source)
                    return Outcome(job, time.perf_counter() - began, stats, notes=notes)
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

    def _photo(self, job: Job, source: str) -> tuple[HazeStats, Sequence[str]]:
        photo = read_photo(job.source)
        estimate = self._dehazer.estimate(photo, self._settings)
        photo, stats = photo.with_pixels(self._dehazer.restore(estimate)), self._dehazer.stats(estimate)
        del estimate  # and with it the input, before the encoder takes its memory
        with self._result_path(job, source) as partial:
            notes = encode(photo, partial, self._encoding)
        return stats, [*notes, *self._dehazer.caveats(photo)]

    def _video(self, job: Job, source: str) -> tuple[HazeStats, Sequence[str]]:
        from drncli.video.transcoding import dehaze_video  # PyAV is an extra.

        with self._result_path(job, source) as partial:
            return dehaze_video(
                self._dehazer, job.source, partial, self._settings, self._encoding, self._stopped, self._on_frames
            )

    @contextmanager
    def _result_path(self, job: Job, source: str) -> Iterator[Path]:
        with atomic_path(job.target, self._overwrite) as partial:
            yield partial
            self._ledger.record(source, partial)

    @contextmanager
    def _memory_for(self, job: Job) -> Iterator[None]:
        pixels = _PIXELS_AT_ONCE if self._dehazer.heavy else stated_pixels(job.source) or _PIXELS_AT_ONCE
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
