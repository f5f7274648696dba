"""FFmpeg's frames as NumPy arrays."""

from typing import Any

import av
import numpy as np
from av.video.plane import VideoPlane
from numpy.typing import DTypeLike

from .ycbcr import Plane


def planes_of(frame: av.VideoFrame, dtype: DTypeLike = np.uint8) -> list[Plane]:
    """`[H, W]` for each component of a planar frame: views, unless it is stored bottom up."""
    return [_samples_of(plane, np.dtype(dtype)) for plane in frame.planes]


def is_gray(form: av.VideoFormat) -> bool:
    return form.name.startswith(("gray", "ya"))


def deinterlace(frame: av.VideoFrame, *, keep_bottom: bool) -> av.VideoFrame:
    """Keeps one field, and fills the other's rows from their neighbours. Needs no other frame."""
    if frame.format.has_palette:
        return frame
    frame = _progressive_copy(frame)
    order = ">" if frame.format.is_big_endian else "<"
    dtype = f"{order}u2" if frame.format.components[0].bits > 8 else "u1"
    for plane in frame.planes:
        rows = _rows_of(plane, dtype)
        if keep_bottom and len(rows) > 1:
            rows[0] = rows[1]
            rows = rows[1:]
        above, below = rows[:-2:2], rows[2::2]
        rows[1:-1:2] = (above | below) - ((above ^ below) >> 1)  # their mean, without overflow
        if len(rows) % 2 == 0:
            rows[-1] = rows[-2]
    return frame


def _progressive_copy(frame: av.VideoFrame) -> av.VideoFrame:
    """FFmpeg scales a frame that is flagged as interlaced field by field, which jags its edges."""
    copy = av.VideoFrame(frame.width, frame.height, frame.format.name)
    for tag in ("colorspace", "color_range", "color_trc", "color_primaries"):
        setattr(copy, tag, getattr(frame, tag))
    for source, target in zip(frame.planes, copy.planes, strict=True):
        width = min(abs(source.line_size), target.line_size)
        _rows_of(target, np.uint8)[:, :width] = _rows_of(source, np.uint8)[:, :width]
    return copy


def _samples_of(plane: VideoPlane, dtype: np.dtype[Any]) -> Plane:
    if (stride := plane.line_size) < 0:
        return _rows_of(plane, dtype)[:, : plane.width].copy()
    shape = plane.height, plane.width
    return np.ndarray(shape, dtype, memoryview(plane), 0, (stride, dtype.itemsize))


def _rows_of(plane: VideoPlane, dtype: DTypeLike) -> Plane:
    """A view from the top row down, with whatever pads the rows."""
    rows: Plane = np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)
    return rows if plane.line_size > 0 else rows[::-1]
