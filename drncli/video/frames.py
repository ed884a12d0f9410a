"""Between decoded frames and upright RGB photos."""

import numpy as np
from av import VideoFrame
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter

from drncli.images import icc
from drncli.images.formats import Format
from drncli.images.photo import Metadata, Photo, Unusable, check_size
from drncli.images.reading import upright

_UNSPECIFIED = 2
_MATRICES = {
    0: Colorspace.DEFAULT,  # RGB, where no matrix applies
    1: Colorspace.ITU709,
    4: Colorspace.FCC,
    5: Colorspace.ITU601,
    6: Colorspace.ITU601,
    7: Colorspace.SMPTE240M,
    9: Colorspace.BT2020,
}
# Chroma is repeated going up and averaged going down, so that the round trip does not blur it.
_EXACT = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
# By the signs of a display matrix's first four numbers: the EXIF orientation that shows it, and its undoing.
_TURNS = {
    (1, 0, 0, 1): (1, 1),
    (-1, 0, 0, 1): (2, 2),
    (-1, 0, 0, -1): (3, 3),
    (1, 0, 0, -1): (4, 4),
    (0, 1, 1, 0): (5, 5),
    (0, 1, -1, 0): (6, 8),
    (0, -1, -1, 0): (7, 7),
    (0, -1, 1, 0): (8, 6),
}


def display_matrix(frame: VideoFrame) -> list[int] | None:
    data = frame.side_data.get("DISPLAYMATRIX")
    return None if data is None else np.frombuffer(bytes(data), np.int32).tolist()


class FrameFormat:
    """The shape and colours of a clip's frames, taken from its first."""

    def __init__(self, first: VideoFrame) -> None:
        check_size(first.width, first.height)
        self._metadata = Metadata(icc=icc.from_cicp(first.color_primaries, first.color_trc))
        if first.side_data.get("DOVI_METADATA") is not None:
            raise Unusable("it is Dolby Vision, which drn does not handle: export it as SDR")
        if any(first.side_data.get(kind) is not None for kind in ("SPHERICAL", "STEREO3D")):
            raise Unusable("it is 360° or stereo video, whose layout drn cannot keep")
        if any(component.is_alpha for component in first.format.components):
            raise Unusable("it has an alpha channel, which drn cannot keep in video")
        if first.colorspace not in (*_MATRICES, _UNSPECIFIED):
            raise Unusable(f"its colour matrix (H.273 code {first.colorspace}) is not one that drn converts")
        # Players take an untagged clip for BT.709 if it is high definition.
        self._matrix = _MATRICES.get(first.colorspace, Colorspace.ITU709 if first.height > 576 else Colorspace.ITU601)
        self._shape = (first.width, first.height, first.format.name)
        self._rgb = "rgb48le" if first.format.components[0].bits > 8 else "rgb24"
        matrix = display_matrix(first) or [1, 0, 0, 0, 1]
        signs = tuple(int(np.sign(matrix[index])) for index in (0, 1, 3, 4))
        self._turn, self._undo = _TURNS.get(signs, (1, 1))  # type: ignore[arg-type]
        self._to_rgb, self._from_rgb = VideoReformatter(), VideoReformatter()

    def to_photo(self, frame: VideoFrame) -> Photo:
        if (frame.width, frame.height, frame.format.name) != self._shape:
            raise Unusable("its frames change size or pixel format part of the way through")
        if frame.interlaced_frame:
            raise Unusable("it is interlaced, which drn cannot keep: deinterlace it first")
        if frame.pts is None:
            raise Unusable("its frames have no timestamps")
        rgb = self._to_rgb.reformat(
            frame,
            format=self._rgb,
            src_colorspace=self._matrix,
            src_color_range=frame.color_range,
            interpolation=Interpolation.POINT | _EXACT,
            threads=1,
        )
        return Photo(upright(rgb.to_ndarray(), self._turn), Format.VIDEO, metadata=self._metadata)

    def to_frame(self, pixels: np.ndarray, like: VideoFrame) -> VideoFrame:
        frame = self._from_rgb.reformat(
            VideoFrame.from_numpy_buffer(upright(pixels, self._undo), self._rgb),
            format=like.format.name,
            dst_colorspace=self._matrix,
            dst_color_range=like.color_range,
            interpolation=Interpolation.AREA | _EXACT,
            threads=1,
        )
        for name in ("pts", "duration", "time_base", "colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(frame, name, getattr(like, name))
        return frame
