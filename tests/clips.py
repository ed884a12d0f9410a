"""Generated clips."""

from fractions import Fraction

import av
import numpy as np

TICK = Fraction(1, 1000)


def write_clip(
    path, frames, codec="libx264", pixels="yuv420p", times=None, audio=None, rotation=0, options=None, **tags
):
    """`times` are in milliseconds, and `tags` are the colour tags."""
    with av.open(f"file:{path}", "w") as output:
        video = output.add_stream(codec, 25, {"crf": "10", **(options or {})})
        video.height, video.width = frames[0].shape[:2]
        video.pix_fmt, video.time_base, video.codec_context.time_base = pixels, TICK, TICK
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        if rotation:
            video.set_display_rotation(rotation)
        if audio:
            sound = output.add_stream(audio, 48000, layout="mono")
            tone = av.AudioFrame.from_ndarray(np.sin(np.arange(19200, dtype=np.float32) / 9)[None], "flt", "mono")
            tone.sample_rate, tone.pts = 48000, 0
            output.mux([*sound.encode(tone), *sound.encode(None)])
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(
                format=pixels, dst_colorspace=tags.get("colorspace"), dst_color_range=tags.get("color_range")
            )
            frame.pts, frame.time_base = times[number] if times else 40 * number, TICK
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
    return path


def frames_of(path):
    with av.open(f"file:{path}") as clip:
        return list(clip.decode(video=0))


def rgb(frame):
    return frame.to_ndarray(format="rgb48le", interpolation="POINT") / 257


def sound_of(path):
    with av.open(f"file:{path}") as clip:
        return [(round(float(p.pts * p.time_base), 3), bytes(p)) for p in clip.demux(audio=0) if p.size]
