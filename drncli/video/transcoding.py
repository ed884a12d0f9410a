"""Dehazing a clip: decode, estimate, smooth, restore and encode, a few frames at a time."""

import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from av import VideoFrame

from drncli.images.photo import Unusable
from drncli.images.writing import Encoding
from drncli.inference.engine import Engine
from drncli.inference.estimating import Estimate, HazeStats
from drncli.inference.preparing import PreparedImage
from drncli.inference.settings import Settings
from drncli.inference.temporal import TemporalSmoother
from drncli.video import boxes
from drncli.video.containers import (
    QUICKTIME_FAMILY,
    Damaged,
    avi_has_xmp,
    ffmpeg_errors_explained,
    open_input,
    open_output,
)
from drncli.video.decoding import decode, main_video
from drncli.video.encoding import add_video, encode
from drncli.video.frames import FrameFormat
from drncli.video.geometry import Geometry, geometry_of
from drncli.video.streams import Tracks

Item = TypeVar("Item")
Result = TypeVar("Result")
Filter = Callable[[FrameFormat, Iterator[VideoFrame]], Iterator[VideoFrame]]


def dehaze_video(
    engine: Engine,
    source: Path,
    target: Path,
    settings: Settings,
    encoding: Encoding,
    stop: threading.Event,
    advance: Callable[[int], None],
    container: str | None = None,
) -> tuple[HazeStats, Sequence[str]]:
    """Write straight to `target`: the caller makes that atomic. Returns the frames' mean stats, and notes.

    `container` is FFmpeg's name for one to use in place of the source's.
    """
    smoother, total, found = TemporalSmoother(engine), np.zeros(5), False

    def dehazed(shape: FrameFormat, frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
        nonlocal found
        fitted = settings if settings.mask is None else replace(settings, mask=shape.fitted(settings.mask))

        def estimated(frame: VideoFrame) -> tuple[VideoFrame, PreparedImage, Estimate]:
            image = engine.prepare(shape.to_photo(frame), fitted)
            return frame, image, smoother.estimate(image, fitted, frame.time)

        for frame, image, estimate in _ahead(estimated, frames):
            if stop.is_set():
                raise Unusable("interrupted")
            found |= estimate.found
            total[:] += (*estimate.stats.airlight, estimate.transmission, 1)
            yield (
                frame
                if estimate.changes_nothing
                else shape.to_frame(engine.restore(image, estimate), frame, image.mask)
            )
            advance(1)

    notes = transcode(source, target, encoding, dehazed, container)
    red, green, blue, t = (total[:4] / total[4]).tolist()
    return HazeStats((red, green, blue), t, found), notes


def transcode(
    source: Path, target: Path, encoding: Encoding, change: Filter, container: str | None = None
) -> list[str]:
    """Encode the frames that `change` gives, and carry everything else over. Returns notes on what differs."""
    with ffmpeg_errors_explained():
        with open_input(source) as probe:
            video = main_video(probe)
            video.codec_context.options = {"export_side_data": "venc_params"}  # They tell whether it is lossless.
            geometry, pixel_aspect = geometry_of(video), video.sample_aspect_ratio
            first = next(decode(probe, video, lambda _: None), None)
        if first is None:
            raise Damaged("it has no frames")
        shape = FrameFormat(first, float(pixel_aspect or 1), geometry.crop)
        notes = _write(source, target, encoding, container, first, geometry, partial(change, shape))
    if not (shape.changed or encoding.strip_metadata or container):
        shutil.copyfile(source, target)
        return []
    return [*shape.notes, *notes]


def _write(
    source: Path,
    target: Path,
    encoding: Encoding,
    container: str | None,
    first: VideoFrame,
    geometry: Geometry,
    change: Callable[[Iterator[VideoFrame]], Iterator[VideoFrame]],
) -> list[str]:
    with open_input(source) as clip:
        video = main_video(clip)
        video.codec_context.thread_type = "AUTO"
        with open_output(source, target, video, container) as output:
            kind, tracks = output.format.name, Tracks(output, encoding.strip_metadata)
            for stream in clip.streams:
                if stream.index == video.index:
                    encoder, notes = add_video(output, video, first, geometry.siting, encoding)
                    tracks.streams[stream.index] = encoder
                else:
                    tracks.add(stream)
            tracks.copy_tags(clip)
            own = "" if encoding.strip_metadata else clip.format.name  # the container whose metadata is to be kept
            kept = None
            if clip.format.name.startswith("mov") and kind in QUICKTIME_FAMILY:
                kept = boxes.MetadataBoxes(source, (first.width, first.height), encoding.strip_metadata)
                output.metadata.update(kept.placeholder())
            sound_tags = {
                tracks.streams[sound.index].index: sound.codec_context.codec_tag
                for sound in clip.streams.audio
                if sound.index in tracks.streams
            }
            output.start_encoding()
            with closing(change(decode(clip, video, tracks.write))) as frames:  # type: ignore[type-var]
                encode(frames, encoder, output)
    if kind == "mp4":
        boxes.restore_pcm_tags(target, sound_tags)
    if kept:
        kept.write(target)
        notes += kept.notes
    elif container and own:
        notes.append(f"of its metadata, only the tags that FFmpeg writes into {kind} were kept")
    elif own == "avi" and avi_has_xmp(source):
        notes.append("its XMP was dropped: drn cannot write that into AVI")
    if any(geometry.crop) and not (kept and kept.crops):
        notes.append("its crop was dropped, so its hidden edges show: drn keeps a crop only within MP4 and MOV")
    return [*notes, *tracks.notes]


def _ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in order on one other thread, running up to two items ahead of its reader."""
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(1, "drn-frame") as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
