"""A JPEG a frame, with 4:2:0 chroma."""

from functools import partial
from typing import Any

import numpy as np
import simplejpeg

from clipshard.graphs import Tensors
from clipshard.lazy import tf
from clipshard.pictures.geometry import Box
from clipshard.pictures.ycbcr import Picture, Pixels, pad_to_even, to_pixels
from .base import ImageCodec, map_images

_MARGIN = 2  # pixels
_DCT = "INTEGER_ACCURATE"  # as every other JPEG library decodes; TensorFlow's default is rougher


class Jpeg(ImageCodec):
    format = b"JPEG"
    bytes_a_pixel = 0.22
    gray_share = 0.85
    prefers_planes = True

    def prepare(self, picture: Picture, quality: int) -> bytes:
        if len(picture) == 3:
            luma, blue, red = picture
            # libjpeg-turbo reads luma up to even sides, so the memory there has to be ours.
            luma = pad_to_even(luma)[: luma.shape[0], : luma.shape[1]]
            return bytes(simplejpeg.encode_jpeg_yuv_planes(luma, blue, red, quality))
        colours = ("RGB", "420") if picture[0].ndim == 3 else ("GRAY", "Gray")
        return bytes(simplejpeg.encode_jpeg(to_pixels(picture), quality, *colours))

    def decode_image(self, image: bytes, shape: tuple[int, ...]) -> Pixels:
        return np.asarray(simplejpeg.decode_jpeg(image, "RGB" if shape[2] == 3 else "GRAY"))

    def graph_decode(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int]) -> Any:
        return map_images(partial(tf.io.decode_jpeg, channels=shape[2], dct_method=_DCT), images)

    def graph_crop(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int], box: Box) -> Any:
        # libjpeg takes a window's sides for the picture's, and gets the colour there a bit wrong.
        left = tf.maximum(box.left - _MARGIN, 0)
        right = tf.minimum(box.left + box.width + _MARGIN, shape[1])
        window = tf.stack([box.top, left, box.height, right - left])
        decode = partial(
            tf.io.decode_and_crop_jpeg, crop_window=window, channels=shape[2], dct_method=_DCT
        )
        return box._replace(top=0, left=box.left - left).cut(map_images(decode, images))


CODEC = Jpeg()
