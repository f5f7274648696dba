"""FFmpeg's frames as NumPy arrays."""

import av
import numpy as np

from .colour import Plane


def planes_of(frame: av.VideoFrame, dtype: type[np.generic] = np.uint8) -> list[Plane]:
    """Views `[H, W]` of a frame that has one plane a component."""
    item = np.dtype(dtype).itemsize
    return [
        np.ndarray(
            (plane.height, plane.width), dtype, memoryview(plane), 0, (plane.line_size, item)
        )
        for plane in frame.planes
    ]


def deinterlace(frame: av.VideoFrame, *, keep_bottom: bool) -> None:
    """Keeps one field, and fills the other's rows from their neighbours. Needs no other frame."""
    if frame.format.has_palette:
        return
    frame.make_writable()
    order = ">" if frame.format.is_big_endian else "<"
    dtype = np.dtype(f"{order}u2" if frame.format.components[0].bits > 8 else "u1")
    for plane in frame.planes:
        rows = np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[
            :: -1 if keep_bottom else 1
        ]
        if keep_bottom and plane.height % 2:
            rows[0], rows = rows[min(1, len(rows) - 1)], rows[1:]
        above, below = rows[:-2:2], rows[2::2]
        rows[1:-1:2] = (above | below) - ((above ^ below) >> 1)  # their mean, without overflow
        if len(rows) and len(rows) % 2 == 0:
            rows[-1] = rows[-2]
