"""`--encoding source`: whether a video can be stored as it is, and the MP4 of its frames."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import av
import google_crc32c
import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.media.demux.keeping import PacketKeeper
from clipshard.media.demux.packing import Packing
from clipshard.media.demux.track import Track
from clipshard.media.packets import GroupKey, KeptFrame, PacketGroup
from clipshard.media.sizes import scaled_size, stored_size
from clipshard.options import Options
from clipshard.pictures.convert import hdr
from clipshard.pictures.convert.display import Display
from clipshard.pictures.packets.boxes import TrackSamples, movie_box
from clipshard.pictures.packets.table import (
    HIDDEN,
    LEADING,
    PAIRED,
    SPLICE,
    START,
    DecoderSetup,
    write_table,
)
from clipshard.records.parts import REENCODED
from clipshard.records.spans import MICROSECONDS
from .frames import Frame


def fallback_remark(cause: str) -> str:
    return f"{{clips}} {REENCODED}, since the source {cause}"


def muxer_of(
    track: Track,
    keeper: PacketKeeper | None,
    head: Sequence[Frame],
    first: av.VideoFrame,
    display: Display,
    zero: int,
    options: Options,
) -> "PacketMuxer | str":
    """From a video's `head` and its `first` image; or else why it cannot be stored as it is."""
    codec = track.stream.codec_context
    if change := _needed_change(display, first, options):
        return change
    if not keeper or not (found := keeper.packing.configure(keeper.first, first)):
        return f"has a codec that does not fit MP4 ({codec.codec.canonical_name})"
    if not _has_display_times(track, head):
        return "has times that do not fit MP4"
    extradata, config = found
    setup = DecoderSetup(
        entry=keeper.packing.entry,
        tag=codec.codec_tag.encode("latin-1") if codec.name == "mpeg4" else bytes(4),
        height=first.height,
        width=first.width,
        shown_height=display.size[0],
        shown_width=display.size[1],
        color_primaries=first.color_primaries,
        color_trc=first.color_trc,
        colorspace=first.colorspace,
        color_range=first.color_range,
        reorder_depth=codec.reorder_depth,
        is_bottom_field_first=display.is_bottom_field_first,
        has_false_range=display.has_false_range,
        extradata=extradata,
    )
    return PacketMuxer(keeper.packing, setup, config, zero, track.period)


def _needed_change(display: Display, first: av.VideoFrame, options: Options) -> str | None:
    """What must be done to a video's frames, if they cannot be stored as they are."""
    if {stored_size(*display.size, options), scaled_size(*display.size, options)} != {display.size}:
        return "must be shrunk, or fitted to --size"
    if display.is_turned:
        return "must be turned upright"
    if first.interlaced_frame:
        return "must be deinterlaced"
    return "must be tone-mapped" if first.color_trc in (hdr.PQ, hdr.HLG) else None


def _has_display_times(track: Track, head: Sequence[Frame]) -> bool:
    """Whether each packet says when its own frame is shown, by the video's first frames."""
    is_stamped = track.has_display_times or not track.stream.codec_context.has_b_frames
    is_exact = track.is_timed and track.container.kind != "mpeg"
    return is_stamped and is_exact and all(each.time == each.slot.time for each in head)


@dataclass(frozen=True)
class PacketMuxer:
    """Writes one video's kept frames. `zero` and `period` are in the file's nanoseconds."""

    packing: Packing
    setup: DecoderSetup
    config: bytes
    zero: int
    period: int

    def mux(self, frames: Sequence[KeptFrame]) -> bytes:
        """An MP4 of the packets that the frames need, which a player shows from the first frame."""
        data: list[bytes] = []
        times: list[int] = []
        flags: list[int] = []
        firsts: dict[GroupKey, int] = {}
        for group, count, is_spliced in _stretches(frames):
            firsts[group.key] = at = len(data)
            data += group.data[:count]
            times += group.times[:count]
            flags += group.flags[:count]
            if is_spliced:
                data[at], flags[at] = self.packing.splice(data[at]), flags[at] | SPLICE
        places = _places(frames, firsts)
        marks, taken = np.array(flags, np.uint8), places[:, 1]
        marks[taken[np.array([each.is_paired for each in frames])]] |= PAIRED
        times_us = np.array([(time - self.zero + 500) // 1000 for time in times], np.int64)
        times_us += marks & HIDDEN > 0  # where edits join, it may share a shown frame's time
        times_us[taken] = [each.time_us for each in frames]
        times_us -= frames[0].time_us
        sizes, crc = list(map(len, data)), functools.reduce(google_crc32c.extend, data, 0)
        head = write_table(self.setup, places, sizes, marks, crc)
        head += (8 + sum(sizes)).to_bytes(4) + b"mdat"
        period_us = max(1, self.period // 1000)
        end_us = int(times_us[taken[-1]]) + period_us
        end_us = int(times_us.min(initial=end_us, where=times_us > times_us[taken[-1]]))
        samples = TrackSamples(len(head), sizes, times_us, _seek_points(marks), end_us)
        return b"".join([head, *data, movie_box(self.setup, self.config, samples, period_us)])


def _places(frames: Sequence[KeptFrame], firsts: Mapping[GroupKey, int]) -> NDArray[np.int64]:
    """Each frame's start and packet, given the first packet of each stored group."""
    rows = [(firsts.get(it.start.key, 0), firsts[it.group.key], it.index) for it in frames]
    starts, groups, indices = np.array(rows, np.int64).T
    if len(strays := np.flatnonzero(np.diff(groups) < 0)):  # which no reader could follow
        seconds = frames[strays[0]].time_us / MICROSECONDS
        raise FaultError("damaged", f"its frames are out of order near {seconds:.2f} s")
    # A frame that comes after its key frame is no leading one, whatever its time says.
    return np.column_stack([np.maximum.accumulate(starts), groups + indices])


def _seek_points(flags: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The starts that a player is told of. The second is left out if it has leading frames.

    A seek to those would land on it and lose them, where the edit list hides the first start.
    """
    starts = np.flatnonzero(flags & START)
    is_led = len(starts) > 1 and (np.split(flags, starts[1:3])[1] & LEADING).any()
    return np.delete(starts, 1) if is_led else starts


def _stretches(frames: Sequence[KeptFrame]) -> list[tuple[PacketGroup, int, bool]]:
    """Each group that is needed, how many of its packets, and whether a gap comes before it."""
    needed: dict[GroupKey, tuple[PacketGroup, int]] = {}
    for frame in frames:
        start, group, count = frame.start, frame.group, frame.index + 1 + frame.is_paired
        if start is not group and group.key not in needed:
            needed[start.key] = start, len(start.data)
        if group.key not in needed or needed[group.key][1] < count:
            needed[group.key] = group, count
    stretches: list[tuple[PacketGroup, int, bool]] = []
    for group, count in needed.values():
        is_spliced = bool(stretches)
        if stretches and (before := stretches[-1][0]).next_key == group.key:
            if group.is_open:  # so that a player can go through its start
                stretches[-1] = before, len(before.data), stretches[-1][2]
            is_spliced = stretches[-1][1] < len(before.data)
        stretches.append((group, count, is_spliced))
    return stretches
