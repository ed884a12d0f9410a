"""Dehazing a clip: decode, judge, steady, restore and encode, a few frames at a time."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import av
import numpy as np
from av import Packet, VideoFrame, VideoStream
from av.container import InputContainer, OutputContainer
from av.stream import Stream
from av.video.frame import PictureType

from drncli.errors import cause
from drncli.images.photo import Unusable
from drncli.images.writing import Encoding
from drncli.inference.dehazer import Dehazer, Reading
from drncli.inference.engine import Scene
from drncli.inference.settings import Settings
from drncli.video import streams
from drncli.video.frames import FrameFormat
from drncli.video.steadying import Steadier

Item = TypeVar("Item")
Result = TypeVar("Result")
Filter = Callable[[FrameFormat, Iterator[VideoFrame]], Iterator[VideoFrame]]
_READING_EVERY = 10  # frames


def dehaze_video(
    dehazer: Dehazer,
    source: Path,
    target: Path,
    settings: Settings,
    encoding: Encoding,
    stop: threading.Event,
    advance: Callable[[int], None],
) -> tuple[Reading, Sequence[str]]:
    """Write straight to `target`: the caller makes that atomic. Returns the mean reading, and notes."""
    steadier, total = Steadier(dehazer.runtime), np.zeros(5)

    def dehazed(shape: FrameFormat, frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
        def judge(frame: VideoFrame) -> tuple[VideoFrame, Scene]:
            return frame, steadier(dehazer.judge(shape.to_photo(frame), settings), frame.time)

        for number, (frame, scene) in enumerate(_ahead(judge, frames)):
            if stop.is_set():
                raise Unusable("interrupted")
            if number % _READING_EVERY == 0:
                reading = dehazer.reading(scene)
                total[:] += (*reading.airlight, reading.transmission, 1)
            yield shape.to_frame(dehazer.engine.dehaze(scene), frame) if scene.haze.level.any() else frame
            advance(1)

    notes = transcode(source, target, encoding, dehazed)
    red, green, blue, t = (total[:4] / total[4]).tolist()
    return Reading((red, green, blue), t), notes


def transcode(source: Path, target: Path, encoding: Encoding, change: Filter) -> list[str]:
    """Encode the frames that `change` gives, and copy everything else."""
    try:
        with _opened(source) as probe:
            first = next(probe.decode(streams.main_video(probe)), None)
        if first is None:
            raise Unusable("it has no frames")
        shape = FrameFormat(first)
        with _opened(source) as clip:
            video = streams.main_video(clip)
            video.thread_type = "AUTO"
            with streams.open_output(source, target, video) as output:
                outputs: dict[int, Stream] = {}
                for stream in clip.streams:
                    if stream.index == video.index:
                        encoder, notes = streams.add_video(output, video, first, encoding.quality)
                        outputs[stream.index] = encoder
                    elif (copy := streams.add_copy(output, stream, encoding.strip_metadata)) is not None:
                        outputs[stream.index] = copy
                streams.copy_tags(clip, output, outputs, encoding.strip_metadata)
                output.start_encoding()
                with closing(change(shape, _frames(clip, video, output, outputs))) as frames:  # type: ignore[type-var]
                    _encode(frames, encoder, output)
        return notes
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise Unusable(f"damaged or truncated, or not a video that can be written back: {cause(error)}") from error


def _opened(path: Path) -> InputContainer:
    # "file:" keeps a name with a colon from being read as a network address.
    return av.open(f"file:{path}", metadata_errors="replace", container_options={"format_whitelist": "mov,matroska"})


def _frames(
    clip: InputContainer, video: VideoStream, output: OutputContainer, outputs: dict[int, Stream]
) -> Iterator[VideoFrame]:
    """Decode `video`, and copy the other streams' packets as they come."""
    end = 0.0
    for packet in clip.demux():
        if packet.is_corrupt:
            raise Unusable("damaged or truncated: part of a packet is missing")
        if packet.pts is not None and packet.time_base:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == video.index:
            for frame in video.decode(packet):
                if frame.is_corrupt:
                    raise Unusable(f"damaged: the frame at {frame.time:.2f} s cannot be decoded")
                yield frame
        elif packet.size and packet.stream.index in outputs:
            packet.stream = outputs[packet.stream.index]
            output.mux(packet)
    stated = (clip.duration or 0) / av.time_base
    if end < stated - min(1.0, max(0.15, 0.02 * stated)):
        raise Unusable(f"truncated: it ends at {end:.1f} s of {stated:.1f} s")


def _encode(frames: Iterable[VideoFrame], encoder: VideoStream, output: OutputContainer) -> None:
    durations: dict[int | None, int] = {}  # Encoders drop them, and the last frame's is the clip's end.

    def mux(packets: Iterable[Packet]) -> None:
        for packet in packets:
            packet.duration = durations.pop(packet.pts, 0)
            output.mux(packet)

    for frame in frames:
        frame.pict_type = PictureType.NONE
        durations[frame.pts] = frame.duration
        mux(encoder.encode(frame))
    mux(encoder.encode(None))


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
