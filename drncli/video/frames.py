"""Between decoded frames and upright RGB photos."""

from collections.abc import Sequence

import cv2
import numpy as np
from av import VideoFormat, VideoFrame
from av.video.plane import VideoPlane
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter

from drncli.images import icc
from drncli.images.arrays import resized
from drncli.images.formats import Format
from drncli.images.masks import fits
from drncli.images.orientation import upright
from drncli.images.photo import Metadata, Photo, Unusable, check_size
from drncli.video.containers import NeedsConverting

_BT709, _UNSPECIFIED, _GAMMA_22, _HLG = 1, 2, 4, 18  # codes of ITU-T H.273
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


def has_alpha(pixels: VideoFormat) -> bool:
    return any(component.is_alpha for component in pixels.components)


class FrameFormat:
    """The shape and colours of a clip's frames, taken from its first."""

    def __init__(self, first: VideoFrame, pixel_aspect: float = 1, crop: Sequence[int] = (0, 0, 0, 0)) -> None:
        check_size(first.width, first.height)
        self.changed = False  # whether `to_frame` has been called
        self.notes: list[str] = []
        # HLG is made to look right on an SDR screen, and that look is what the model is given.
        transfer = _GAMMA_22 if first.color_trc == _HLG else first.color_trc
        self._metadata = Metadata(
            icc=icc.from_cicp(first.color_primaries, transfer), white=0.75 if first.color_trc == _HLG else 1
        )
        if first.side_data.get("DOVI_METADATA") is not None:
            if first.color_trc not in (_HLG, _BT709):
                raise Unusable("the video is Dolby Vision with no HLG or SDR base: export it as one of those")
            self.notes.append("its Dolby Vision data describes the hazy frames and was dropped; the base layer is kept")
        if any(first.side_data.get(kind) is not None for kind in ("SPHERICAL", "STEREO3D")):
            raise Unusable("it is 360° or stereo video, whose layout drn cannot keep: export one flat view")
        if first.format.has_palette or (has_alpha(first.format) and len(first.planes) < 4):
            raise NeedsConverting(
                f"the video has a palette or packed alpha ({first.format.name}), which drn cannot keep"
            )
        if first.colorspace not in (*_MATRICES, _UNSPECIFIED):
            raise Unusable(
                f"the video's colour matrix (H.273 code {first.colorspace}) is not one that drn converts: "
                "export it as BT.709 or BT.2020"
            )
        # Players take an untagged clip for BT.709 if it is high definition.
        self._matrix = _MATRICES.get(first.colorspace, Colorspace.ITU709 if first.height > 576 else Colorspace.ITU601)
        self._shape = (first.width, first.height, first.format.name)
        deep = first.format.components[0].bits > 8
        self._rgb, self._planar, self._dtype = ("rgb48le", "gbrp16le", "<u2") if deep else ("rgb24", "gbrp", "u1")
        matrix = display_matrix(first) or [1, 0, 0, 0, 1]
        signs = tuple(int(np.sign(matrix[index])) for index in (0, 1, 3, 4))
        self._turn, self._undo = _TURNS.get(signs, (1, 1))  # type: ignore[arg-type]
        self._to_rgb, self._from_rgb = VideoReformatter(), VideoReformatter()
        self._pixel_aspect, self._crop = pixel_aspect, crop

    def fitted(self, mask: np.ndarray) -> np.ndarray:
        """`mask` at the upright frames' size, if it has their proportions as a player shows them or as stored."""
        width, height, _ = self._shape
        stored = upright(mask, self._undo)
        crops = [] if stored.shape[:2] == (height, width) else [self._crop, (0, 0, 0, 0)]
        for top, bottom, left, right in crops:
            rows, columns = height - top - bottom, width - left - right
            if fits(stored, rows, columns) or fits(stored, rows, columns * self._pixel_aspect):
                whole = np.pad(resized(stored, rows, columns), ((top, bottom), (left, right)), "edge")
                return upright(whole, self._turn)
        return mask

    def to_photo(self, frame: VideoFrame) -> Photo:
        if (frame.width, frame.height, frame.format.name) != self._shape:
            raise NeedsConverting("the video's frames change size or pixel format part of the way through")
        rows = _field_rows(frame)
        if frame.format.chroma_width(2) == 1:
            frame = _unsited(frame, rows)
        rgb = self._to_rgb.reformat(
            frame,
            format=self._planar,  # FFmpeg gives the same values as in packed RGB, up to three times as fast.
            src_colorspace=self._matrix,
            src_color_range=frame.color_range,
            interpolation=Interpolation.POINT | Interpolation.ACCURATE_RND,
            threads=1,
        )
        green, blue, red = (_bytes_of(plane).view(self._dtype)[:, : frame.width] for plane in rgb.planes)
        pixels = cv2.merge([red, green, blue])
        return Photo(
            upright(pixels if rows is None else pixels[rows], self._turn), Format.VIDEO, metadata=self._metadata
        )

    def to_frame(self, pixels: np.ndarray, frame: VideoFrame, mask: np.ndarray | None = None) -> VideoFrame:
        """`frame` with its colours replaced. Its time, tags, field order, side data and alpha stay.

        So do its samples where the upright `mask` is 0: the way through RGB would round and clip them.
        """
        pixels, rows = upright(pixels, self._undo), _field_rows(frame)
        new = self._from_rgb.reformat(
            VideoFrame.from_numpy_buffer(pixels if rows is None else pixels[rows], self._rgb),
            format=frame.format.name,
            dst_colorspace=self._matrix,
            dst_color_range=frame.color_range,
            interpolation=Interpolation.AREA | _EXACT,
            threads=1,
        )
        frame.make_writable()  # The decoder may still refer to it.
        _copy_colours(new, frame, rows, None if mask is None else upright(mask, self._undo))
        self.changed = True
        return frame


