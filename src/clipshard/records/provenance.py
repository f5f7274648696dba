"""Where a shard's clips came from: what a correction needs to know without their videos.

It lies in a file of its own for each shard, with a line of JSON for each clip of the index.
"""

import base64
import functools
import hashlib
import json
import re
import string
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipshard import storage
from clipshard.pictures.cropping import Crop
from clipshard.storage import File
from . import keys, layout
from .by_shard import map_shards
from .dataset import DatasetInfo, ShardInfo, load_index, read_checked
from .index import IndexEntry
from .parts import DecodedPart, SourceVideo
from .ranged import RecordPlace, RecordReader, StoredRecord
from .skimming import skim_clips
from .spans import MICROSECONDS, Span, to_microseconds

_DEFAULT_ID = re.compile(r"(?:@(f?)(\d+)-\1?(\d*))?(?:#\d+)?")


class SourceOutline(NamedTuple):
    """A `SourceVideo` without its times. `end_us` is 0 and `is_even` false if those were unknown.

    It `is_even` if its rate tells the time of every frame.
    """

    size: Sequence[int]
    pixels: Sequence[int]
    frame_rate: float
    end_us: int
    is_even: bool

    @classmethod
    def of(cls, video: SourceVideo) -> Self:
        return cls(video.size, video.pixels, video.frame_rate, video.end_us, _is_even(video))

    def filled(
        self, length: int, numbers: NDArray[np.int64], times_us: Sequence[int]
    ) -> SourceVideo:
        """The video, from the times of its frames with those `numbers`. The rest are spread out."""
        even = _even_times(length + 1, self.frame_rate)
        known = {0: 0, **dict(zip(numbers.tolist(), times_us, strict=True))}
        known |= {length: self.end_us} if self.end_us else {}
        places = list(known)
        lags = np.interp(np.arange(length + 1), places, list(known.values()) - even[places])
        times = even + lags.round().astype(np.int64)
        size, pixels = ((height, width) for height, width in (self.size, self.pixels))
        return SourceVideo(size, pixels, self.frame_rate, times[:-1].tobytes(), int(times[-1]))


class SourceFacts(NamedTuple):
    """What the decoder knew of a part or a clip, and its records lack. See `DecodedPart`.

    `frames` has the packed `source_frames` of each part, if those of all are known. `video` is a
    `SourceOutline`, which only a clip's last part has.
    """

    slack_us: int
    is_clamped: bool
    remarks: Sequence[str]
    geometry: Sequence[float]
    length: int | None
    frames: Sequence[str] | None
    video: Sequence[Any] | None = None

    @classmethod
    def of(cls, part: DecodedPart) -> Self:
        frames = None if part.source_frames is None else [_pack(part.source_frames)]
        remarks, geometry = sorted(part.remarks), list(map(float, part.geometry))
        video = SourceOutline.of(part.video) if part.video and part.is_last else None
        length = part.source_length
        return cls(part.slack_us, part.is_clamped, remarks, geometry, length, frames, video)

    @classmethod
    def joined(cls, parts: Sequence["SourceFacts"]) -> "SourceFacts":
        """A clip's, from those of its parts."""
        frames = [packed for part in parts for packed in part.frames or ()]
        remarks = sorted({remark for part in parts for remark in part.remarks})
        known = frames if len(frames) == len(parts) else None
        return parts[-1]._replace(remarks=remarks, frames=known)

    def source_frames(self) -> NDArray[np.int64] | None:
        return None if self.frames is None else np.concatenate(list(map(_unpack, self.frames)))


@dataclass(frozen=True, slots=True)
class Provenance:
    """A clip's `span` as its row asked for it, and its video as the build found it.

    `streams` has the video and the offset of each further stream. `crops` are what `pack_crops`
    gives for each part, if a step cropped any.

    A dataset that keeps no provenance gives no `file` or `facts`, and gives `times_us`: the start
    and end that the clip's records cover. Its `span` is then the one in the clip's default id, or
    else those times, and only in the second case is it a guess.
    """

    span: Span
    file: File | None = None
    facts: SourceFacts | None = None
    times_us: tuple[int, int] | None = None
    is_span_guessed: bool = False
    streams: Mapping[str, tuple[File, Fraction]] = field(default_factory=dict)
    crops: Sequence[Sequence[Any]] = ()


@dataclass(frozen=True, slots=True)
class SourcedClip:
    """A clip of the shard at `path`."""

    path: str
    split: str
    entry: IndexEntry
    provenance: Provenance


def tag_of(info: DatasetInfo) -> str:
    """A short name for a dataset's content, wherever it lies, which its export carries.

    It has no digit, since a spreadsheet counts those up in a cell that is dragged down.
    """
    checksums = " ".join(shard.checksum for shard in info.shards)
    digest = hashlib.blake2b(checksums.encode(), digest_size=10).digest()
    return "ds-" + "".join(string.ascii_lowercase[byte % 26] for byte in digest)


def encode_provenance(clips: Iterable[tuple[str, Provenance]]) -> bytes:
    """Takes each clip's id with its provenance."""

    def spell(file: File) -> list[Any]:
        return replace(file, path=storage.redact(file.path)).to_json()

    def line(name: str, each: Provenance) -> dict[str, Any]:
        span, file = each.span, each.file
        end = None if span.end is None else str(span.end)
        streams = {key: [spell(it), str(offset)] for key, (it, offset) in each.streams.items()}
        return {
            "id": name,
            "span": [str(span.start), end, span.unit],
            "file": file and spell(file),
            **({"streams": streams} if streams else {}),
            "facts": each.facts and each.facts._asdict(),
            **({"crops": each.crops} if each.crops else {}),
        }

    return "".join(json.dumps(line(*clip)) + "\n" for clip in clips).encode()


