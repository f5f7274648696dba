"""Samples that do not run from 0 to 255: those of more than 8 bits, and limited-range gray."""

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from clipshard.pictures.planes import is_gray, planes_of
from clipshard.pictures.ycbcr import Pixels

_LITTLE = 1 / 8  # of the range, which is 32 levels in 8 bits
_OUTLIERS = 1  # percent at each end, since sensors mark invalid pixels with extreme values
_BLACK, _WHITE = 16, 235  # of the limited range
_OVERSHOOT = 10  # levels past those, which compression may reach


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
        "so 8 bits keep little of them. Keep them exactly with --color gray16, or --depth"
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


def is_limited_gray(frame: av.VideoFrame) -> bool:
    return is_gray(frame.format) and frame.color_range == ColorRange.MPEG


def belies_its_range(frame: av.VideoFrame) -> bool:
    """Whether gray is tagged as limited, as HEVC is by default, though it lies far outside that."""
    if not is_limited_gray(frame):
        return False
    low, high = np.percentile(_levels(frame, VideoReformatter()), [_OUTLIERS, 100 - _OUTLIERS])
    return bool(low < _BLACK - _OVERSHOOT or high > _WHITE + _OVERSHOOT)


def widen_gray(frame: av.VideoFrame, reformatter: VideoReformatter) -> Pixels:
    """Limited-range gray as 0 to 255. FFmpeg's scaler takes all gray for full range."""
    widened = (_levels(frame, reformatter) - _BLACK) * (255 / (_WHITE - _BLACK))
    return np.asarray(np.rint(widened).clip(0, 255), np.uint8)


def _levels(frame: av.VideoFrame, reformatter: VideoReformatter) -> NDArray[np.float32]:
    """Gray of any depth, on the scale of 8 bits."""
    if frame.format.name == "gray":
        return planes_of(frame)[0].astype(np.float32)
    to_8_bits = 256 * (1 - 2.0 ** -frame.format.components[0].bits) / 65535
    return _to_gray16(frame, reformatter).astype(np.float32) * np.float32(to_8_bits)


def _to_gray16(frame: av.VideoFrame, reformatter: VideoReformatter) -> NDArray[np.uint16]:
    """The luma, with its largest possible value at 65535."""
    full = ColorRange.JPEG  # on both sides, which keeps any levels
    gray = reformatter.reformat(
        frame, format="gray16le", src_color_range=full, dst_color_range=full, threads=1
    )
    return planes_of(gray, np.uint16)[0]
