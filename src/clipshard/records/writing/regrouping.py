"""Divides a stored clip into the parts that this build would give it.

They differ from the stored ones after a change of `part_size`, or of the per-frame fields.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from clipshard.media.decode.parts import PartCutter, TakenFrame, frame_weight
from clipshard.options import Options
from clipshard.pictures.geometry import Size
from clipshard.pictures.packets.table import has_table
from clipshard.planning.reuse.datasets import ClipCopy
from clipshard.records import keys
from clipshard.records.clips import places_of
from clipshard.records.codecs.base import read_shape
from clipshard.records.fields.audio import Audio
from clipshard.records.parts import Part
from clipshard.records.provenance import open_parts
from clipshard.records.ranged import RecordReader
from clipshard.records.record import Record
from clipshard.records.schema import FIRST_STREAM, Schema
from clipshard.records.spans import sample_at


class PartLength(NamedTuple):
    frames: int
    samples: int


def new_lengths(copy: ClipCopy, schema: Schema, options: Options) -> list[PartLength] | None:
    """The lengths of the clip's parts in a dataset of `schema`, or `None` if the stored ones stay.

    They stay where a step made them, since it may have changed the size of the frames. There are
    none if they follow from key frames and packets that only the video has.
    """
    old, entry = copy.dataset, copy.clip.entry
    weights = old.options.part_bytes, old.schema.bytes_a_frame
    # The first release, which kept no facts, weighed only the pixels.
    is_alike = copy.clip.provenance.facts and weights == (options.part_bytes, schema.bytes_a_frame)
    if is_alike or old.history.step is not None or not schema.streams:
        return None
    sizes, kept = _stored_streams(copy)
    frame_bytes = frame_weight(sizes, options, schema.bytes_a_frame, kept)
    most = entry.frames * frame_bytes + (entry.bytes if options.audio else 0)
    if len(entry.parts) == 1 and most + _most_packets(copy, kept) <= options.part_bytes:
        return None
    if kept:
        return []
    times: list[int] = []
    stored = []
    for place in places_of(copy.clip.path, entry):
        (record,) = RecordReader(cache_bytes=0).open([place])
        with record.checking():
            times += record.timestamps(range(place.frames))
            samples = record.count_floats(keys.AUDIO) if options.audio else 0
        stored.append(PartLength(place.frames, samples))
    cutter = PartCutter(options.part_bytes, frame_bytes)
    lengths = _deal(times, sum(each.samples for each in stored), options.audio or 0, cutter)
    return None if lengths == stored else lengths


def _stored_streams(copy: ClipCopy) -> tuple[dict[str, Size], list[str]]:
    """Each stream's size, and those that hold their video's own packets."""
    sizes, kept = {FIRST_STREAM: (copy.clip.entry.height, copy.clip.entry.width)}, []
    streams = copy.dataset.schema.streams
    if streams[1:] or streams[0].encoding == "source":  # the index has only the first one's size
        record = next(open_parts(RecordReader(cache_bytes=0), copy.clip))
        with record.checking():
            for stream in streams:
                height, width, _ = read_shape(record.example(()), stream.prefix)
                sizes[stream.name] = height, width
                read = partial(record.slices, stream.prefix + keys.MEDIA)
                if stream.encoding == "source" and has_table(read):
                    kept.append(stream.name)
    return sizes, kept


def _most_packets(copy: ClipCopy, kept: Sequence[str]) -> int:
    """The most that packets weigh in its parts, which count some that a sampled clip leaves out."""
    known = copy.clip.provenance
    if not kept:
        return 0
    if copy.dataset.options.takes_every_frame and kept == [FIRST_STREAM]:
        return copy.clip.entry.bytes
    return sum(file.size for file in (known.file, *(f for f, _ in known.streams.values())) if file)


def _deal(times: list[int], samples: int, sample_rate: int, cutter: PartCutter) -> list[PartLength]:
    frames = [TakenFrame(None, time, len(list(copies))) for time, copies in groupby(times)]
    starts = [sample_at(frame.time_us, sample_rate) for frame in frames]
    edges = [*(min(start - starts[0], samples) for start in starts), samples]
    lengths = [PartLength(0, 0)]
    for frame, (start, stop) in zip(frames, pairwise(edges), strict=True):
        for share in cutter.deal(frame, stop - start):
            if share.starts_part:
                lengths.append(PartLength(0, 0))
            held = lengths[-1]
            lengths[-1] = PartLength(held.frames + share.copies, held.samples + share.samples)
    return lengths


def regroup(
    records: Iterable[Record], lengths: Sequence[PartLength], schema: Schema
) -> Iterator[Record]:
    """A clip's records in parts of those lengths. The codecs must be `is_intra`."""
    waiting = iter(records)
    held = next(waiting)
    for length in lengths[:-1]:
        while len(held.part.timestamps_us) <= length.frames:
            held = _join(held, next(waiting), schema)
        first, held = _divide(held, length, schema)
        yield first
    for record in waiting:
        held = _join(held, record, schema)
    yield held


def _join(first: Record, second: Record, schema: Schema) -> Record:
    times = [*first.part.timestamps_us, *second.part.timestamps_us]
    streams = {
        name: replace(frames, data=[*frames.data, *second.streams[name].data], count=len(times))
        for name, frames in first.streams.items()
    }
    values = {f.name: f.join([first.values[f.name], second.values[f.name]]) for f in schema.fields}
    part = replace(first.part, end_us=second.part.end_us, timestamps_us=times)
    return replace(first, part=part, streams=streams, values=values)


def _divide(record: Record, length: PartLength, schema: Schema) -> tuple[Record, Record]:
    def cut(part: Part, frames: slice, samples: slice) -> Record:
        times = record.part.timestamps_us[frames]
        values: dict[str, Any] = dict(record.values)
        for field in schema.fields:
            if field.is_per_frame:
                values[field.name] = values[field.name][
                    samples if isinstance(field, Audio) else frames
                ]
        streams = {
            name: replace(each, data=each.data[frames], count=len(times))
            for name, each in record.streams.items()
        }
        part = replace(part, timestamps_us=times)
        return replace(record, part=part, streams=streams, values=values)

    whole, (frames, samples) = record.part, length
    edge_us = max(whole.timestamps_us[frames], whole.start_us)
    rest = replace(
        whole, number=whole.number + 1, first_frame=whole.first_frame + frames, start_us=edge_us
    )
    return (
        cut(replace(whole, end_us=edge_us), slice(frames), slice(samples)),
        cut(rest, slice(frames, None), slice(samples, None)),
    )
