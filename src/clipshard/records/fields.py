"""The optional fields of a record. Each kind knows its keys, and how to write and read a value."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from . import keys
from .example import Feature, Kind, SequenceExample, floats, ints, strings, text_of

# The keys that readers give; a user's feature or tensor may not take one of these names.
READER_KEYS = frozenset({
    "audio", "audio_length", "frame_labels", "id", "label", "length", "mask", "target", "text",
    "timestamps", "token_length", "tokens", "video", "view",
})  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Field(ABC):
    """A value that every record of a dataset has. `name` is its key in the readers."""

    kind: ClassVar[str]
    name: str

    @abstractmethod
    def write(self, value: Any, example: SequenceExample) -> None: ...

    @abstractmethod
    def read(self, example: SequenceExample) -> Any: ...

    def join(self, parts: Sequence[Any]) -> Any:
        """A whole clip's value from its parts' values. A per-clip value is the same in each."""
        return parts[0]

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


@dataclass(frozen=True, kw_only=True)
class Text(Field):
    """A `str`; empty where the row has none."""

    kind = "text"
    name: str = "text"

    def write(self, value: str, example: SequenceExample) -> None:
        example.context[keys.TEXT] = example.context[keys.CAPTION] = strings(value)

    def read(self, example: SequenceExample) -> str:
        return text_of(example.context[keys.TEXT].values[0])


@dataclass(frozen=True, kw_only=True)
class Tokens(Field):
    """A tuple of token ids."""

    kind = "tokens"
    name: str = "tokens"

    def write(self, value: Sequence[int], example: SequenceExample) -> None:
        example.context[keys.TOKENS] = ints(*value)

    def read(self, example: SequenceExample) -> tuple[int, ...]:
        return tuple(example.context[keys.TOKENS].values)


@dataclass(frozen=True, kw_only=True)
class FrameLabels(Field):
    """A tuple of class indices for each frame.

    With `multi_label` a tuple has any length. Without, it has one index, -1 for no label.
    """

    kind = "frame_labels"
    name: str = "frame_labels"
    multi_label: bool = False

    def write(self, value: Sequence[tuple[int, ...]], example: SequenceExample) -> None:
        example.lists[keys.FRAME_LABELS] = [ints(*labels) for labels in value]

    def read(self, example: SequenceExample) -> list[tuple[int, ...]]:
        return [tuple(step.values) for step in example.lists[keys.FRAME_LABELS]]

    def join(self, parts: Sequence[list[tuple[int, ...]]]) -> list[tuple[int, ...]]:
        return [labels for part in parts for labels in part]


@dataclass(frozen=True, kw_only=True)
class Audio(Field):
    """Mono float32 `[S]`, empty for a video without sound.

    It starts at `spans.sample_at` of the record's first timestamp, and ends where the next part's
    starts or, in the last part, where the last frame ends.
    """

    kind = "audio"
    name: str = "audio"
    sample_rate: int

    def write(self, value: NDArray[np.float32], example: SequenceExample) -> None:
        example.context[keys.SAMPLE_RATE] = floats(self.sample_rate)
        example.lists[keys.AUDIO] = [Feature("float", value.tolist())]

    def read(self, example: SequenceExample) -> NDArray[np.float32]:
        return np.array(example.lists[keys.AUDIO][0].values, np.float32)

    def join(self, parts: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        return np.concatenate(parts)


@dataclass(frozen=True, kw_only=True)
class Scalar(Field):
    """One `int`, `float` or `str` from a column."""

    kind = "scalar"
    dtype: Literal["int64", "float32", "string"]

    @property
    def key(self) -> str:
        return keys.named(self.name, _SCALAR_STORAGE[self.dtype][1])

    def write(self, value: Any, example: SequenceExample) -> None:
        kind = _SCALAR_STORAGE[self.dtype][0]
        example.context[self.key] = strings(value) if kind == "bytes" else Feature(kind, [value])

    def read(self, example: SequenceExample) -> Any:
        value = example.context[self.key].values[0]
        return text_of(value) if self.dtype == "string" else value


_SCALAR_STORAGE: dict[str, tuple[Kind, str]] = {
    "int64": ("int64", "ints"),
    "float32": ("float", "floats"),
    "string": ("bytes", "bytes"),
}


@dataclass(frozen=True, kw_only=True)
class Tensor(Field):
    """One array a clip, little-endian in C order. Only `shape[0]` may be `None`: it varies."""

    kind = "tensor"
    dtype: str
    shape: tuple[int | None, ...]

    @property
    def key(self) -> str:
        return keys.named(self.name, "bytes")

    @property
    def dimensions_key(self) -> str:
        return keys.named(self.name, "dimensions")

    def write(self, value: NDArray[Any], example: SequenceExample) -> None:
        example.context[self.key] = _packed(value, self.dtype)
        example.context[self.dimensions_key] = ints(*value.shape)

    def read(self, example: SequenceExample) -> NDArray[Any]:
        shape = tuple(example.context[self.dimensions_key].values)
        return _unpacked(example.context[self.key].values[0], self.dtype, shape)


@dataclass(frozen=True, kw_only=True)
class FrameTensor(Field):
    """An array `[T, *shape]`, stored as one step a frame. `shape` is that of one frame's slice."""

    kind = "frame_tensor"
    dtype: str
    shape: tuple[int, ...]

    @property
    def key(self) -> str:
        return keys.named(self.name, "bytes", per_frame=True)

    def write(self, value: NDArray[Any], example: SequenceExample) -> None:
        example.lists[self.key] = [_packed(step, self.dtype) for step in value]
        example.context[keys.named(self.name, "dimensions", per_frame=True)] = ints(*self.shape)

    def read(self, example: SequenceExample) -> NDArray[Any]:
        steps = [step.values[0] for step in example.lists[self.key]]
        return _unpacked(b"".join(steps), self.dtype, (len(steps), *self.shape))

    def join(self, parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate(parts)


def field_from_json(data: dict[str, Any]) -> Field:
    kinds: dict[str, Any] = {kind.kind: kind for kind in Field.__subclasses__()}
    values: dict[str, Any] = data | ({"shape": tuple(data["shape"])} if "shape" in data else {})
    field: Field = kinds[values.pop("kind")](**values)
    return field


def _packed(array: NDArray[Any], dtype: str) -> Feature:
    return Feature("bytes", [np.asarray(array, np.dtype(dtype).newbyteorder("<")).tobytes()])


def _unpacked(data: bytes, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).astype(dtype).reshape(shape)
