"""Flat bytes or numbers, and the shapes that keys such as `height` and `width` suggest for them."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.records.example import Kind
from .contents import ITEM_BYTES, Content, Context, Shape

STORED_DTYPES: dict[Kind, str] = {"bytes": "string", "float": "float32", "int64": "int64"}


class SizeKey(NamedTuple):
    """A dimension that each record gives, as the value at `position` of an int64 `key`."""

    key: str
    position: int = 0


# -1 stands, once at most, for whatever the other dimensions leave.
Dimensions = tuple[int | SizeKey, ...]

_MOST_CHANNELS = 4
_SAMPLED_WORDS = 256
_SEPARATOR = re.compile("[/_.]")
_ROLES = {
    "frames": r"(num|n)_?(frames|images)|frames|frame_count|length|seq_len",
    "height": r"height|rows|h",
    "width": r"width|cols|columns|w",
    "channels": r"channels?|c",
    "depth": r"depth|d",
}


@dataclass(frozen=True)
class Array(Content):
    """Values in C order; as bytes, little-endian."""

    dimensions: Dimensions

    def shape_of(self, value: Any, context: Context) -> Shape | None:
        count, spare = divmod(len(value), ITEM_BYTES[self.dtype] if isinstance(value, bytes) else 1)
        sizes = [_size_in(context, dimension) for dimension in self.dimensions]
        if spare or None in sizes:
            return None
        known = math.prod(size for size in sizes if size is not None and size != -1)
        shape = tuple(count // max(known, 1) if size == -1 else size or 0 for size in sizes)
        return shape if math.prod(shape) == count else None


@dataclass(frozen=True)
class LikelyArray(Array):
    """A guessed array layout, which fits only if its values and channel count are plausible."""

    channels_last: bool = False

    @property
    def needs_evidence(self) -> bool:
        """Whether the dtype is guessed from the values, so that all-zero data cannot confirm it."""
        return self.channels_last and self.dtype.startswith("float")

    def shape_of(self, value: Any, context: Context) -> Shape | None:
        shape = super().shape_of(value, context)
        if shape is None or (self.channels_last and shape[-1] > _MOST_CHANNELS):
            return None
        is_packed_float = isinstance(value, bytes) and self.dtype.startswith("float")
        return None if is_packed_float and not _looks_like(value, self.dtype) else shape


def likely_arrays(key: str, kind: Kind, context: Context) -> list[Content]:
    """The arrays that `key` may hold, given the other keys of its record; the likeliest first."""
    # If every dimension is given, the byte count fixes the item size. Otherwise only the
    # values tell four frames of uint8 from one of float32.
    told = ["uint8", "float16", "uint16", "float32", "int32", "float64", "int64"]
    seen = ["float64", "float32", "uint8"]
    name = "raw bytes"
    if kind != "bytes":
        name, told, seen = "flat array", [STORED_DTYPES[kind]], [STORED_DTYPES[kind]]
    whole, partial = _picture_dimensions(key, context)
    return [
        LikelyArray(name, dtype, dimensions, channels_last)
        for choices, dtypes, channels_last in [
            (_listed_dimensions(key, context), told, False),
            (whole, told, False),
            (partial, seen, True),
        ]
        for dtype in dtypes
        for dimensions in choices
    ]


def _listed_dimensions(key: str, context: Context) -> list[Dimensions]:
    """From a key that has the whole shape, such as `video_shape` for `video` or `video_raw`."""
    stem = re.sub(r"[/_](raw|bytes|data|floats|ints|encoded)$", "", key)
    names = [f"{stem}{mark}{word}" for mark in "/_" for word in ("shape", "dimensions", "dims")]
    return [
        tuple(SizeKey(name, position) for position in range(len(context[name].values)))
        for name in [*names, "shape"]
        if name != key and name in context and context[name].kind == "int64"
        if context[name].values or name != "shape"
    ]


def _picture_dimensions(key: str, context: Context) -> tuple[list[Dimensions], list[Dimensions]]:
    """From `height`, `width` and the like: fully specified shapes, and partly guessed ones."""
    frames, height, width, channels, depth = (_find_size(key, role, context) for role in _ROLES)
    if not (height and width) or key in (height.key, width.key):
        return [], []
    # `depth` is the channels to some people, and the frames to others.
    lengths = [size for size in (frames, depth) if size]
    given = [size for size in (channels, depth) if size]
    usual = [3, 1, 4]
    whole: list[Dimensions] = [
        (length, height, width, last) for length in lengths for last in given if length != last
    ]
    one_or_many: list[Dimensions] = [(height, width), (-1, height, width)]
    partial = [(*start, last) for last in given for start in one_or_many]
    partial += [(length, height, width, last) for length in lengths for last in usual]
    partial += [(*start, last) for start in one_or_many for last in usual]
    return whole, partial


def _find_size(key: str, role: str, context: Context) -> SizeKey | None:
    """Of several, the one whose name is most like `key`: `left/height` for `left/pixels`."""
    names = [
        name
        for name, feature in context.items()
        if feature.kind == "int64" and len(feature.values) == 1
        if re.search(rf"(^|[/_.])({_ROLES[role]})$", name, re.IGNORECASE)
    ]
    words = set(_SEPARATOR.split(key))
    names.sort(key=lambda name: (-len(words.intersection(_SEPARATOR.split(name))), len(name), name))
    return SizeKey(names[0]) if names else None


def _size_in(context: Context, dimension: int | SizeKey) -> int | None:
    if isinstance(dimension, int):
        return dimension
    feature = context.get(dimension.key)
    if feature is None or feature.kind != "int64" or len(feature.values) <= dimension.position:
        return None
    size: int = feature.values[dimension.position]
    return size if size >= 0 else None


def _looks_like(data: bytes, dtype: str) -> bool:
    """Whether `data` gives floats of plausible magnitude when aligned, and not when misaligned.

    Dark uint8 pixels look plausible at any alignment, and float32 as float64 at every fourth byte.
    """
    size = ITEM_BYTES[dtype]
    filled = np.frombuffer(data, f"u{size}")
    filled = filled[filled != 0]
    words = filled[:: len(filled) // _SAMPLED_WORDS | 1].copy().view(np.uint8).reshape(-1, size)
    if not len(words) or dtype == "float16":
        return _are_plausible(words, dtype)
    shifted = np.roll(words, 4 if dtype == "float64" else 1, axis=1)
    lower_halves = words[:, :4].copy()
    is_two_floats = size == 8 and lower_halves.any() and _are_plausible(lower_halves, "float32")
    return _are_plausible(words, dtype) and not (_are_plausible(shifted, dtype) or is_two_floats)


def _are_plausible(words: NDArray[np.uint8], dtype: str) -> bool:
    with np.errstate(invalid="ignore"):
        sizes = np.abs(np.ascontiguousarray(words).view(np.dtype(dtype).newbyteorder("<")))
        least = max(1e-12, float(np.finfo(dtype).smallest_normal))
        usual = (sizes == 0) | ((sizes > least) & (sizes.astype(np.float64) < 1e9))
    return bool(usual.sum() >= 0.9 * usual.size)