def read_provenance(folder: str, info: DatasetInfo, shard: ShardInfo) -> list[Provenance] | None:
    """In the index's order, if the dataset keeps it. Raises `DatasetError`."""
    if (checksum := info.history.source_checksums.get(shard.name)) is None:
        return None

    def parse(line: dict[str, Any]) -> Provenance:
        start, end, unit = line["span"]
        span = Span(Fraction(start), None if end is None else Fraction(end), unit)
        file, facts = line["file"], line["facts"]
        streams = {
            name: (File.from_json(each), Fraction(offset))
            for name, (each, offset) in line.get("streams", {}).items()
        }
        file, facts = file and File.from_json(file), facts and SourceFacts(**facts)
        return Provenance(span, file, facts, streams=streams, crops=line.get("crops", ()))

    data = read_checked(layout.sources_path(folder, shard.name), checksum)
    return [parse(json.loads(line)) for line in data.splitlines()]


def pack_crops(crops: Iterable[Crop]) -> list[Any]:
    """As plain values."""
    return [[*c.size, *c.new_size, *map(_pack, c.corners.T), c.is_fixed] for c in crops]


def unpack_crops(packed: Iterable[Any]) -> list[Crop]:
    return [
        Crop((height, width), (rows, columns), np.stack([_unpack(tops), _unpack(lefts)], 1), fixed)
        for height, width, rows, columns, tops, lefts, fixed in packed
    ]


def read_scans_file(folder: str, info: DatasetInfo) -> bytes:
    """The lengths and cuts that a cut dataset keeps; none for others. Raises `DatasetError`."""
    checksum = info.history.source_checksums.get(layout.SCANS_FILE)
    return read_checked(layout.scans_path(folder), checksum) if checksum else b""


def load_clips(folder: str, info: DatasetInfo) -> Iterator[SourcedClip]:
    """All of a dataset's clips, shard by shard. Raises `DatasetError`."""

    def load(place: tuple[str, ShardInfo]) -> list[SourcedClip]:
        split, shard = place
        path, entries = storage.join(folder, shard.name), load_index(folder, shard)
        found = read_provenance(folder, info, shard) or _infer(path, entries, info)
        return [SourcedClip(path, split, *clip) for clip in zip(entries, found, strict=True)]

    shards = [(name, shard) for name, split in info.splits.items() for shard in split.shards]
    for clips in map_shards(load, shards, lambda place: place[1].clips):
        yield from clips


def open_parts(reader: RecordReader, clip: SourcedClip) -> Iterator[StoredRecord]:
    """The clip's records, one at a time, since each may hold all its bytes."""
    offset = clip.entry.offset
    for number, part in enumerate(clip.entry.parts):
        yield from reader.open([RecordPlace(clip.path, offset, *part, clip.entry.id, number)])
        offset += part.bytes


def _infer(path: str, entries: list[IndexEntry], info: DatasetInfo) -> list[Provenance]:
    if not info.schema.streams or not entries:
        return [Provenance(Span())] * len(entries)
    found = []
    skimmed = skim_clips(path, entries, (keys.START, keys.END))
    for entry, parts in zip(entries, skimmed, strict=True):
        times = parts[0].one(keys.START), parts[-1].one(keys.END)
        named = Span() if info.options.get("timeline") else _span_in_id(entry, times[0])
        timed = Span(Fraction(times[0], MICROSECONDS), Fraction(times[1], MICROSECONDS))
        found.append(Provenance(named or timed, times_us=times, is_span_guessed=named is None))
    return found


def _span_in_id(entry: IndexEntry, start_us: int) -> Span | None:
    """The span of which the clip has the default id, unless the clip starts elsewhere."""
    video = entry.video or ""
    match = entry.id.startswith(video) and _DEFAULT_ID.fullmatch(entry.id, len(video))
    if not match:
        return None
    scale = 1 if match[1] else MICROSECONDS
    start, end = (Fraction(int(time), scale) if time else None for time in match.group(2, 3))
    span = Span(start or Fraction(0), end)
    if match[1]:
        return replace(span, unit="frames")
    return span if to_microseconds(span.start) == start_us else None


@functools.lru_cache(maxsize=4)  # the clips of a video come one after another
def _is_even(video: SourceVideo) -> bool:
    times = video.times_us
    return bool(len(times) and abs(times - _even_times(len(times), video.frame_rate)).max() <= 1)


def _even_times(count: int, frame_rate: float) -> NDArray[np.int64]:
    return np.round(np.arange(count) * (MICROSECONDS / frame_rate)).astype(np.int64)


def _pack(numbers: NDArray[np.int64]) -> str:
    """The steps between frame numbers repeat, so an hour of them takes a few hundred bytes."""
    steps = np.diff(numbers, prepend=0).astype("<i8")
    return base64.b64encode(zlib.compress(steps.tobytes())).decode()


def _unpack(packed: str) -> NDArray[np.int64]:
    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<i8").cumsum(dtype=np.int64)
