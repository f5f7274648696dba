"""No pixels: a record keeps only its frames' size, on which its fields lie."""

from collections.abc import Iterator, Sequence
from typing import Any

from clipshard.graphs import Tensors
from clipshard.pictures.ycbcr import Picture, Pixels
from clipshard.records.example import SequenceExample
from .base import Codec, EncodedFrames, Tick

_NO_PIXELS = "it was built with --encoding none, and has no pixels"


class NoPixels(Codec):
    format = b"NONE"
    bytes_a_pixel = 0.0
    is_intra = True
    prefers_planes = True
    has_pixels = False
    format_version = 2

    def prepare(self, picture: Picture, quality: int) -> None:
        return None

    def pack(self, prepared: list[Any], quality: int, frame_rate: float, tick: Tick) -> list[bytes]:
        return []

    def decode(self, frames: EncodedFrames, indices: list[int]) -> Iterator[tuple[int, Pixels]]:
        raise ValueError(_NO_PIXELS)

    def write_data(self, data: Sequence[bytes], example: SequenceExample, prefix: str) -> None:
        pass

    def read_data(self, example: SequenceExample, prefix: str) -> Sequence[bytes]:
        return []

    def graph_features(self, prefix: str) -> dict[str, Any]:
        return {}

    def graph_load(self, parsed: Tensors, prefix: str) -> tuple[Any, Tensors]:
        raise ValueError(_NO_PIXELS)

    def graph_decode(self, images: Any, parts: Tensors, shape: tuple[Any, Any, int]) -> Any:
        raise ValueError(_NO_PIXELS)


CODEC = NoPixels()
