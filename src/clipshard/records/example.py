"""`tf.train.SequenceExample` without TensorFlow.

A `tf.train.Example` is, on the wire, a `SequenceExample` with a context and no feature lists.

The protobuf library parses it. It would copy a record's megabytes of frames several times to
serialize them, so the wire format is written here, as chunks that share memory with the values.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from . import blocks, keys
from .wire import FIRST_FIELD, ChunkView

Chunks = list[bytes]

_UINT64 = 2**64 - 1
_SMALL_BYTES = 1024  # cheaper to copy than to keep apart
Kind = Literal["bytes", "float", "int64"]
_KINDS = {f"{kind}_list": kind for kind in get_args(Kind)}


class Feature(NamedTuple):
    """One list of values. `kind` is `None` only for a feature that another writer left unset."""

    kind: Kind | None
    values: Sequence[Any]


class _SerializedList(NamedTuple):
    key: str
    entry: Chunks
    step_sizes: list[int]


@dataclass
class SequenceExample:
    context: dict[str, Feature] = field(default_factory=dict)
    lists: dict[str, list[Feature]] = field(default_factory=dict)
    _last_keys: list[str] = field(default_factory=list, compare=False)
    _last_bytes: int = field(default=0, compare=False)

    def one(self, key: str) -> Any:
        """The first value of a key of the context."""
        return self.context[key].values[0]

    def steps(self, key: str) -> list[Any]:
        """The first value of each step of a feature list."""
        return [step.values[0] for step in self.lists[key]]

    def add_at_end(self, key: str, values: Sequence[bytes]) -> list[int]:
        """Adds a list that is serialized after all others, but before those added so earlier.

        Returns how many bytes before the example's end each of the values will start.
        """
        self.lists[key] = [Feature("bytes", [value]) for value in values]
        self._last_keys.insert(0, key)
        starts, steps, sized = [], 0, _delimited_size
        for size in map(len, reversed(values)):
            starts.append(self._last_bytes + steps + size)
            steps += len(_bytes_step_header(size)) + size
        self._last_bytes += sized(sized(len(key.encode())) + sized(steps))
        return starts[::-1]

    def to_chunks(self) -> Chunks:
        """Serializes with the keys in order, so that equal examples give equal bytes."""
        return _example(self._context_entries(), self._serialized_lists())

    def to_mapped_chunks(self) -> Chunks:
        """`to_chunks`, but a large example gets a block map.

        The map comes first, the context's small entries next, and the timestamps before the other
        lists, so that one short read has what every sample needs.
        """
        context, lists = self._context_entries(), self._serialized_lists()
        chunks = _example(context, lists)
        if _size(chunks) <= blocks.LARGEST_UNMAPPED:
            return chunks
        context.sort(key=lambda entry: _size(entry) > blocks.LARGEST_SMALL_ENTRY)
        lists.sort(key=lambda each: each.key != keys.TIMESTAMPS)
        chunks, step_sizes = _example(context, lists), {it.key: it.step_sizes for it in lists}
        sections = blocks.scan(ChunkView(chunks), 0, _size(chunks), step_sizes=step_sizes)
        first = _entry(keys.BLOCKS, _feature(Feature("bytes", [blocks.encode_map(sections)])))
        return _example([first, *context], lists)

    def _context_entries(self) -> list[Chunks]:
        return [_entry(key, _feature(self.context[key])) for key in sorted(self.context)]

    def _serialized_lists(self) -> list[_SerializedList]:
        order = sorted(self.lists.keys() - self._last_keys) + self._last_keys
        return [_serialize_list(key, self.lists[key]) for key in order]

    def to_bytes(self) -> bytes:
        return b"".join(self.to_chunks())

    @classmethod
    def from_bytes(cls, data: bytes) -> "SequenceExample":
        """Raises `ValueError` if `data` is not such a message."""
        proto = parse_message("SequenceExample", data)
        return cls(
            {entry.key: read_feature(entry.value) for entry in proto.context.feature},
            {
                entry.key: [read_feature(step) for step in entry.value.feature]
                for entry in proto.feature_lists.feature_list
            },
        )


def ints(*values: int) -> Feature:
    return Feature("int64", values)


def floats(*values: float) -> Feature:
    return Feature("float", values)


def strings(*values: str) -> Feature:
    return Feature("bytes", list(map(bytes_of, values)))


def bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a file name that is not UTF-8 keeps its bytes


def text_of(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def _example(context: list[Chunks], lists: list[_SerializedList]) -> Chunks:
    return _map(1, context) + _map(2, [each.entry for each in lists])


def _serialize_list(key: str, features: list[Feature]) -> _SerializedList:
    steps = list(map(_step, features))
    chunks = list(chain.from_iterable(steps))
    return _SerializedList(key, _entry(key, chunks), list(map(_size, steps)))


def _step(feature: Feature) -> Chunks:
    """Nearly all steps are one image or one time, and those have short cuts."""
    kind, values = feature
    if kind == "bytes" and len(values) == 1:
        return [_bytes_step_header(len(values[0])), values[0]]
    if kind == "int64" and len(values) == 1:
        return [_int_step(int(values[0]))]
    return delimited(1, _feature(feature))


@lru_cache(4096)
def _bytes_step_header(size: int) -> bytes:
    """What comes before a step's only value: the headers of the step, its list and the value."""
    header = b""
    for _ in range(3):
        header = _varint(FIRST_FIELD) + _varint(len(header) + size) + header
    return header


