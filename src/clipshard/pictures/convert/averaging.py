"""Shrinks 8-bit planes by the cheapest means that stays close to a true average over area."""

import av
import cv2
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from clipshard.pictures.geometry import Size
from clipshard.pictures.planes import planes_of
from clipshard.pictures.ycbcr import Plane

# Chroma is halved until a linear step of less than this is left. For luma that would be faster
# too, but loses up to 5 dB on detail.
_MOST_LINEAR_RATIO = 2.4


def scale(
    frame: av.VideoFrame, size: Size, form: str, reformatter: VideoReformatter, levels: ColorRange
) -> av.VideoFrame:
    """Averages by area and leaves the colours be: those are cheaper to convert afterwards."""
    return reformatter.reformat(
        frame,
        *size[::-1],
        form,
        src_colorspace=Colorspace.ITU601,
        dst_colorspace=Colorspace.ITU601,
        interpolation=Interpolation.AREA,
        src_color_range=levels,
        dst_color_range=levels,
        threads=1,
    )


def resize_planes(frame: av.VideoFrame, size: Size, reformatter: VideoReformatter) -> list[Plane]:
    """The planes of a 4:2:0 frame, with the luma at `size`. They may share its memory."""
    if (frame.height, frame.width) == size:
        return planes_of(frame)
    luma = scale(frame, size, "gray", reformatter, ColorRange.JPEG)  # which keeps any levels
    ratios = frame.height / size[0], frame.width / size[1]
    return planes_of(luma) + [_resize_chroma(each, size, *ratios) for each in planes_of(frame)[1:]]


def resize_pixels(pixels: Plane, size: Size) -> Plane:
    """Gray or RGB at `size`. It may be the same array."""
    # OpenCV averages only if neither side grows, so growing is a step of its own.
    least = min(size[0], pixels.shape[0]), min(size[1], pixels.shape[1])
    for step, method in ((least, cv2.INTER_AREA), (size, cv2.INTER_LINEAR)):
        if pixels.shape[:2] != step:
            pixels = cv2.resize(pixels, step[::-1], interpolation=method)
    return pixels


def _resize_chroma(plane: Plane, size: Size, down: float, across: float) -> Plane:
    """Goes by the luma's ratios, not by sizes: half of an odd side ends inside a sample."""
    while max(down, across) >= _MOST_LINEAR_RATIO:
        rows, columns = 1 + (down >= _MOST_LINEAR_RATIO), 1 + (across >= _MOST_LINEAR_RATIO)
        plane = _average_blocks(plane, rows, columns)
        down, across = down / rows, across / columns
    nudge = 1 + 1e-6  # so that a half rounds up
    plane = cv2.resize(plane, None, None, nudge / across, nudge / down, cv2.INTER_LINEAR)
    return plane[: (size[0] + 1) // 2, : (size[1] + 1) // 2]


def _average_blocks(plane: Plane, rows: int, columns: int) -> Plane:
    spare = -plane.shape[0] % rows, -plane.shape[1] % columns
    if any(spare):
        plane = cv2.copyMakeBorder(plane, 0, spare[0], 0, spare[1], cv2.BORDER_REPLICATE)
    size = plane.shape[1] // columns, plane.shape[0] // rows
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
