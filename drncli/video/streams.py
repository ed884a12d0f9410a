"""Setting up the output so that it matches the input, or saying what stands in the way."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream

from drncli.errors import cause
from drncli.images.photo import Unusable
from drncli.video.frames import display_matrix

os.environ.setdefault("SVT_LOG", "1")  # errors only

# By the input's codec: the encoder, its constant-quality setting at the default quality, and its options.
_ENCODERS: dict[str, tuple[str, int | None, dict[str, str]]] = {
    "h264": ("libx264", 18, {}),
    "hevc": ("libx265", 20, {"preset": "fast", "x265-params": "log-level=none"}),
    "vp8": ("libvpx", 8, {"b": "200M", "cpu-used": "4"}),
    "vp9": ("libvpx-vp9", 24, {"b": "0", "cpu-used": "4", "row-mt": "1"}),
    "av1": ("libsvtav1", 24, {"preset": "9"}),
    "prores": ("prores_ks", None, {}),
    "ffv1": ("ffv1", None, {}),
}
_DEFAULT_QUALITY = 85
_TICK = Fraction(1, 90000)
_KEPT_WHEN_STRIPPING = ("language",)


def main_video(source: InputContainer) -> VideoStream:
    videos = [stream for stream in source.streams.video if not stream.disposition & Disposition.attached_pic]
    if len(videos) != 1:
        raise Unusable(f"it has {len(videos)} video streams, and drn handles exactly one")
    if {key.lower(): value for key, value in videos[0].metadata.items()}.get("alpha_mode") == "1":
        raise Unusable("it has an alpha channel, which drn cannot keep in video")
    if videos[0].codec_context is None:
        raise Unusable("its video codec is not one that this build of PyAV decodes")
    return videos[0]


def open_output(source: Path, target: Path, video: VideoStream) -> OutputContainer:
    """A container of the kind that `source` is by content."""
    with source.open("rb") as file:
        head = file.read(64)
    if head.startswith(b"\x1aE\xdf\xa3"):
        return av.open(f"file:{target}", "w", "webm" if b"webm" in head else "matroska")
    kind = "mp4" if head[4:8] == b"ftyp" and head[8:12] != b"qt  " else "mov"
    scale = str((video.time_base or _TICK).denominator)
    options = {"video_track_timescale": scale, "movie_timescale": scale, "movflags": "faststart", "strict": "-2"}
    if any("." in key for key in video.container.metadata):  # Phones' own keys, such as the location's.
        options["movflags"] += "+use_metadata_tags"
    return av.open(f"file:{target}", "w", kind, container_options=options)


def add_video(
    output: OutputContainer, video: VideoStream, first: VideoFrame, quality: int | None
) -> tuple[VideoStream, list[str]]:
    """The stream to encode into, and a note if its codec is not the input's."""
    own, pixels = video.codec_context.codec.canonical_name, first.format.name
    others = ("vp9", "av1") if output.format.name == "webm" else ("h264", "hevc", "ffv1")
    codec = next((name for name in (own, *others) if _encodes(output, name, pixels)), None)
    if codec is None:
        raise Unusable(f"no encoder here writes its pixel format, {pixels}, into {output.format.name}")
    subsampled = (
        first.format.chroma_width(2) == 1 and first.width % 2,
        first.format.chroma_height(2) == 1 and first.height % 2,
    )
    if codec in ("h264", "hevc") and any(subsampled):
        raise Unusable(f"its size, {first.width}×{first.height}, is odd, which {codec} cannot hold in {pixels}")
    stretched = video.sample_aspect_ratio not in (None, 0, 1)
    if stretched and output.format.name in ("webm", "matroska") and codec not in ("h264", "hevc"):
        raise Unusable(
            f"its pixels are not square ({video.sample_aspect_ratio}), which drn cannot keep in {codec} here"
        )
    encoder, factor, options = _ENCODERS[codec]
    if factor is not None:
        change = ((quality or _DEFAULT_QUALITY) - _DEFAULT_QUALITY) / 3
        options = {**options, "crf": str(max(4, min(51, round(factor - change))))}
    stream = output.add_stream(encoder, video.guessed_rate or video.average_rate or 30, options)
    assert isinstance(stream, VideoStream)
    stream.width, stream.height, stream.pix_fmt = first.width, first.height, pixels
    stream.time_base = stream.codec_context.time_base = video.time_base or _TICK
    stream.thread_type = "AUTO"
    for name in ("colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(stream.codec_context, name, getattr(first, name))
    if video.sample_aspect_ratio:
        stream.codec_context.sample_aspect_ratio = video.sample_aspect_ratio
    if codec == "hevc" and output.format.name != "matroska":
        stream.codec_context.codec_tag = "hvc1"  # the only one that Apple's players open
    if matrix := display_matrix(first):
        stream.set_display_matrix(matrix)
    return stream, [] if codec == own else [f"its {own} video was encoded as {codec}"]


def _encodes(output: OutputContainer, codec: str, pixels: str) -> bool:
    with suppress(KeyError, ValueError):
        encoder = av.Codec(_ENCODERS[codec][0], "w")
        return encoder.name in output.supported_codecs and pixels in {f.name for f in encoder.video_formats or ()}
    return False


def add_copy(output: OutputContainer, stream: Stream, strip_metadata: bool) -> Stream | None:
    """The stream that `stream`'s packets are copied to, if any."""
    if stream.type == "data":
        # The muxer makes the timecode and chapter tracks anew, from the metadata.
        if strip_metadata or "timecode" in stream.metadata or (stream.name == "bin_data" and _is_chapters(stream)):
            return None
        raise Unusable(
            f"its data stream {stream.index} ({stream.metadata.get('handler_name', stream.name)}) cannot be kept: "
            "pass --strip-metadata to go without it"
        )
    if stream.disposition & Disposition.attached_pic:  # a thumbnail of the hazy clip
        return None
    if strip_metadata and stream.type == "subtitle":  # Drones write their position there.
        return None
    try:
        return output.add_stream_from_template(stream, opaque=True)
    except (ValueError, av.FFmpegError) as error:
        raise Unusable(f"its {stream.type} stream {stream.index} cannot be copied: {cause(error)}") from error


def _is_chapters(stream: Stream) -> bool:
    return bool(stream.container.chapters()) and stream.metadata.get("handler_name") in (
        "SubtitleHandler",
        "Core Media Text",
    )


def copy_tags(source: InputContainer, output: OutputContainer, streams: dict[int, Stream], strip: bool) -> None:
    if not strip:
        output.metadata.update(source.metadata)
        output.set_chapters(source.chapters())
    for index, stream in streams.items():
        original = source.streams[index]
        stream.disposition = original.disposition
        for key, value in original.metadata.items():
            stale = key.upper().startswith(("ENCODER", "BPS", "NUMBER_OF", "_STATISTICS", "DURATION"))
            if not stale and (not strip or key in _KEPT_WHEN_STRIPPING or original.type == "attachment"):
                stream.metadata[key] = value