@lru_cache(4096)  # videos of one rate have the same times
def _int_step(value: int) -> bytes:
    return b"".join(delimited(1, _feature(ints(value))))


def _feature(feature: Feature) -> Chunks:
    if feature.kind == "bytes":
        return delimited(1, _repeated(1, [[value] for value in feature.values]))
    if feature.kind == "float":
        return delimited(2, _packed_floats(1, feature.values))
    return delimited(3, _packed_ints(1, feature.values))


def _entry(key: str, value: Chunks) -> Chunks:
    return delimited(1, delimited(1, [key.encode()]) + delimited(2, value))


def _map(number: int, entries: Iterable[Chunks]) -> Chunks:
    chunks = list(chain.from_iterable(entries))
    return delimited(number, chunks) if chunks else []


def _size(chunks: Chunks) -> int:
    return sum(map(len, chunks))


def delimited(number: int, chunks: Chunks) -> Chunks:
    """The field `number`, holding a message, a string or a packed list."""
    size = sum(map(len, chunks))
    header = _varint(number << 3 | 2) + _varint(size)
    return [b"".join([header, *chunks])] if size < _SMALL_BYTES else [header, *chunks]


def _delimited_size(size: int) -> int:
    """The bytes of a field, numbered below 16, that holds `size` bytes."""
    return 1 + len(_varint(size)) + size


def _repeated(number: int, items: Iterable[Chunks]) -> Chunks:
    return [chunk for item in items for chunk in delimited(number, item)]


def _packed_ints(number: int, values: Sequence[int]) -> Chunks:
    data = b"".join([_varint(int(value) & _UINT64) for value in values])
    return delimited(number, [data]) if data else []


def _packed_floats(number: int, values: Sequence[float]) -> Chunks:
    return delimited(number, [np.asarray(values, "<f4").tobytes()]) if len(values) else []


@lru_cache(4096)  # the same sizes and times come again and again
def _varint(value: int) -> bytes:
    groups = bytearray()
    while value > 0x7F:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    groups.append(value)
    return bytes(groups)


def parse_message(name: str, data: bytes) -> Any:
    """One of `_MESSAGES`, whose values become Python's only on use. Raises `ValueError`."""
    try:
        return _message_class(name).FromString(data)
    except message.DecodeError as error:
        raise ValueError("it is not an Example or a SequenceExample") from error


def read_feature(proto: Any) -> Feature:
    if (name := proto.WhichOneof("kind")) is None:
        return Feature(None, [])
    # Twice as quick as `Feature(...)`, and this runs for every value that a reader takes.
    return tuple.__new__(Feature, (_KINDS[name], getattr(proto, name).value))


# TensorFlow's messages as (field, type, repeated), numbered from 1. Its maps are declared as
# repeated entries, which is what they are on the wire, and keeps their order. The `Keyed` messages
# have real maps, for finding one key quickly. A `MergedList` is a `FeatureList` whose steps the
# parser merges into one, which is far quicker than visiting each.
_MESSAGES = {
    "BytesList": [("value", "bytes", True)],
    "FloatList": [("value", "float", True)],
    "Int64List": [("value", "int64", True)],
    "Feature": [
        ("bytes_list", "BytesList", False),
        ("float_list", "FloatList", False),
        ("int64_list", "Int64List", False),
    ],
    "FeatureEntry": [("key", "string", False), ("value", "Feature", False)],
    "Features": [("feature", "FeatureEntry", True)],
    "FeatureList": [("feature", "Feature", True)],
    "FeatureListEntry": [("key", "string", False), ("value", "FeatureList", False)],
    "FeatureLists": [("feature_list", "FeatureListEntry", True)],
    "SequenceExample": [("context", "Features", False), ("feature_lists", "FeatureLists", False)],
    "MergedList": [("feature", "Feature", False)],
    "KeyedFeatures": [("feature", "KeyedFeatures.FeatureEntry", True)],
    "KeyedLists": [("feature_list", "KeyedLists.FeatureListEntry", True)],
    "KeyedExample": [("context", "KeyedFeatures", False), ("feature_lists", "KeyedLists", False)],
}


@cache
def _message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))


@cache
def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, members in _MESSAGES.items():
        declared = file.message_type.add(name=name)
        for number, (member, type_name, repeated) in enumerate(members, 1):
            added = declared.field.add(name=member, number=number)
            added.label = added.LABEL_REPEATED if repeated else added.LABEL_OPTIONAL
            outer, _, inner = type_name.rpartition(".")
            if outer:
                entry = declared.nested_type.add()
                entry.CopyFrom(next(each for each in file.message_type if each.name == inner))
                entry.options.map_entry = True
            if inner in _MESSAGES:
                added.type, added.type_name = added.TYPE_MESSAGE, f".{type_name}"
            else:
                added.type = getattr(added, f"TYPE_{type_name.upper()}")
        if name == "Feature":
            declared.oneof_decl.add(name="kind")
            for added in declared.field:
                added.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()  # our own, so TensorFlow's names never clash with it
    pool.AddSerializedFile(file.SerializeToString())
    return pool
