"""Samples that do not run from 0 to 255: those of more than 8 bits, and limited-range gray."""

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from clipshard.pictures.planes import is_gray, planes_of
from clipshard.pictures.ycbcr import Pixels

_LITTLE = 1 / 8  # of the range, which is 32 levels in 8 bits
_OUTLIERS = 1  # percent at each end, since sensors mark invalid pixels with extreme values


def depth_remarks(samples: NDArray[np.integer], bits: int = 16) -> frozenset[str]:
    """A remark if a video's first frame loses nearly all its detail in 8 bits.

    Depth, thermal and microscope cameras use a small part of 16 bits. Only the first frame is
    judged, because every run of a video decodes that one.
    """
    low, high = np.percentile(samples, [_OUTLIERS, 100 - _OUTLIERS]) / (1 << bits)
    if high >= _LITTLE and not 0 < high - low < _LITTLE:
        return frozenset()
    remark = (
        f"The source of {{clips}} starts with {bits}-bit values that fill little of their range, "
        "so 8 bits keep little of them. Rescale them first, or keep them with --frame-tensor"
    )
    return frozenset({remark})


def frame_depth_remarks(frame: av.VideoFrame) -> frozenset[str]:
    """`depth_remarks` for a decoded frame. 10-bit and 12-bit films, which open dark, get none."""
    form = frame.format
    bits = form.components[0].bits
    if bits < 16 and not (bits > 8 and is_gray(form)):
        return frozenset()
    bits = min(bits, 16)
    return depth_remarks(_to_gray16(frame, VideoReformatter()) >> (16 - bits), bits)


def widen_gray(frame: av.VideoFrame, reformatter: VideoReformatter) -> Pixels:
    """Limited-range gray as 0 to 255. FFmpeg's scaler takes all gray for full range."""
    bits = frame.format.components[0].bits
    if frame.format.name == "gray":
        levels = planes_of(frame)[0].astype(np.float32)
    else:
        to_8_bits = 256 * (1 - 2**-bits) / 65535
        levels = _to_gray16(frame, reformatter).astype(np.float32) * to_8_bits
    return np.asarray(np.rint((levels - 16) * (255 / 219)).clip(0, 255), np.uint8)


def _to_gray16(frame: av.VideoFrame, reformatter: VideoReformatter) -> NDArray[np.uint16]:
    """The luma, with its largest possible value at 65535."""
    full = ColorRange.JPEG  # on both sides, which keeps any levels
    gray = reformatter.reformat(
        frame, format="gray16le", src_color_range=full, dst_color_range=full, threads=1
    )
    return planes_of(gray, np.uint16)[0]
