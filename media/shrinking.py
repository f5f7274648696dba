"""A decoded frame to the picture that is stored: deinterlaced, shrunk, upright and fitted."""

from collections.abc import Sequence

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

from ..records.errors import RejectedError
from ..records.options import Options
from . import hdr
from .colour import Coding, Plane, double, halve
from .geometry import Display, scaled_size, stored_size
from .limits import check_frame_size
from .pictures import Picture, Pixels
from .planes import deinterlace, planes_of
from .sources import Image

_BT2020 = 9  # as AVColorPrimaries


class Shrinker:
    """Makes pictures of one size from the frames of one video, whatever size those change to."""

    def __init__(self, display: Display, options: Options) -> None:
        self._display = display
        self._size = stored_size(*display.size, options)
        scaled = scaled_size(*display.size, options)
        check_frame_size(*scaled, subject="its frames would be scaled to")
        self._scaled = (scaled[1], scaled[0]) if display.transposes else scaled
        is_turned = display.transposes or display.flips_rows or display.flips_columns
        self._is_rearranged = is_turned or scaled != self._size
        self._is_gray = options.color == "gray"
        self._keeps_planes = self._is_gray or options.encoding in ("jpeg", "video")
        self._reformatter = VideoReformatter()
        self._codings: dict[tuple[int, bool], Coding] = {}

    def shrink(self, image: Image) -> Picture:
        """The picture shares no memory with a decoder's frame."""
        if isinstance(image, np.ndarray):
            return self._from_pixels(image)
        check_frame_size(image.height, image.width)
        try:
            return self._from_frame(image)
        except av.FFmpegError as error:
            raise RejectedError(
                "unreadable",
                f"its {image.height}x{image.width} {image.format.name} frames cannot be "
                f"converted ({error.strerror})",
            ) from None

    def _from_frame(self, frame: av.VideoFrame) -> Picture:
        if frame.interlaced_frame:
            deinterlace(frame, keep_bottom=self._display.is_bottom_field_first)
        form = frame.format
        if form.is_rgb or form.has_palette or form.name.startswith(("gray", "ya", "mono", "xyz")):
            rgb = self._reformatter.reformat(
                frame, format="rgb24", src_colorspace=Colorspace.ITU601, threads=1
            )
            return self._from_pixels(np.array(rgb.to_ndarray(), np.uint8))
        key = frame.colorspace, frame.color_range == ColorRange.JPEG or form.name.startswith("yuvj")
        coding = self._codings.get(key) or self._codings.setdefault(key, Coding(*key))
        if frame.color_trc in (hdr.PQ, hdr.HLG):
            planes = planes_of(self._scale(frame, "yuv444p16le", coding), np.uint16)
            is_wide = frame.color_primaries == _BT2020 or frame.colorspace == _BT2020
            return self._from_pixels(
                hdr.tone_map(planes, coding, frame.color_trc, is_wide_gamut=is_wide)
            )
        if not self._keeps_planes or not coding.has_plain_luma:
            return self._from_pixels(
                coding.to_rgb(*planes_of(self._scale(frame, "yuv444p", coding)))
            )
        return self._from_planes(
            coding.to_jpeg_planes(*planes_of(self._scale(frame, "yuv420p", coding)))
        )

    def _scale(self, frame: av.VideoFrame, form: str, coding: Coding) -> av.VideoFrame:
        """Averages by area and leaves the colours be: those are cheaper to convert afterwards."""
        levels = ColorRange.JPEG if coding.is_full_range else ColorRange.MPEG
        return self._reformatter.reformat(
            frame,
            self._scaled[1],
            self._scaled[0],
            form,
            src_colorspace=Colorspace.ITU601,
            dst_colorspace=Colorspace.ITU601,
            interpolation=Interpolation.AREA,
            src_color_range=levels,
            dst_color_range=levels,
            threads=1,
        )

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
        height, width = self._scaled
        if pixels.shape[:2] != self._scaled:
            shrinks = height <= pixels.shape[0] and width <= pixels.shape[1]
            if not shrinks:  # OpenCV averages only if both sides shrink, so those that do go first
                least = min(width, pixels.shape[1]), min(height, pixels.shape[0])
                pixels = cv2.resize(pixels, least, interpolation=cv2.INTER_AREA)
            method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
            pixels = cv2.resize(pixels, (width, height), interpolation=method)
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
        source, target = zip(*map(_centred, plane.shape, self._size), strict=True)
        fitted = np.full((*self._size, *plane.shape[2:]), black, np.uint8)
        fitted[target] = plane[source]
        return fitted


def _centred(have: int, want: int) -> tuple[slice, slice]:
    """The same stretch along a side of each length, in the middle of both."""
    length = min(have, want)
    first, second = (have - length) // 2, (want - length) // 2
    return slice(first, first + length), slice(second, second + length)