def _field_rows(frame: VideoFrame) -> np.ndarray | None:
    """For interlaced 4:2:0, the order of rows in which each pair shares its chroma. It is its own inverse.

    Rows 0 and 2, which are of one field, share a row of chroma there, and so do 1 and 3.
    """
    if not frame.interlaced_frame or frame.format.chroma_height(2) != 1 or frame.height % 4:
        return None
    return np.arange(frame.height).reshape(-1, 4)[:, [0, 2, 1, 3]].ravel()


def _unsited(frame: VideoFrame, rows: np.ndarray | None) -> VideoFrame:
    """A copy in the order of `rows`, without the chroma siting, which FFmpeg would apply going to RGB and not back."""
    copy = VideoFrame(frame.width, frame.height, frame.format.name)
    copy.color_range = frame.color_range
    _copy_colours(frame, copy, rows)
    return copy


def _copy_colours(
    source: VideoFrame, target: VideoFrame, luma_rows: np.ndarray | None, mask: np.ndarray | None = None
) -> None:
    for index, pair in enumerate(zip(source.planes[:3], target.planes[:3], strict=True)):
        given, taken = (_bytes_of(plane) for plane in pair)
        width = min(given.shape[1], taken.shape[1])  # Rows are padded differently.
        given = given[slice(None) if index or luma_rows is None else luma_rows, :width]
        if mask is None or len(source.planes) < 3:  # Packed planes are RGB, whose way is exact, or rare.
            taken[:, :width] = given
        else:
            where = resized(mask, pair[0].height, pair[0].width) > 0
            where = where.repeat(1 if source.format.components[0].bits <= 8 else 2, axis=1)
            np.copyto(taken[:, : where.shape[1]], given[:, : where.shape[1]], where=where)


def _bytes_of(plane: VideoPlane) -> np.ndarray:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    return rows[::-1] if plane.line_size < 0 else rows
