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
