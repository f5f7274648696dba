"""Pictures to the bytes that a record stores."""

from collections.abc import Callable

import cv2
import simplejpeg

from clipshard.options import Encoding
from clipshard.records.record import EncodedFrames

from .convert.colour import pad_to_even, to_pixels
from .pictures import Picture, Pictures


def encode_frames(
    pictures: Pictures,
    *,
    encoding: Encoding,
    quality: int,
    frame_rate: float,
    tick: Callable[[], None] = lambda: None,
) -> EncodedFrames:
    """The same pictures always give the same bytes. `tick` is called as a video's frames go in."""
    if encoding == "video":
        from .mp4 import write_mp4  # loads FFmpeg, which the other encodings do without

        data = [write_mp4(pictures, quality=quality, frame_rate=frame_rate, tick=tick)]
    else:
        data = [encode_image(each, encoding=encoding, quality=quality) for each in pictures.frames]
    return EncodedFrames(
        encoding=encoding,
        count=len(pictures),
        height=pictures.height,
        width=pictures.width,
        channels=pictures.channels,
        data=data,
    )


def encode_image(picture: Picture, *, encoding: Encoding, quality: int) -> bytes:
    """One frame as `jpeg`, `png` or `raw`."""
    if encoding == "jpeg":
        return _encode_jpeg(picture, quality)
    pixels = to_pixels(picture)
    if encoding == "raw":
        return pixels.tobytes()
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.shape[2] == 3 else pixels
    return cv2.imencode(".png", ordered)[1].tobytes()


def _encode_jpeg(picture: Picture, quality: int) -> bytes:
    data: bytes
    if len(picture) == 3:
        luma, blue, red = picture
        # libjpeg-turbo reads luma up to even sides, so the memory there has to be ours.
        luma = pad_to_even(luma)[: luma.shape[0], : luma.shape[1]]
        data = simplejpeg.encode_jpeg_yuv_planes(luma, blue, red, quality)
    elif picture[0].ndim == 3:
        data = simplejpeg.encode_jpeg(picture[0], quality, "RGB", "420")
    else:
        data = simplejpeg.encode_jpeg(to_pixels(picture), quality, "GRAY", "Gray")
    return data
