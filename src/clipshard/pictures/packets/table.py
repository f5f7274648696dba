"""The packet table: a box near the MP4's start, of which a reader fetches only some rows.

docs/reference/format.md gives its bytes. It needs no FFmpeg.
"""

import hashlib
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Extent = tuple[int, int]  # a start and a stop, in bytes
ReadExtents = Callable[[list[Extent]], list[bytes]]

FILE_TYPE = b"\0\0\0\x18ftypisom\0\0\2\0isomiso2"  # the box before the table's
MARK = b"uuidclipshard.table1"  # the type of the table's box
MARK_START = len(FILE_TYPE) + 4

# A packet's flags. Plain numbers, since a build sets them for every frame.
START = 1  # decoding can begin here
LEADING = 2  # shown before the start that it follows, and may need frames from before that
DISPOSABLE = 4  # no other frame is made from it
HIDDEN = 8  # its frame, if it has one, is none of the video's
SPLICE = 16  # a start that did not follow the packet before it in the source
PAIRED = 32  # its frame may end in the next packet

LOOK_AHEAD = 24  # packets; a decoder keeps no frame waiting for longer

_HEADER = struct.Struct("<16s3I4s4s4H5B2?")
_HEADER_START = MARK_START + len(MARK)
_ROWS_START = _HEADER_START + _HEADER.size
_FRAME, _PACKET = struct.Struct("<II"), struct.Struct("<IIB")
_PACKET_ROW = np.dtype([("offset", "<u4"), ("size", "<u4"), ("flags", "u1")])
_DATA_HEADER = 8  # bytes of the box that follows, before the packets


class DecoderSetup(NamedTuple):
    """What decoding and converting a video's packets takes. Colours are FFmpeg's numbers.

    `entry` names the codec, and `tag` is the source's own name for it. `height` and `width` are the
    first frame's, and the `shown` ones those in a player.
    """

    entry: bytes
    tag: bytes
    height: int
    width: int
    shown_height: int
    shown_width: int
    color_primaries: int
    color_trc: int
    colorspace: int
    color_range: int
    reorder_depth: int
    is_bottom_field_first: bool
    has_false_range: bool
    extradata: bytes


class FramePlace(NamedTuple):
    """Frame `number` comes out of `packet`, if decoding begins at the packet `start`."""

    number: int
    start: int
    packet: int


class PacketRow(NamedTuple):
    offset: int
    size: int
    flags: int

    @property
    def extent(self) -> Extent:
        return self.offset, self.offset + self.size


def write_table(
    setup: DecoderSetup, frames: ArrayLike, sizes: Sequence[int], flags: ArrayLike, crc: int
) -> bytes:
    """The MP4 up to the box of the packets, whose checksum is `crc`.

    `frames` has a start and a packet for each frame.
    """
    places, rows = np.asarray(frames, "<u4"), np.empty(len(sizes), _PACKET_ROW)
    end = _ROWS_START + places.nbytes + rows.nbytes + len(setup.extradata)
    rows["size"], rows["flags"] = sizes, flags
    rows["offset"] = end + _DATA_HEADER + np.cumsum(rows["size"]) - rows["size"]
    body = places.tobytes() + rows.tobytes() + setup.extradata
    facts = len(places), len(rows), len(setup.extradata), *setup[:-1]
    digest = hashlib.sha256(_HEADER.pack(crc.to_bytes(16), *facts) + body).digest()
    box = (end - len(FILE_TYPE)).to_bytes(4) + MARK + _HEADER.pack(digest, *facts)
    return FILE_TYPE + box + body


def has_table(read: ReadExtents) -> bool:
    return read([(MARK_START, _HEADER_START)]) == [MARK]


class PacketTable:
    """That of the MP4 whose bytes `read` gives. Any method raises `ValueError` on damage.

    Its `identity` tells one MP4 from another, and with a `home` also from its copies elsewhere.
    """

    def __init__(self, read: ReadExtents, home: Hashable = None) -> None:
        self._read = read
        (header,) = self.read([(_HEADER_START, _ROWS_START)])
        digest, self.frames, self.packets, self._extra, *self._facts = _HEADER.unpack(header)
        self.identity = digest, home
        self._packets_start = _ROWS_START + self.frames * _FRAME.size

    def setup(self) -> DecoderSetup:
        start = self._packets_start + self.packets * _PACKET.size
        extradata = self.read([(start, start + self._extra)])[0] if self._extra else b""
        return DecoderSetup._make([*self._facts, extradata])

    def places(self, numbers: Sequence[int]) -> list[FramePlace]:
        starts = (_ROWS_START + number * _FRAME.size for number in numbers)
        rows = self.read([(start, start + _FRAME.size) for start in starts])
        places = [FramePlace(n, *_FRAME.unpack(row)) for n, row in zip(numbers, rows, strict=True)]
        if not all(start <= packet < self.packets for _, start, packet in places):
            raise ValueError("the packet table of its MP4 is damaged")
        return places

    def rows(self, start: int, stop: int) -> list[PacketRow]:
        """Those of the packets in that range, as far as there are any."""
        if start >= (stop := min(stop, self.packets)):
            return []
        first = self._packets_start
        (data,) = self.read([(first + start * _PACKET.size, first + stop * _PACKET.size)])
        return list(map(PacketRow._make, _PACKET.iter_unpack(data)))

    def read(self, extents: list[Extent]) -> list[bytes]:
        pieces = self._read(extents)
        if sum(map(len, pieces)) != sum(stop - start for start, stop in extents):
            raise ValueError("its MP4 is cut short")
        return pieces
