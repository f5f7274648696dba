"""A clip's text as a tuple of token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.graphs import Take
from clipshard.lazy import tf
from clipshard.records import keys
from clipshard.records.example import SequenceExample, ints
from clipshard.records.names import Names
from clipshard.records.parts import DecodedPart
from clipshard.text import plural
from .base import Field, first_values


@dataclass(frozen=True, kw_only=True)
class Tokens(Field):
    kind = "tokens"
    length_key = "token_length"
    name: str = "tokens"

    def remarks(self, loaded: Sequence[int], last: DecodedPart) -> list[str]:
        # CTC needs a frame for each token, and a blank between two that are the same.
        needed = len(loaded) + sum(a == b for a, b in pairwise(loaded))
        if 0 < last.first_frame + len(last.timestamps_us) < needed:
            return ["{clips} had fewer frames than CTC needs for the tokens; try a higher --fps"]
        return []

    def write(self, value: Sequence[int], example: SequenceExample) -> None:
        example.context[keys.TOKENS] = ints(*value)

    def read(self, example: SequenceExample) -> tuple[int, ...]:
        return tuple(example.context[keys.TOKENS].values)

    @property
    def meaning(self) -> str:
        return "each clip's text, as indices into the vocabulary"

    def describe(self, value: Sequence[int]) -> str:
        return plural(len(value), "token") + first_values(np.array(value))

    def to_array(self, value: Sequence[int], names: Names) -> NDArray[np.int32]:
        return np.array(value, np.int32)

    def graph_features(self) -> dict[str, Any]:
        return {keys.TOKENS: tf.io.RaggedFeature(tf.int64)}

    def graph_value(self, loaded: Any, take: Take, names: Names) -> Any:
        return tf.cast(loaded, tf.int32)
