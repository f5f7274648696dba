"""A mask for each frame: a PNG of one 8-bit channel, with the stored picture's size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.lazy import cv2, tf
from clipshard.records import keys
from clipshard.records.example import Feature, SequenceExample, strings
from clipshard.records.objects.clip import ClipObjects
from clipshard.records.objects.rasters import VOID
from clipshard.records.parts import DecodedPart
from .base import Field


@dataclass(frozen=True, kw_only=True)
class Masks(Field):
    kind = "masks"
    format_version = 2
    is_per_frame = True
    padding = VOID
    name: str = "masks"

    def needs_frame_numbers(self, loaded: ClipObjects) -> bool:
        return True

    def cut(self, loaded: ClipObjects, part: DecodedPart) -> list[bytes]:
        return loaded.masks(part)

    def write(self, value: list[bytes], example: SequenceExample) -> None:
        example.lists[keys.MASKS + keys.FRAMES] = [Feature("bytes", [png]) for png in value]
        example.lists[keys.MASKS + keys.TIMESTAMPS] = example.lists[keys.TIMESTAMPS]
        example.context[keys.MASKS + keys.FORMAT] = strings("PNG")
        for key in (keys.HEIGHT, keys.WIDTH):
            example.context[keys.MASKS + key] = example.context[key]

    def read(self, example: SequenceExample) -> list[bytes]:
        return example.steps(keys.MASKS + keys.FRAMES)

    def join(self, parts: Sequence[list[bytes]]) -> list[bytes]:
        return [png for part in parts for png in part]

    @property
    def meaning(self) -> str:
        return "uint8 [H, W] for each frame"

    def describe(self, value: list[bytes]) -> str:
        return f"{len(set(value)):,} different"

    def graph_features(self) -> dict[str, Any]:
        return {keys.MASKS + keys.FRAMES: tf.io.FixedLenSequenceFeature([], tf.string)}


def decode_mask(png: bytes) -> NDArray[np.uint8]:
    """`[H, W]`. Raises `ValueError`."""
    mask = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED) if png else None
    if mask is None or mask.ndim != 2 or mask.dtype != np.uint8:
        raise ValueError("a mask is no PNG of one 8-bit channel")
    return np.asarray(mask)
