"""One array a clip, from a `--tensor` column. Only its first dimension may vary, and be `None`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.graphs import Take, Tensors
from clipshard.lazy import tf
from clipshard.records import keys, numbers
from clipshard.records.example import SequenceExample, ints
from clipshard.records.names import Names
from clipshard.records.parts import DecodedPart
from clipshard.storage.npy import LARGEST_READ, ArrayFile
from .base import READER_KEYS, Field, ManifestColumn


@dataclass(frozen=True, kw_only=True)
class Tensor(Field):
    kind = "tensor"
    is_general = True
    dtype: str
    shape: tuple[int | None, ...]

    @property
    def key(self) -> str:
        return keys.named(self.name, "bytes")

    @property
    def dimensions_key(self) -> str:
        return keys.named(self.name, "dimensions")

    @classmethod
    def from_column(cls, column: ManifestColumn, notes: list[str]) -> Field | None:
        if column.option != "tensor":
            return None
        dtype, shape = numbers.array_type(column.values)
        return cls(name=column.name, dtype=dtype, shape=shape).widened()

    def load(self, given: Any) -> ArrayFile | NDArray[Any]:
        if isinstance(given, str | int | float) and (self.dtype, self.shape) == ("float64", ()):
            return np.array(numbers.fit_number(self.name, given, "float64"))
        array = numbers.fit_array(self.name, given, self.dtype, self.shape)
        if isinstance(array, ArrayFile) and array.nbytes > LARGEST_READ:
            reason = f"{array.path} is over 1 GiB, too much for one record; use --frame-tensor"
            raise FaultError("too_large", reason)
        return array

    def cut(self, loaded: ArrayFile | NDArray[Any], part: DecodedPart) -> NDArray[Any]:
        """A file is read only now, or a run would hold those of all its clips at once."""
        return loaded.read() if isinstance(loaded, ArrayFile) else loaded

    def shape_of(self, value: NDArray[Any]) -> tuple[int, ...]:
        return value.shape

    def narrowed(self, shape: tuple[int | None, ...]) -> Self:
        return replace(self, shape=shape)

    def widened(self) -> Self:
        return replace(self, shape=(None, *self.shape[1:])) if self.shape else self

    def write(self, value: NDArray[Any], example: SequenceExample) -> None:
        example.context[self.key] = numbers.pack_array(value, self.dtype)
        example.context[self.dimensions_key] = ints(*value.shape)

    def read(self, example: SequenceExample) -> NDArray[Any]:
        shape = tuple(example.context[self.dimensions_key].values)
        return numbers.unpack_array(example.one(self.key), self.dtype, shape)

    def check(self, value: NDArray[Any], frames: int) -> str | None:
        if numbers.fits_shape(value.shape, self.shape):
            return None
        return f"has {self.name} of shape {value.shape}, and dataset.json says {self.shape}"

    @property
    def meaning(self) -> str:
        sides = ", ".join("varying" if side is None else str(side) for side in self.shape)
        return f"{self.dtype} {f'[{sides}]' if sides else 'number'} for each clip"

    @property
    def length_key(self) -> str | None:
        key = f"{self.name}_length"
        return key if None in self.shape and key not in READER_KEYS else None

    def graph_features(self) -> dict[str, Any]:
        return {
            self.key: tf.io.FixedLenFeature([], tf.string),
            self.dimensions_key: tf.io.FixedLenFeature([len(self.shape)], tf.int64),
        }

    def graph_load(self, parsed: Tensors) -> Any:
        return parsed[self.key], parsed[self.dimensions_key]

    def graph_value(self, loaded: Any, take: Take, names: Names) -> Any:
        data, shape = loaded
        array = tf.reshape(numbers.graph_unpack(self.name, data, self.dtype), shape)
        return tf.ensure_shape(array, self.shape)
