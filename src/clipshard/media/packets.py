"""A video's own packets, held for `--encoding source` from one start of decoding to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

from clipshard.pictures.ycbcr import Picture
from .timing import FOREVER


class GroupKey(NamedTuple):
    """Of a group's first packet. Two may share a `time`, and edits may repeat a `position`."""

    time: int
    position: int | None
    is_shown: bool


class PacketRates(NamedTuple):
    """A track's means, or 0 where unknown. Its key frames are `group_seconds` apart."""

    bytes_a_second: float = 0
    group_seconds: float = 0


@dataclass(slots=True, eq=False)
class PacketGroup:
    """A start and the packets after it, as far as they have been read, in decoding order.

    A group that is read twice has the same `key`. It `is_open` if a decoder that plays through its
    start carries something over. `times` are the file's nanoseconds, `flags` those of the packet
    table, and `ends` the running total of the bytes. `spoiled_from` is the first damaged packet.
    """

    key: GroupKey
    is_open: bool
    next_key: GroupKey | None = None
    spoiled_from: int = FOREVER
    data: list[bytes] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    flags: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class KeptFrame:
    """The frame that comes out of a group's packet `index`.

    Decoding it begins with the group `start`, which for an open group's leading frame is the one
    before. Once a clip takes it, it has its `time_us`, and its `picture` if that is needed. It
    `is_paired` if the next packet may hold its second field.
    """

    group: PacketGroup
    index: int
    start: PacketGroup
    time_us: int = 0
    is_paired: bool = False
    picture: Picture = ()
