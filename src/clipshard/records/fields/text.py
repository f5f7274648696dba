"""A clip's text: a `str`, which is empty where the row has none."""

from dataclasses import dataclass
from typing import Any

from clipshard.lazy import tf
from clipshard.records import keys
from clipshard.records.example import SequenceExample, bytes_of, strings, text_of
from clipshard.records.names import Names
from .base import Field


@dataclass(frozen=True, kw_only=True)
class Text(Field):
    kind = "text"
    name: str = "text"

    def write(self, value: str, example: SequenceExample) -> None:
        example.context[keys.TEXT] = example.context[keys.CAPTION] = strings(value)

    def read(self, example: SequenceExample) -> str:
        return text_of(example.one(keys.TEXT))

    @property
    def meaning(self) -> str:
        return "a transcript or caption for each clip"

    def describe(self, value: str) -> str:
        return value

    def to_array(self, value: str, names: Names) -> bytes:
        return bytes_of(value)

    def graph_features(self) -> dict[str, Any]:
        return {keys.TEXT: tf.io.FixedLenFeature([], tf.string)}
