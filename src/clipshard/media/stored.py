"""A record's stored frames back to pixels."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import simplejpeg

from clipshard.records.record import EncodedFrames

from .convert.colour import to_pixels
from .pictures import Pixels


def decode_frames(frames: EncodedFrames, indices: Sequence[int] | None = None) -> Pixels:
    """uint8 `[T, H, W, C]`: all the frames, or those at `indices`, in any order and with repeats.

    Only what those frames need is decoded. Raises `ValueError` if the frames are damaged, and
    `IndexError` for an index that they do not have. Safe to call from several threads.
    """
    places: dict[int, list[int]] = {}
    chosen = range(frames.count) if indices is None else indices
    for place, index in enumerate(chosen):
        if not 0 <= index < frames.count:
            raise IndexError(f"there is no frame {index} among {frames.count}")
        places.setdefault(int(index), []).append(place)
    expected = 1 if frames.encoding == "video" else frames.count
    if len(frames.data) != expected:
        raise ValueError(f"it holds {len(frames.data)} encoded images, not {expected}")

    shape = (frames.height, frames.width, frames.channels)
    array = np.empty((0, *shape), np.uint8)
    for index, pixels in _decode(frames, list(places)):
        if pixels.shape != shape:
            raise ValueError(f"frame {index} is {list(pixels.shape)}, not {list(shape)}")
        if not len(array):  # only now is the shape known to be true, and safe to allocate
            array = np.empty((len(chosen), *shape), np.uint8)
        array[places[index]] = pixels
    return array


def _decode(frames: EncodedFrames, indices: list[int]) -> Iterator[tuple[int, Pixels]]:
    if frames.encoding != "video":
        yield from ((index, _decode_image(frames, index)) for index in indices)
        return
    from .mp4 import read_mp4  # loads FFmpeg, which the other encodings do without

    for index, planes in read_mp4(frames.data[0], frames.count, indices):
        pixels = to_pixels(planes if frames.channels == 3 else planes[:1])
        height, width, _ = pixels.shape
        yield index, pixels[: height - frames.height % 2, : width - frames.width % 2]


def _decode_image(frames: EncodedFrames, index: int) -> Pixels:
    data = np.frombuffer(frames.data[index], np.uint8)
    try:
        if frames.encoding == "raw":
            return data.reshape(frames.height, frames.width, frames.channels)
        if frames.encoding == "jpeg":
            colours = "RGB" if frames.channels == 3 else "GRAY"
            return np.asarray(simplejpeg.decode_jpeg(frames.data[index], colours))
        mode = cv2.IMREAD_COLOR_RGB if frames.channels == 3 else cv2.IMREAD_GRAYSCALE
        if (pixels := cv2.imdecode(data, mode)) is None:
            raise ValueError("not a whole PNG image")
    except (ValueError, cv2.error) as error:
        raise ValueError(f"frame {index} does not decode: {error}") from error
    return np.atleast_3d(np.asarray(pixels, np.uint8))
