"""A shard's index: one line of JSON for each clip, in the shard's order."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class PartSize(NamedTuple):
    """One record: its size in the file, framing included, and its number of frames."""

    bytes: int
    frames: int


class Census(NamedTuple):
    """What a view must know of a record's objects before it reads any.

    Attributes:
        objects: The number of distinct ids.
        annotated: The start and the stop of each run of annotated frames, counted in the record.
    """

    objects: int
    annotated: Sequence[int]


@dataclass(frozen=True, kw_only=True, slots=True)
class IndexEntry:
    """Where a clip is. Its `parts` are consecutive records, starting at byte `offset`.

    `video` is the path as the manifest wrote it; with `group` it lets `--like` keep splits apart.
    A timeline may be in `other_groups` too. An `episode` stands in for a video that several share.
    `height` and `width` are 0, as is a part's `frames`, in a dataset without video.
    In a dataset with objects, `censuses` has one for each part.
    """

    id: str
    offset: int
    parts: tuple[PartSize, ...]
    labels: tuple[int, ...] = ()
    height: int = 0
    width: int = 0
    video: str | None = None
    group: str | None = None
    other_groups: tuple[str, ...] = ()
    episode: str | None = None
    censuses: tuple[Census, ...] = ()

    @property
    def bytes(self) -> int:
        return sum(part.bytes for part in self.parts)

    @property
    def frames(self) -> int:
        return sum(part.frames for part in self.parts)

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.group, *self.other_groups)))


# A line's keys, in order. It repeats the sums of its parts, for other programs.
_KEYS = ("id", "offset", "bytes", "frames", "parts", "labels", "height", "width", "video", "group")


def encode_index(entries: Iterable[IndexEntry]) -> bytes:
    lines = []
    for entry in entries:
        line = {key: getattr(entry, key) for key in _KEYS}
        line |= {"other_groups": entry.other_groups} if entry.other_groups else {}
        line |= {"episode": entry.episode} if entry.episode else {}
        parts = [part._asdict() for part in entry.parts]
        for part, census in zip(parts, entry.censuses, strict=False):
            part.update(census._asdict())
        lines.append(json.dumps(line | {"parts": parts}) + "\n")
    return "".join(lines).encode()


def decode_index(data: bytes) -> list[IndexEntry]:
    return [
        IndexEntry(
            parts=tuple(PartSize(part["bytes"], part["frames"]) for part in line["parts"]),
            censuses=_censuses(line["parts"]),
            labels=tuple(line["labels"]),
            other_groups=tuple(line.get("other_groups", ())),
            episode=line.get("episode"),
            **{key: line[key] for key in ("id", "offset", "height", "width", "video", "group")},
        )
        for line in map(json.loads, data.splitlines())
    ]


def _censuses(parts: list[dict[str, Any]]) -> tuple[Census, ...]:
    return tuple(
        [Census(part["objects"], part["annotated"]) for part in parts if "objects" in part]
    )
