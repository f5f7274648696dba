"""A decoded frame to a picture: deinterlaced, scaled, upright and fitted."""

import functools
from collections.abc import Sequence

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from clipshard.pictures.geometry import Size
from clipshard.pictures.planes import deinterlace, planes_of
from clipshard.pictures.ycbcr import Picture, Pixels, Plane, double, halve
from . import hdr
from .averaging import resize_pixels, resize_planes, scale
from .colour import Coding
from .depth import is_limited_gray, widen_gray
from .display import Display, centred

_BT2020 = 9  # as AVColorPrimaries, and as an AVColorSpace

_coding = functools.cache(Coding)  # which works out its matrices once


class FrameConverter:
    """Makes pictures of one `size` from the frames of one video, whatever size those change to.

    The upright frame is `scaled`, and then cropped or padded about its centre. With `keeps_planes`
    a picture may be JPEG's planes in place of RGB.
    """

    def __init__(
        self, display: Display, scaled: Size, size: Size, *, is_gray: bool, keeps_planes: bool
    ) -> None:
        self._display, self._size = display, size
        self._scaled = (scaled[1], scaled[0]) if display.transposes else scaled
        self._taken, self._filled = zip(*map(centred, scaled, size), strict=True)
        self._is_rearranged = display.is_turned or scaled != size
        self._is_gray, self._keeps_planes = is_gray, is_gray or keeps_planes
        self._reformatter = VideoReformatter()

    def convert(self, frame: av.VideoFrame) -> Picture:
        """The picture shares no memory with the frame. May raise `av.FFmpegError`."""
        if frame.interlaced_frame:
            frame = deinterlace(frame, keep_bottom=self._display.is_bottom_field_first)
        form = frame.format.name
        if is_limited_gray(frame) and not self._display.has_false_range:
            return self._from_pixels(widen_gray(frame, self._reformatter))
        if not _is_ycbcr(form):
            rgb = self._reformatter.reformat(
                frame, format="rgb24", src_colorspace=Colorspace.ITU601, threads=1
            )
            return self._from_pixels(np.array(rgb.to_ndarray(), np.uint8))
        is_full_range = frame.color_range == ColorRange.JPEG or form.startswith("yuvj")
        coding = _coding(frame.colorspace, is_full_range)
        if frame.color_trc in (hdr.PQ, hdr.HLG):
            planes = planes_of(self._scale(frame, "yuv444p16le", coding), np.uint16)
            is_wide = _BT2020 in (frame.color_primaries, frame.colorspace)
            pixels = hdr.tone_map(planes, coding, frame.color_trc, is_wide_gamut=is_wide)
            return self._from_pixels(pixels)
        if not self._keeps_planes or not coding.has_plain_luma:
            planes = planes_of(self._scale(frame, "yuv444p", coding))
            return self._from_pixels(coding.to_rgb(*planes))
        if form in ("yuv420p", "yuvj420p"):
            planes = resize_planes(frame, self._scaled, self._reformatter)
        elif len(frame.planes) == 1:  # packed: FFmpeg's 4:2:0 of an odd height lacks its last row
            luma, *chroma = planes_of(self._scale(frame, "yuv444p", coding))
            planes = [luma, *map(halve, chroma)]
        else:
            planes = planes_of(self._scale(frame, "yuv420p", coding))
        return self._from_planes(coding.to_jpeg_planes(*planes))

    def _scale(self, frame: av.VideoFrame, form: str, coding: Coding) -> av.VideoFrame:
        levels = ColorRange.JPEG if coding.is_full_range else ColorRange.MPEG
        return scale(frame, self._scaled, form, self._reformatter, levels)

    def _from_planes(self, planes: Sequence[Plane]) -> Picture:
        luma, *chroma = planes
        if self._is_gray:
            return (self._arrange(luma),)
        if not self._is_rearranged:
            return tuple(planes)
        # At full size, since a shift by an odd number of pixels falls between chroma samples.
        moved = (self._arrange(double(each, luma.shape, smooth=False), 128) for each in chroma)
        return self._arrange(luma), *map(halve, moved)

    def _from_pixels(self, pixels: Plane) -> Picture:
        pixels = resize_pixels(pixels, self._scaled)
        if self._is_gray != (pixels.ndim == 2):
            pixels = cv2.cvtColor(
                pixels, cv2.COLOR_RGB2GRAY if self._is_gray else cv2.COLOR_GRAY2RGB
            )
        return (self._arrange(pixels),)

    def _arrange(self, plane: Plane, black: int = 0) -> Pixels:
        """Turns a plane upright, then crops or pads it about its centre."""
        if not self._is_rearranged:
            return plane
        display = self._display
        if display.transposes:
            plane = cv2.transpose(plane)
        if display.flips_rows:
            plane = cv2.flip(plane, 0)
        if display.flips_columns:
            plane = cv2.flip(plane, 1)
        return self._fit(plane, black)

    def _fit(self, plane: Plane, black: int = 0) -> Pixels:
        fitted = np.full((*self._size, *plane.shape[2:]), black, plane.dtype)
        fitted[self._filled] = plane[self._taken]
        return fitted


@functools.cache
def _is_ycbcr(name: str) -> bool:
    form = av.VideoFormat(name)
    return not (form.is_rgb or form.has_palette or name.startswith(("gray", "ya", "mono", "xyz")))
