"""What the keys of any TFRecord file hold, found by reading it. Needs no TensorFlow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, Literal

from clipshard.records.example import Feature, SequenceExample
from clipshard.records.framing import DamagedRecordError
from clipshard.records.keys import BLOCKS
from . import files as foreign
from .contents import Content
from .files import Compression
from .keys import Guess, KeySurvey

# A "bare" record is neither message. It is treated as an `Example` with the one key `BARE_KEY`.
RecordLayout = Literal["Example", "SequenceExample", "bare"]
BARE_KEY = "record"


@dataclass
class RecordFile:
    """`records` counts those before any damage; `largest` is the size of a payload."""

    path: str
    compression: Compression = ""
    records: int = 0
    largest: int = 0


@dataclass
class Survey:
    """What files have in common. Its memory grows with their keys, not with their records.

    Only the first `sample` records of each file are looked into; the rest are checked and counted.
    `choices` gives, by key, the contents to try in place of the usual ones.
    """

    sample: int | None = None
    choices: Mapping[str, Sequence[Content]] = field(default_factory=dict)
    files: list[RecordFile] = field(default_factory=list)
    layouts: Counter[RecordLayout] = field(default_factory=Counter)
    _keys: dict[tuple[bool, str], KeySurvey] = field(default_factory=dict)

    def add_file(self, stream: BinaryIO, path: str) -> None:
        """Raises `DamagedRecordError`, and keeps what it had learnt before the damage."""
        file = RecordFile(path, foreign.detect_compression(stream, path))
        self.files.append(file)
        for offset, payload in foreign.read_payloads(stream, path, file.compression):
            if self.sample is None or file.records < self.sample:
                layout, example = _parse(payload)
                if self.layouts and (layout == "bare") != (self.layout == "bare"):
                    problem = "only one of it and the records before it is an Example"
                    raise DamagedRecordError(path, file.records, offset, problem)
                self.layouts[layout] += 1
                self._add_example(example, f"record {file.records} of {path}")
            file.records += 1
            file.largest = max(file.largest, len(payload))

    @property
    def layout(self) -> RecordLayout:
        """One `SequenceExample` sets the layout, since an `Example` parses as one too."""
        if "bare" in self.layouts:
            return "bare"
        return "SequenceExample" if "SequenceExample" in self.layouts else "Example"

    @property
    def keys(self) -> list[KeySurvey]:
        """The context's keys by name, and then the feature lists."""
        return [self._keys[place] for place in sorted(self._keys)]

    def guess(self, key: KeySurvey) -> Guess | None:
        """A feature list that shares its key with the context gets `_list` after its name."""
        name = key.key
        keys = self._keys
        while key.is_list and ((False, name) in keys or keys.get((True, name), key) is not key):
            name += "_list"
        return key.guess(name, self.layouts.total())

    def guesses(self) -> list[Guess]:
        """One for each key that TensorFlow can parse."""
        return [guess for key in self.keys if (guess := self.guess(key))]

    def _add_example(self, example: SequenceExample, place: str) -> None:
        example.context.pop(BLOCKS, None)  # a block map is not data
        for name, feature in example.context.items():
            self._key(name, is_list=False).add([feature], example.context, place)
        for name, steps in example.lists.items():
            self._key(name, is_list=True).add(steps, example.context, place)

    def _key(self, name: str, *, is_list: bool) -> KeySurvey:
        if (is_list, name) not in self._keys:
            self._keys[is_list, name] = KeySurvey(name, is_list, self.choices.get(name))
        return self._keys[is_list, name]


def _parse(payload: bytes) -> tuple[RecordLayout, SequenceExample]:
    try:
        example = SequenceExample.from_bytes(payload)
    except ValueError:
        example = SequenceExample()
    # Protobuf passes over fields that it does not know, so other messages parse as empty ones.
    if example.context or example.lists or payload in (b"", b"\n\0", b"\x12\0", b"\n\0\x12\0"):
        return "SequenceExample" if example.lists else "Example", example
    return "bare", SequenceExample({BARE_KEY: Feature("bytes", [payload])})
