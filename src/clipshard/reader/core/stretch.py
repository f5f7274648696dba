"""Some frames of a clip, across its records. Only those frames' bytes are read."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from clipshard.numeric import Values
from clipshard.pictures.geometry import Box
from clipshard.pictures.ycbcr import Pixels
from clipshard.records.codecs.base import EncodedFrames
from clipshard.records.fields.base import Field
from clipshard.records.fields.samples import Reading
from clipshard.records.ranged import RecordReader, StoredRecord
from clipshard.records.schema import Stream
from clipshard.records.stored import Checking, RecordPlace
from .table import ClipTable

_OPEN_BYTES = 16_000_000


@dataclass(frozen=True)
class Footage:
    """Encoded frames of one stream. `where` has each one's piece and its index there."""

    pieces: list[tuple[RecordPlace, EncodedFrames]]
    where: dict[int, tuple[int, int]]

    @property
    def size(self) -> tuple[int, int]:
        height, width, _ = self.pieces[0][1].shape
        return height, width

    def images(self, frames: Sequence[int]) -> list[bytes]:
        """Those frames as they are stored, where the codec has an image a frame."""
        return [self.pieces[piece][1].data[at] for piece, at in map(self.where.__getitem__, frames)]

    def decode(self, frames: Sequence[int], box: Box | None = None) -> Pixels:
        decoded = []
        for piece, indices in groupby(map(self.where.__getitem__, frames), itemgetter(0)):
            place, encoded = self.pieces[piece]
            with Checking(place):
                decoded.append(encoded.decode([at for _, at in indices], box))
        return decoded[0] if len(decoded) == 1 else np.concatenate(decoded)


class Stretch(NamedTuple):
    """The clip's `frames`, which ascend, and the open records that hold them, by first frame."""

    frames: Sequence[int]
    records: dict[int, StoredRecord]

    def value(self, field: Field) -> Any:
        """The field as `Field.read` gives it, for these frames alone."""
        if not field.is_per_frame:
            record = next(iter(self.records.values()))
            with record.checking():
                return field.fetch(record, ())
        values = []
        for record, _, numbers in self._shares():
            with record.checking():
                values.append(field.fetch(record, numbers))
        return values[0] if len(values) == 1 else field.join(values)

    def arrays(self, field: Field, reading: Reading) -> Values:
        """A per-frame field as `Field.fetch_arrays` gives it."""
        parts = []
        for record, _, numbers in self._shares():
            with record.checking():
                parts.append(field.fetch_arrays(record, numbers, reading))
        if len(parts) == 1:
            return parts[0]
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def timestamps(self) -> list[int]:
        times = []
        for record, _, numbers in self._shares():
            with record.checking():
                times += record.timestamps(numbers)
        return times

    def footage(self, stream: Stream) -> Footage:
        footage = Footage([], {})
        for piece, (record, first, numbers) in enumerate(self._shares()):
            with record.checking():
                encoded, indices = stream.codec.fetch(record, numbers, stream.prefix)
            footage.pieces.append((record.place, encoded))
            footage.where.update(
                (first + n, (piece, at)) for n, at in zip(numbers, indices, strict=True)
            )
        return footage

    def _shares(self) -> Iterator[tuple[StoredRecord, int, list[int]]]:
        """Each record that has some of the frames, its first frame, and their numbers in it."""
        frames = self.frames
        for first, record in self.records.items():
            own = frames[
                bisect_left(frames, first) : bisect_left(frames, first + record.place.frames)
            ]
            if own:
                yield record, first, [frame - first for frame in own]


def open_stretches(
    reader: RecordReader, table: ClipTable, wanted: Sequence[tuple[int, Sequence[int]]]
) -> Iterator[Stretch]:
    """For each clip and its frames. With no frames, the clip's first record is opened.

    Few are opened at a time, since an open record that has no block map holds all its bytes.
    """
    at_once = max(1, _OPEN_BYTES // table.largest_part)
    for first in range(0, len(wanted), at_once):
        some = [
            (clip, it, _parts_with(table, clip, it)) for clip, it in wanted[first : first + at_once]
        ]
        records = iter(reader.open([table.place(clip, n) for clip, _, own in some for n in own]))
        for _, frames, own in some:
            yield Stretch(frames, dict(zip(own.values(), islice(records, len(own)), strict=True)))


def _parts_with(table: ClipTable, clip: int, frames: Sequence[int]) -> dict[int, int]:
    """The parts that hold any of the frames, each with its own first frame."""
    if not frames or table.parts[clip] == 1:
        return {0: 0}
    firsts = table.part_first_frames[table.first_part[clip] :][: table.parts[clip]]
    parts = dict.fromkeys(firsts.searchsorted(frames, "right").tolist())
    return {part - 1: int(firsts[part - 1]) for part in parts}
