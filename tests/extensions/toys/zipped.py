"""A toy codec: each frame's pixels, deflated."""

import zlib

import numpy as np

from clipshard.pictures.ycbcr import to_pixels
from clipshard.records.codecs.base import ImageCodec


class Zipped(ImageCodec):
    format = b"ZLIB"
    bytes_a_pixel = 2.0

    def prepare(self, picture, quality):
        return zlib.compress(to_pixels(picture).tobytes())

    def decode_image(self, image, shape):
        return np.frombuffer(zlib.decompress(image), np.uint8).reshape(shape)


CODEC = Zipped()
