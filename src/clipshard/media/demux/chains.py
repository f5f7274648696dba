"""Whether packets follow each other without a break, in formats whose demuxers hide one."""

import re
import zlib

import numpy as np

from clipshard.media.files import OpenFile
from .structure import SYNC

_MOST_BYTES = 1 << 24
_TRANSPORT_SIZES = (188, 192, 204)
_AVI_CHUNK = re.compile(rb"\d\d[a-zA-Z_]\w|ix\d\d|idx1|indx|JUN[KQ]|LIST|RIFF")
# After any padding: a pack header of MPEG-1 or of MPEG-2, an end code, or a packet's header.
_PROGRAM_PACKET = re.compile(
    rb"\0{2,}\x01(\xba[ -/].{7}|\xba.{9}(?P<stuffing>.)|\xb9|[\xbb-\xff](?P<size>..))", re.DOTALL
)


def is_transport_broken(file: OpenFile, start: int, last: int, stream_id: int) -> bool:
    """Whether a transport stream's continuity counters skip between two packet offsets."""
    data = np.frombuffer(file.read_at(start, min(max(0, last - start), _MOST_BYTES) + 8), np.uint8)
    for first, step in ((0, 188), (0, 192), (4, 192), (0, 204)):
        heads = data[np.arange(first, len(data) - 3, step)[:, None] + np.arange(4)].astype(int)
        if (heads[:, 0] == SYNC).all() and (last - start) % step == 0:
            is_ours = ((heads[:, 1] & 0x1F) << 8 | heads[:, 2]) == stream_id
            counters = heads[is_ours & (heads[:, 3] & 0x10 > 0), 3]
            return bool((np.diff(counters) % 16 != 1).any())
    return True


def is_transport_start_broken(file: OpenFile, key: int) -> bool:
    """Whether a transport stream loses its rhythm before the first key frame, at offset `key`.

    It may start inside a packet, or with a recorder's own header.
    """
    data = file.read_at(0, min(key, _MOST_BYTES) + 8)
    rhythms = (data[(key + lead) % size :: size] for size in _TRANSPORT_SIZES for lead in (0, 4))
    marks = min(rhythms, key=lambda each: 1 - each.count(SYNC) / max(1, len(each)))
    if not (irregular := marks.rstrip(bytes([SYNC]))):
        return False
    has_packets = irregular[0] == SYNC or bytes([SYNC] * 2) in irregular
    start = data[:188]
    is_header = len(set(start)) > 1 and len(zlib.compress(start)) < len(start)  # not blank or noise
    return has_packets or not is_header


def is_scrambled(file: OpenFile) -> bool:
    """Whether most of a transport stream's first packets are flagged as encrypted."""
    data = np.frombuffer(file.read_at(0, 1 << 20), np.uint8)
    return any(
        np.mean(data[first + 3 :: size] >= 0x80) > 0.5
        for size in _TRANSPORT_SIZES
        for first in np.flatnonzero(data[:size] == SYNC)
        if (data[first::size] == SYNC).all()
    )


def is_program_start_broken(file: OpenFile, stop: int) -> bool:
    """Whether a program stream's packets fail to lead from its first pack to offset `stop`."""
    data = file.read_at(0, min(stop, _MOST_BYTES) + 16)
    place = max(0, data.find(b"\0\0\1\xba"))
    while place < len(data) - 16:
        if (head := _PROGRAM_PACKET.match(data, place)) is None:
            return True
        place = head.end() + int.from_bytes(head["size"] or b"") + sum(head["stuffing"] or b"") % 8
    return False


class AviChain:
    """An AVI's chunks. Without an index they are counted, so a lost one shifts the rest."""

    def __init__(self, file: OpenFile) -> None:
        self._file = file
        self._reached = 0  # the offset of a chunk that follows from the first

    def reaches(self, data: int | None) -> bool:
        """Whether the chunks lead without a break to the one whose data is at offset `data`."""
        if data is None or data - 8 <= self._reached:
            return True
        place = self._reached or self._first_chunk(data)
        while place is not None and place + 8 < data:
            place = self._after(place)
        if place is not None and place + 8 == data:
            self._reached = place
        return self._reached == data - 8

    def _first_chunk(self, stop: int) -> int | None:
        head = self._file.read_at(0, min(stop, _MOST_BYTES))
        return found.end() if (found := re.search(rb"LIST....movi", head, re.DOTALL)) else None

    def _after(self, place: int) -> int | None:
        head = self._file.read_at(place, 8)
        if not _AVI_CHUNK.match(head):
            return None
        if head[:4] in (b"LIST", b"RIFF"):
            return place + 12
        end = place + 8 + int.from_bytes(head[4:], "little")
        # A chunk of odd length is padded, though some writers leave that out.
        return end if _AVI_CHUNK.match(self._file.read_at(end, 4)) else end + 1
