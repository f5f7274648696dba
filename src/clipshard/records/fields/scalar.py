"""One `int`, `float` or `str` a clip, from a `--feature` column."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from clipshard.lazy import tf
from clipshard.records import keys
from clipshard.records.example import Feature, Kind, SequenceExample, bytes_of, text_of
from clipshard.records.names import Names
from clipshard.records.numbers import as_number, fit_number, required, survives_float32
from clipshard.text import as_typed, quote
from .base import Field, ManifestColumn
from .tensor import Tensor

_WITH_COMMAS = re.compile(r"[-+]?\d[\d.\s]*,[\d.,]+")
_PLACEHOLDERS = frozenset({"na", "n/a", "null", "none", "-", "?"})
_STORAGE: dict[str, tuple[Kind, str]] = {
    "int64": ("int64", "ints"),
    "float32": ("float", "floats"),
    "string": ("bytes", "bytes"),
}


@dataclass(frozen=True, kw_only=True)
class Scalar(Field):
    kind = "scalar"
    is_general = True
    dtype: Literal["int64", "float32", "string"]

    @property
    def key(self) -> str:
        return keys.named(self.name, _STORAGE[self.dtype][1])

    @classmethod
    def from_column(cls, column: ManifestColumn, notes: list[str]) -> Field | None:
        if column.option != "feature":
            return None
        name, numbers, texts = column.name, [], []
        for value in column.values:
            number = as_number(value) if type(value) is not str else None
            if number is None:
                texts.append(str(value))
            else:
                numbers.append(number)
        words = [text for text in texts if text.lower() not in _PLACEHOLDERS and text[:1] != "#"]
        if words or not numbers:
            if len(numbers) > len(texts) or (words and all(map(_WITH_COMMAS.fullmatch, words))):
                odd = quote(words[0])
                notes.append(f"The feature {name} is kept as text: {odd} is no number like 1234.5")
            return cls(name=name, dtype="string")
        if all(isinstance(number, int) for number in numbers):
            return cls(name=name, dtype="int64")
        if all(map(survives_float32, set(numbers))):
            return cls(name=name, dtype="float32")
        return Tensor(name=name, dtype="float64", shape=())

    def load(self, given: Any) -> Any:
        if self.dtype == "string":
            return "" if given is None else as_typed(given)
        return fit_number(self.name, required(self.name, given), self.dtype)

    def write(self, value: Any, example: SequenceExample) -> None:
        stored = bytes_of(value) if self.dtype == "string" else value
        example.context[self.key] = Feature(_STORAGE[self.dtype][0], [stored])

    def read(self, example: SequenceExample) -> Any:
        return text_of(example.one(self.key)) if self.dtype == "string" else example.one(self.key)

    @property
    def meaning(self) -> str:
        kinds = {"int64": "a whole number", "float32": "a number", "string": "a string"}
        return f"{kinds[self.dtype]} for each clip"

    def describe(self, value: Any) -> str:
        return f"{value:g}" if isinstance(value, float) else str(value)

    def to_array(self, value: Any, names: Names) -> Any:
        return bytes_of(value) if self.dtype == "string" else np.dtype(self.dtype).type(value)

    def graph_features(self) -> dict[str, Any]:
        return {self.key: tf.io.FixedLenFeature([], tf.as_dtype(self.dtype))}
