"""Dehazing many files: several at once, each whole or not at all, and no failure stopping the rest."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from drncli.batch.georeferencing import Georeferencer
from drncli.batch.ledger import Ledger, input_digest, recipe_of
from drncli.batch.memory import MemoryBudget
from drncli.batch.plan import Job
from drncli.batch.sequence import StillSequence, natural_order
from drncli.batch.verdict import Verdict, judge
from drncli.errors import DrnError
from drncli.files.atomic import TargetExistsError, atomic_path, sweep_partials
from drncli.files.outputs import Inputs
from drncli.images.companions import Companions, companions_of, read_companions
from drncli.images.depth import at_depth
from drncli.images.formats import Format
from drncli.images.photo import Photo, failure, lacks
from drncli.images.reading import read_photo
from drncli.images.writing import Encoding, encode
from drncli.inference.engine import Engine
from drncli.inference.estimating import Estimate, HazeStats
from drncli.inference.preparing import PreparedImage
from drncli.inference.settings import Settings


@dataclass(frozen=True)
class Outcome:
    job: Job
    seconds: float
    stats: HazeStats | None = None  # None if it was skipped or failed
    error: str | None = None
    notes: Sequence[str] = ()
    verdict: Verdict | None = None

    @property
    def status(self) -> str:
        return "failed" if self.error else "done" if self.stats else "skipped"


class _Estimated(NamedTuple):
    photo: Photo
    image: PreparedImage
    estimate: Estimate


class _Work(NamedTuple):
    stats: HazeStats
    changed: bool
    notes: Sequence[str]


class Batch:
    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        encoding: Encoding,
        *,
        overwrite: bool,
        folder: Path | None = None,
        also_read: Sequence[Path] = (),
        sequence: bool = False,
        on_frames: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`folder` gets a record of the results. With `sequence`, the photos are the frames of one clip.

        No result replaces a job's source or its companions, the weights, or a file in `also_read`, such as the mask.
        """
        self._also_read = [*also_read, engine.weights.path]
        self._engine, self._settings, self._encoding = engine, settings, encoding
        self._overwrite, self._on_frames = overwrite, on_frames
        self._ledger = Ledger(folder, recipe_of(engine.weights, settings, encoding)) if folder else None
        self._sequence = StillSequence(engine) if sequence else None
        self._budget = MemoryBudget(engine.runtime.heavy)

    def run(self, jobs: Sequence[Job], at_once: int = 1) -> Generator[Outcome, None, None]:
        """Outcomes in the order of `jobs`, or of a sequence. Working on several overlaps the codecs with the model."""
        read = (path for job in jobs for path in (job.source, *companions_of(job.source).values()))
        inputs = Inputs([*self._also_read, *read])
        inputs.protect(*(job.target for job in jobs))
        georeferencer = Georeferencer(inputs, self._overwrite)
        if self._sequence:
            jobs, at_once = sorted(jobs, key=lambda job: natural_order(job.source)), 1
        for folder in {job.target.parent for job in jobs}:
            sweep_partials(folder)
        pool = ThreadPoolExecutor(at_once, "drn-file")
        try:
            yield from pool.map(lambda job: self._attempt(job, georeferencer), jobs)
        finally:
            self._budget.stopped.set()
            pool.shutdown(cancel_futures=True)

    def _attempt(self, job: Job, georeferencer: Georeferencer) -> Outcome:
        began = time.perf_counter()
        try:
            if job.format is None:
                read_photo(job.source)  # for its account of what is wrong
            companions = self._companions(job)
            digest, frame = input_digest(job.source, companions) if self._ledger else "", None
            if self._sequence and job.format is not Format.VIDEO:
                frame, digest = self._estimate(job, companions), self._sequence.chain(digest)
            if self._overwrite or not os.path.lexists(job.target):
                georeferencer.claim(job.target, companions)
                with suppress(TargetExistsError), self._budget.room_for(job.source):  # Another run may get there first.
                    began = began if frame else time.perf_counter()
                    if job.format is Format.VIDEO:
                        stats, changed, notes = self._video(job, digest)
                    else:
                        stats, changed, notes = self._photo(job, digest, companions, frame)
                        georeferencer.write(job.target, companions)
                        notes = [*notes, *georeferencer.clear(job.source, job.target, companions)]
                    verdict, why = judge(stats.found, changed, self._settings)
                    notes = [*why, *notes, *companions.notes]
                    return Outcome(job, time.perf_counter() - began, stats, notes=notes, verdict=verdict)
            if self._ledger is None:
                raise DrnError(f"{job.target} exists: pass --overwrite to replace it")
            self._ledger.require_match(digest, job.target)
            georeferencer.write(job.target, companions)  # A run may have been killed before it wrote them.
            return Outcome(job, time.perf_counter() - began)
        except Exception as error:  # Whatever a library makes of one odd file, the others are still done.
            return Outcome(job, time.perf_counter() - began, error=failure(job.source, error))

    def _companions(self, job: Job) -> Companions:
        """Return those of the source's companions that the result can take, with notes on the rest."""
        if self._encoding.strip_metadata:
            return Companions()
        found = read_companions(job.source)
        if job.format is Format.VIDEO:
            return Companions(notes=lacks("sidecar's XMP") if found.sidecars else ())
        if job.spooled and found.georeferencing:
            return Companions(found.sidecars, notes=found.notes + lacks("georeferencing, which is in files beside it"))
        return found

    def _estimate(self, job: Job, companions: Companions) -> _Estimated:
        photo = read_photo(job.source, companions)
        if self._encoding.bits == 16:  # A result of 8 bits loses its extra bits only after the work.
            photo = at_depth(photo, 16)
        image = self._engine.prepare(photo, self._settings)
        return _Estimated(photo, image, (self._sequence or self._engine).estimate(image, self._settings))

    def _photo(self, job: Job, digest: str, companions: Companions, frame: _Estimated | None) -> _Work:
        photo, image, estimate = frame or self._estimate(job, companions)
        photo = photo.with_pixels(self._engine.restore(image, estimate))
        changed = photo.pixels is not image.pixels
        del image  # The input's pixels are freed before the encoder takes its memory.
        with self._result_path(job, digest) as partial:
            notes = encode(photo, partial, self._encoding)
        return _Work(estimate.stats, changed, [*notes, *self._engine.caveats(photo)])

    def _video(self, job: Job, digest: str) -> _Work:
        from drncli.video.transcoding import dehaze_video  # PyAV is an extra.

        with self._result_path(job, digest) as partial:
            stats, notes = dehaze_video(
                self._engine,
                job.source,
                partial,
                self._settings,
                self._encoding,
                self._budget.stopped,
                self._on_frames,
                job.container,
            )
        return _Work(stats, bool(self._settings.steering() or (stats.found and self._settings.strength)), notes)

    @contextmanager
    def _result_path(self, job: Job, digest: str) -> Iterator[Path]:
        with atomic_path(job.target, self._overwrite) as partial:
            yield partial
            if self._ledger:
                self._ledger.record(digest, partial)
