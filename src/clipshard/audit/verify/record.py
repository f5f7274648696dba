"""What can be wrong inside one record that parses."""

from collections.abc import Iterable, Iterator

from clipshard.records import blocks, keys
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.dataset import DatasetInfo
from clipshard.records.example import SequenceExample
from clipshard.records.index import IndexEntry
from clipshard.records.numbers import fits_shape
from clipshard.records.record import Record
from clipshard.records.schema import FIRST_STREAM, Stream
from .objects import check_objects


def check_record(
    record: Record, entry: IndexEntry, first_frame: int, info: DatasetInfo
) -> Iterator[str]:
    """How the record differs from its index entry and from the dataset's schema."""
    count = len(record.part.timestamps_us)
    yield from _differences(
        "the index",
        labels=(record.labels, entry.labels),
        frames=(count, entry.parts[record.part.number].frames),
        first_frame=(record.part.first_frame, first_frame),
    )
    if census := record.census(info.schema):
        objects, annotated = next(iter(entry.censuses[record.part.number :]), (None, None))
        yield from _differences(
            "the index", objects=(census.objects, objects), annotated=(census.annotated, annotated)
        )
    classes = info.names.classes
    if not all(0 <= label < len(classes) for label in record.labels):
        yield f"has the labels {record.labels}, and dataset.json has {len(classes)} classes"
    else:
        names = tuple(classes[label] for label in record.labels)
        yield from _differences("dataset.json", label_names=(record.label_names, names))
    for stream in info.schema.streams[:1]:
        size = record.streams[stream.name].shape[:2]
        yield from _differences("the index", size=(size, (entry.height, entry.width)))
    for stream in info.schema.streams:
        yield from in_stream(stream.name, _check_frames(record.streams[stream.name], stream))
    yield from filter(None, (f.check(record.values[f.name], count) for f in info.schema.fields))
    yield from check_objects(record, info.schema, info.names)


def _check_frames(frames: EncodedFrames, stream: Stream) -> Iterator[str]:
    if not fits_shape(frames.shape, stream.shape):
        yield f"has frames of shape {frames.shape}, and dataset.json says {stream.shape}"


def in_stream(name: str, problems: Iterable[str]) -> Iterator[str]:
    return (each if name == FIRST_STREAM else f"{each} (stream {name!r})" for each in problems)


def check_map(example: SequenceExample, payload: bytes) -> Iterator[str]:
    if keys.BLOCKS in example.context and not blocks.has_true_map(payload):
        yield f"has values that are not where {keys.BLOCKS} says"


def check_decoding(record: Record) -> Iterator[str]:
    for name, frames in record.streams.items():
        yield from in_stream(name, _decode(frames) if frames.codec.has_pixels else ())


def _decode(frames: EncodedFrames) -> Iterator[str]:
    try:
        for _ in frames.decode_each(range(frames.count)):
            pass
    except ValueError as error:
        yield f"does not decode: {error}"


def _differences(source: str, **pairs: tuple[object, object]) -> Iterator[str]:
    for name, (found, expected) in pairs.items():
        if found != expected:
            yield f"has {name.replace('_', ' ')} {found}, and {source} says {expected}"
