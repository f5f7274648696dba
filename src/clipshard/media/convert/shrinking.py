"""A decoded frame or image to the picture that a build's options ask for."""

import av
import numpy as np

from clipshard.errors import FaultError
from clipshard.media.limits import check_frame_size
from clipshard.media.sizes import geometry_of, scaled_size, stored_size
from clipshard.media.sources import DecodedImage
from clipshard.options import Options
from clipshard.pictures.convert.converter import FrameConverter
from clipshard.pictures.convert.display import Display
from clipshard.pictures.ycbcr import Picture, Pixels, Plane
from clipshard.records.codecs import codec_of
from .values import resize_values, values_of


class Shrinker(FrameConverter):
    """`geometry` leads from the picture that a player shows to the one that is made.

    With `as_rgb` it gives the pixels of a lossless encoding, whichever the options have.
    """

    def __init__(self, display: Display, options: Options, *, as_rgb: bool = False) -> None:
        size, scaled = stored_size(*display.size, options), scaled_size(*display.size, options)
        check_frame_size(*scaled, subject="its frames would be scaled to")
        keeps_planes = codec_of(options.encoding).prefers_planes and not as_rgb
        is_gray = options.color == "gray"
        super().__init__(display, scaled, size, is_gray=is_gray, keeps_planes=keeps_planes)
        self.geometry = geometry_of(*display.size, options)
        self._is_depth = options.color == "gray16"

    def shrink(self, image: DecodedImage) -> Picture:
        """The picture shares no memory with a decoder's frame."""
        if self._is_depth:
            return (self._from_values(values_of(image)),)
        if isinstance(image, np.ndarray):
            return self._from_pixels(image)
        check_frame_size(image.height, image.width)
        try:
            return self.convert(image)
        except av.FFmpegError as error:
            raise FaultError(
                "unreadable",
                f"its {image.height}x{image.width} {image.format.name} frames cannot be "
                f"converted ({error.strerror})",
            ) from None

    def _from_values(self, values: Plane) -> Pixels:
        """Turned before it is shrunk, since a centre that falls between two pixels has a side."""
        check_frame_size(*values.shape)
        display, scaled = self._display, self._scaled
        if display.transposes:
            values, scaled = values.T, (scaled[1], scaled[0])
        upright = values[:: -1 if display.flips_rows else 1, :: -1 if display.flips_columns else 1]
        return self._fit(resize_values(upright, scaled))
