"""What a stored value may hold. Each `Content` class recognises one format."""

import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import simplejpeg
from google.protobuf import empty_pb2, message, unknown_fields

from clipshard.records.example import Feature

Context = Mapping[str, Feature]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Content(ABC):
    """`name` is for people. `dtype` is TensorFlow's name for the type that it decodes to."""

    name: str
    dtype: str

    @abstractmethod
    def shape_of(self, value: Any, context: Context) -> Shape | None:
        """The shape that `value` decodes to, or `None` if it does not hold this content.

        `value` is one `bytes`, or a whole list of numbers. `context` is that of its record.
        """


@dataclass(frozen=True)
class ImageFile(Content):
    """A picture `[H, W, C]` in one of the formats that `name` lists."""

    def shape_of(self, value: bytes, context: Context) -> Shape | None:
        if value.startswith(b"\xff\xd8\xff") and "JPEG" in self.name:
            return _jpeg_shape(value)
        if value.startswith(_PNG_START) and len(value) > 26 and "PNG" in self.name:
            width, height, bits, color = struct.unpack_from(">IIBB", value, len(_PNG_START))
            if color in _PNG_CHANNELS and (bits == 16) == (self.dtype == "uint16"):
                return height, width, _PNG_CHANNELS[color]
        return None


@dataclass(frozen=True)
class SerializedTensor(Content):
    """A `TensorProto`, as `tf.io.serialize_tensor` writes it."""

    def shape_of(self, value: bytes, context: Context) -> Shape | None:
        header = _tensor_header(value)
        return header[1] if header and header[0] == self.dtype else None


@dataclass(frozen=True)
class OtherFile(Content):
    """A file that TensorFlow is not asked to decode, known by the `magic` at byte `offset`."""

    magic: bytes
    offset: int = 0

    def shape_of(self, value: bytes, context: Context) -> Shape | None:
        return () if value.startswith(self.magic, self.offset) else None


@dataclass(frozen=True)
class PlainText(Content):
    """UTF-8 with no control characters but white space."""

    def shape_of(self, value: bytes, context: Context) -> Shape | None:
        try:
            value.decode()
        except UnicodeDecodeError:
            return None
        return () if len(value.translate(None, _CONTROLS)) == len(value) else None


TEXT = PlainText("text", "string")
IMAGES = (
    ImageFile("JPEG", "uint8"),
    ImageFile("PNG", "uint8"),
    ImageFile("16-bit PNG", "uint16"),
    ImageFile("JPEG or PNG", "uint8"),
)
OTHER_FILES = (
    OtherFile("MP4 video", "string", b"ftyp", 4),
    OtherFile("AVI video", "string", b"AVI LIST", 8),
    OtherFile("Matroska or WebM video", "string", b"\x1a\x45\xdf\xa3"),
    OtherFile("GIF", "string", b"GIF8"),
    OtherFile("WebP", "string", b"WEBPVP8", 8),
    OtherFile("WAV audio", "string", b"WAVEfmt", 8),
    OtherFile("NumPy .npy file", "string", b"\x93NUMPY"),
)

_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 4, 6: 4}  # by colour type; gray with alpha decodes to RGBA

# TensorFlow's `DataType` numbers, each with its name and its size in bytes.
_TENSOR_TYPES = {
    1: ("float32", 4), 2: ("float64", 8), 3: ("int32", 4), 4: ("uint8", 1), 5: ("int16", 2),
    6: ("int8", 1), 7: ("string", 0), 8: ("complex64", 8), 9: ("int64", 8), 10: ("bool", 1),
    14: ("bfloat16", 2), 17: ("uint16", 2), 18: ("complex128", 16), 19: ("float16", 2),
    22: ("uint32", 4), 23: ("uint64", 8),
}  # fmt: skip
ITEM_BYTES = {name: size for name, size in _TENSOR_TYPES.values() if size}
TENSORS = tuple(SerializedTensor("serialized tensor", name) for name, _ in _TENSOR_TYPES.values())

# Field numbers: of a `TensorProto`, of its shape, and of one dimension.
_DTYPE, _SHAPE, _CONTENT, _DIMENSION, _SIZE = 1, 2, 4, 2, 1


def _jpeg_shape(value: bytes) -> Shape | None:
    try:
        height, width, colorspace, _ = simplejpeg.decode_jpeg_header(value, strict=False)
    except (ValueError, KeyError):  # the second for an unusual chroma subsampling
        return None
    return height, width, 1 if colorspace == "Gray" else 3


def _tensor_header(value: bytes) -> tuple[str, Shape] | None:
    if not value.startswith(b"\x08"):  # the tag of the dtype, which comes first
        return None
    try:
        fields = dict(_wire_fields(value))
        dtype, item_bytes = _TENSOR_TYPES[fields[_DTYPE]]
        shape = tuple(
            int(dict(_wire_fields(dimension)).get(_SIZE, 0))
            for number, dimension in _wire_fields(fields[_SHAPE])
            if number == _DIMENSION
        )
        if _CONTENT in fields and len(fields[_CONTENT]) != math.prod(shape) * item_bytes:
            return None
    except (message.DecodeError, KeyError, TypeError, ValueError):
        return None
    return dtype, shape


def _wire_fields(data: bytes) -> list[tuple[int, Any]]:
    """Any message's field numbers and values: to `Empty`, every field is an unknown one."""
    fields: Any = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))
    return [(field.field_number, field.data) for field in fields]
