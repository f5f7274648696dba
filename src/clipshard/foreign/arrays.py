"""Flat bytes or numbers, and the shapes that keys such as `height` and `width` suggest for them."""

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from clipshard.records.example import Kind
from .contents import ITEM_BYTES, Content, Context, Shape
from .evidence import MOST_CHANNELS, looks_like

STORED_DTYPES: dict[Kind, str] = {"bytes": "string", "float": "float32", "int64": "int64"}


class SizeKey(NamedTuple):
    """A dimension that each record gives, as the value at `position` of an int64 `key`."""

    key: str
    position: int = 0


# -1 stands, once at most, for whatever the other dimensions leave.
Dimensions = tuple[int | SizeKey, ...]

_WIDE_INTEGERS = ("uint16", "int32", "int64")
_NO_AXIS = 0  # as a number of channels
_SEPARATOR = re.compile("[/_.]")
_ROLES = {
    "frames": r"(num|n)_?(frames|images)|frames|frame_count|length|seq_len",
    "height": r"height|rows|h",
    "width": r"width|cols|columns|w",
    "channels": r"channels?|c",
    "depth": r"depth|d",
    "steps": r"(time_?)?steps|(video|clip)_len|frame_num",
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
    """An array that other keys suggest. As floats, it fits only if its values are plausible."""

    def shape_of(self, value: Any, context: Context) -> Shape | None:
        shape = super().shape_of(value, context)
        is_packed_float = isinstance(value, bytes) and self.dtype.startswith("float")
        is_odd = shape is not None and is_packed_float and not looks_like(value, self.dtype)
        return None if is_odd else shape


@dataclass(frozen=True)
class GuessedArray(LikelyArray):
    """Pictures of which the keys give only some dimensions, and so not the size of an item."""

    width_axis: int = -2  # -1 if there is no axis of channels

    @property
    def channels(self) -> int | SizeKey:
        return 1 if self.width_axis == -1 else self.dimensions[-1]

    @property
    def is_counted(self) -> bool:
        """Whether a key gives the number of frames."""
        return len(self.dimensions) + self.width_axis == 2 and self.dimensions[0] != -1

    def shape_of(self, value: Any, context: Context) -> Shape | None:
        if (_size_in(context, self.channels) or 0) > MOST_CHANNELS:
            return None
        return super().shape_of(value, context)


def likely_arrays(key: str, kind: Kind, context: Context) -> list[Content]:
    """The arrays that `key` may hold, given the other keys of its record; the likeliest first."""
    # If every dimension is given, the byte count fixes the item size. Otherwise only the
    # values tell four frames of uint8 from one of float32.
    told = ["uint8", "float16", "uint16", "float32", "int32", "float64", "int64"]
    seen = ["float64", "float32", "uint8", *_WIDE_INTEGERS]
    name = "raw bytes"
    if kind != "bytes":
        name, told, seen = "flat array", [STORED_DTYPES[kind]], [STORED_DTYPES[kind]]
    whole, partial = _picture_dimensions(key, context)
    arrays: list[Content] = [
        LikelyArray(name, dtype, dimensions)
        for choices in (_listed_dimensions(key, context), whole)
        for dtype in told
        for dimensions in choices
    ]
    for dtype in seen:
        for *sizes, channels in partial:
            # Depth maps and masks are written without an axis of channels.
            is_map = channels == 1 and kind == "bytes" and dtype in _WIDE_INTEGERS
            if channels == _NO_AXIS or is_map:
                arrays.append(GuessedArray(name, dtype, tuple(sizes), width_axis=-1))
            else:
                arrays.append(GuessedArray(name, dtype, (*sizes, channels)))
    return arrays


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
    sizes = (_find_size(key, role, context) for role in _ROLES)
    frames, height, width, channels, depth, steps = sizes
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
    if steps:
        partial += [(steps, height, width, last) for last in (3, _NO_AXIS, 4, 2)]
    partial += [(*start, last) for start in one_or_many for last in usual]
    partial += [(length, height, width, 2) for length in lengths]
    partial += [(*start, 2) for start in one_or_many]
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
