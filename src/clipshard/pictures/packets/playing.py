"""Decodes some frames of an MP4 that has a packet table, from only the packets that they need."""

from collections.abc import Iterator, Sequence
from typing import Any

import av

from clipshard.pictures.decoders import configure_decoder
from .table import (
    DISPOSABLE,
    HIDDEN,
    LEADING,
    LOOK_AHEAD,
    PAIRED,
    SPLICE,
    START,
    DecoderSetup,
    FramePlace,
    PacketRow,
    PacketTable,
)

_DECODERS = {
    b"avc1": "h264", b"hev1": "hevc", b"vp09": "vp9", b"av01": "libdav1d", b"mp4v": "mpeg4",
    b"m2v1": "mpeg2video",
}  # fmt: skip
_TAGS = ("height", "width", "color_primaries", "color_trc", "colorspace", "color_range")


def split_runs(places: Sequence[FramePlace]) -> list[list[FramePlace]]:
    """Ascending frames, in the lists that one pass from a start decodes."""
    runs: list[list[FramePlace]] = []
    last = -1
    for place in places:
        if place.start > last:
            runs.append([])
        runs[-1].append(place)
        last = max(last, place.packet)
    return runs


def needed_rows(table: PacketTable, run: Sequence[FramePlace], first: int) -> dict[int, PacketRow]:
    """By their numbers, the packets from `first` on that the run's frames need."""
    wanted = {place.packet for place in run}
    last, needed, is_paired = max(wanted), {}, False
    for number, row in enumerate(table.rows(first, last + 2), first):
        if is_paired or number in wanted or (number < last and not row.flags & DISPOSABLE):
            needed[number] = row
        is_paired = number in needed and bool(row.flags & PAIRED)
    return needed


class PacketPlayer:
    """A decoder, and how far it has got. Its methods raise `ValueError` on damage."""

    def __init__(self, setup: DecoderSetup) -> None:
        self._setup, self._codec = setup, _new_decoder(setup)
        self._next = 0  # the packet to send next
        self._is_drained = False
        self._starts = 0  # that this pass has sent
        self._waiting: set[int] = set()  # sent, and their frames not out yet
        self._ready: dict[int, av.VideoFrame] = {}  # out, and no earlier than the last one given

    def play(
        self, table: PacketTable, run: Sequence[FramePlace], *, pauses: bool = False
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """The run's frames, in order. If it `pauses`, the next run may go on from there."""
        if not self._can_reach(run):
            self._restart(run[0].start)
        wanted, given = {place.packet for place in run}, 0
        for packet, image in self._images(table, run, pauses):
            if given < len(run) and packet == run[given].packet:
                self._ready.clear()
                while given < len(run) and run[given].packet == packet:
                    yield run[given].number, image
                    given += 1
            elif given < len(run) and packet in wanted:
                break
            if given == len(run):
                self._ready[packet] = image
        if given < len(run):
            raise ValueError(f"frame {run[given].number} of its MP4 does not decode in its turn")

    def _can_reach(self, run: Sequence[FramePlace]) -> bool:
        if self._is_drained or run[0].start >= self._next:
            return all(place.packet in self._ready for place in run)
        coming = self._waiting | self._ready.keys()
        return all(place.packet >= self._next or place.packet in coming for place in run)

    def _restart(self, start: int) -> None:
        if start < self._next:  # a flush would keep the parameter sets of later packets
            self._codec = _new_decoder(self._setup)
        elif self._codec.is_open:
            self._codec.flush_buffers()
        self._next, self._starts, self._is_drained = start, 0, False
        self._waiting, self._ready = set(), {}

    def _images(
        self, table: PacketTable, run: Sequence[FramePlace], pauses: bool
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """Frames by their packets, until all that the run was made from have proved whole."""
        yield from list(self._ready.items())
        if self._is_drained:
            return
        wanted, rows = {place.packet for place in run}, needed_rows(table, run, self._next)
        pieces = table.read([row.extent for row in rows.values()])
        for (number, row), data in zip(rows.items(), pieces, strict=True):
            yield from self._send(number, row.flags, data, is_wanted=number in wanted)
        last = max(wanted)
        for number, row in enumerate(
            table.rows(self._next, last + LOOK_AHEAD * pauses), self._next
        ):
            if self._has_settled(last, wanted) or row.flags & SPLICE:
                break
            yield from self._send(number, row.flags, table.read([row.extent])[0], is_wanted=False)
        if not (pauses and self._has_settled(last, wanted)):
            self._is_drained = True
            yield from self._decode(None)

    def _has_settled(self, last: int, wanted: set[int]) -> bool:
        """A frame may be made from one that comes out after it, and only then shows its damage."""
        if self._codec.has_b_frames:
            return min(self._waiting, default=last + 1) > last
        return self._waiting.isdisjoint(wanted)

    def _send(
        self, number: int, flags: int, data: bytes, *, is_wanted: bool
    ) -> list[tuple[int, av.VideoFrame]]:
        self._next, self._starts = number + 1, self._starts + (flags & START)
        lacks_references = bool(flags & LEADING) and self._starts == 1 and not is_wanted
        if not (flags & HIDDEN or lacks_references):
            self._waiting.add(number)
        packet = av.Packet(len(data))  # which has the padding that decoders read into
        packet.update(data)
        packet.pts = number
        return self._decode(packet, may_fail=lacks_references)

    def _decode(
        self, packet: "av.Packet[Any] | None", *, may_fail: bool = False
    ) -> list[tuple[int, av.VideoFrame]]:
        try:
            images = self._codec.decode(packet)
        except av.FFmpegError as error:
            if may_fail:
                return []
            raise ValueError(f"a packet of its MP4 does not decode ({error.strerror})") from None
        found = []
        for image in images:
            if image.pts in self._waiting:
                if image.is_corrupt:
                    raise ValueError(f"packet {image.pts} of its MP4 is damaged")
                self._waiting.remove(image.pts)
                found.append((image.pts, image))
        return found


def _new_decoder(setup: DecoderSetup) -> av.VideoCodecContext:
    if setup.entry not in _DECODERS:
        raise ValueError(f"its MP4 has the unknown codec {setup.entry!r}")
    codec = av.CodecContext.create(_DECODERS[setup.entry], "r")
    assert isinstance(codec, av.VideoCodecContext)
    for name in (*_TAGS, "reorder_depth"):
        setattr(codec, name, getattr(setup, name))
    codec.extradata, codec.codec_tag = setup.extradata or None, setup.tag.decode("latin-1")
    configure_decoder(codec)
    return codec
