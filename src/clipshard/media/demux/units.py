"""H.264 and HEVC in an MP4. Their packets are NAL units, which there follow their sizes."""

import itertools
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType

import av

from clipshard.pictures.packets.boxes import box
from clipshard.pictures.packets.table import DISPOSABLE, START
from .bitstream import Bitstream
from .container import has_side_data
from .packing import Packing, sampling_of
from .slots import Slot

_X264_BUILD = re.compile(rb"x264 - core (\d+)")
_RECOVERY_POINT = 6  # as a kind of SEI message
_CLEAN_ACCESS, _BROKEN_LINK = 21, 16  # kinds of HEVC slice: CRA and BLA


class _UnitPacking(Packing):
    """Each start gets the parameter sets that are in force there.

    `_ids` has, for each kind of parameter set, the byte at which its number begins.
    """

    _ids: Mapping[int, int]
    _slices: range
    _closed: range  # the kinds of slice at which a decoder forgets all

    def __init__(self, codec: av.VideoCodecContext, bitstream: Bitstream) -> None:
        super().__init__(codec, bitstream)
        self._size_bytes = bitstream.size_bytes
        # The flags of a packet that begins with a slice, by that slice's first byte.
        self._flags = {
            unit: DISPOSABLE * (bitstream.has_disposable_frames and self._is_disposable(unit))
            for unit in range(128)
            if self._kind(unit) in self._slices
        }
        self.rewind()

    def rewind(self) -> None:
        self._sets: dict[tuple[int, int], bytes] = {}  # that packets have brought
        self._headers = b""  # of packets with no frame, which go with the next

    def pack(self, slot: Slot, *, is_first: bool) -> tuple[bytes, int, bool]:
        assert slot.packet is not None
        data, size_bytes = bytes(slot.packet), self._size_bytes
        has_config = has_side_data(slot.packet, "new_extradata")
        if not (slot.is_key or has_config or self._headers) and 0 < size_bytes < len(data) - 1:
            flags = self._flags.get(data[size_bytes])
            if flags is not None and data[size_bytes + 1]:  # most packets start with a whole slice
                return data, flags, False
        units = self._bitstream.units_of(data)
        data = data if size_bytes else self._joined(units)
        if has_config:
            news = self._sets_in(bytes(slot.packet.get_sidedata("new_extradata")))
            data, units = self._joined(news) + data, news + units
        has_sets = self._note_sets(units) or bool(self._headers)
        data, self._headers = self._headers + data, b""
        head = next((unit[0] for unit in units if unit[0] in self._flags), None)
        if self._bitstream.is_headers(memoryview(slot.packet)):
            self._headers = data
            return b"", 0, False
        if is_first or (slot.is_key and head is not None and self._can_start(head, units)):
            if not all(unit in data for unit in self._sets.values()):
                data = self._joined(unit for _, unit in sorted(self._sets.items())) + data
            return data, START, self._kind(head or 0) not in self._closed
        flags = 0 if has_sets or head is None else self._flags[head]
        return data or bytes(slot.packet), flags, False

    def _note_sets(self, units: list[bytes]) -> bool:
        """Returns whether there are any. Those that come with a new one are kept with it."""
        sets = [unit for unit in units if self._kind(unit[0]) in self._ids]
        has_news = any(unit not in self._extradata for unit in sets)
        for unit in sets:
            kind = self._kind(unit[0])
            key = kind, _first_number(_unescaped(unit)[self._ids[kind] :])
            if has_news or key in self._sets:
                self._sets[key] = unit
        return bool(sets)

    def _joined(self, units: Iterable[bytes]) -> bytes:
        size_bytes = self._size_bytes or 4
        return b"".join(len(unit).to_bytes(size_bytes) + unit for unit in units)

    def _first_sets(self, first: bytes) -> dict[int, list[bytes]]:
        """By kind, those of a stream with start codes, whose first packet is already `_joined`."""
        units = self._bitstream.units_of(self._extradata) + list(_sized_units(first, 4))
        unique = dict.fromkeys(units)
        return {kind: [it for it in unique if self._kind(it[0]) == kind] for kind in self._ids}

    @abstractmethod
    def _kind(self, unit: int) -> int:
        """Of a unit with that first byte."""

    @abstractmethod
    def _is_disposable(self, unit: int) -> bool: ...

    @abstractmethod
    def _can_start(self, head: int, units: list[bytes]) -> bool:
        """`head` is the first byte of the first slice."""

    @abstractmethod
    def _sets_in(self, config: bytes) -> list[bytes]:
        """The units in the contents of the codec's box."""


class H264Packing(_UnitPacking):
    entry = b"avc1"
    _ids = MappingProxyType({7: 4, 8: 1})
    _slices, _closed = range(1, 6), range(5, 6)

    def configure(self, first: bytes, image: av.VideoFrame) -> tuple[bytes, bytes] | None:
        bits, chroma = sampling_of(image)
        # FFmpeg works round the faults of an old x264, which only the first packet names.
        if (build := _X264_BUILD.search(first)) and 0 < int(build[1]) < (
            151 if chroma == 3 else 44
        ):
            return None
        config = self._extradata
        if not self._size_bytes:
            sequences, pictures = self._first_sets(first).values()
            if not (0 < len(sequences) < 32 and 0 < len(pictures) < 256):
                return None
            config = bytes([1, *sequences[0][1:4], 0xFF, 0xE0 | len(sequences)])
            config += _listed(sequences) + bytes([len(pictures)]) + _listed(pictures)
            if config[1] not in (66, 77, 88):  # the profiles that have only 8 bits of 4:2:0
                config += bytes([0xFC | chroma, 0xF8 | bits - 8, 0xF8 | bits - 8, 0])
        return config, box(b"avcC", config)

    def _kind(self, unit: int) -> int:
        return unit & 0x1F

    def _is_disposable(self, unit: int) -> bool:
        return unit == 1

    def _can_start(self, head: int, units: list[bytes]) -> bool:
        """At an IDR frame, or at a recovery point whose own frame is whole."""
        messages = (each for unit in units if unit[0] == 6 for each in _messages(unit))
        return self._kind(head) in self._closed or any(
            kind == _RECOVERY_POINT and _first_number(body) == 0 for kind, body in messages
        )

    def _sets_in(self, config: bytes) -> list[bytes]:
        if len(config) < 7:
            return []
        sequences = list(itertools.islice(_sized_units(config[6:], 2), config[5] & 0x1F))
        rest = config[6 + len(_listed(sequences)) :]
        return sequences + list(itertools.islice(_sized_units(rest[1:], 2), sum(rest[:1])))


class HevcPacking(_UnitPacking):
    entry = b"hev1"
    _ids = MappingProxyType({32: 2, 33: 15, 34: 2})
    _slices, _closed = range(32), range(16, 21)

    def splice(self, start: bytes) -> bytes:
        def spliced(unit: bytes) -> bytes:
            is_clean = self._kind(unit[0]) == _CLEAN_ACCESS
            return bytes([_BROKEN_LINK << 1 | unit[0] & 1]) + unit[1:] if is_clean else unit

        return self._joined(map(spliced, _sized_units(start, self._size_bytes or 4)))

    def configure(self, first: bytes, image: av.VideoFrame) -> tuple[bytes, bytes] | None:
        config = self._extradata
        if not self._size_bytes:
            sets, (bits, chroma) = self._first_sets(first), sampling_of(image)
            if not all(sets.values()) or len(sequence := _unescaped(sets[33][0])) < 15:
                return None
            layers = (sequence[2] & 0x0F) + 2  # their number, and whether they are nested
            form = 0xFC | chroma, 0xF8 | bits - 8, 0xF8 | bits - 8
            config = bytes([1, *sequence[3:15], 0xF0, 0, 0xFC, *form, 0, 0, layers << 2 | 3, 3])
            for kind, units in sets.items():
                config += bytes([kind]) + len(units).to_bytes(2) + _listed(units)
        return config, box(b"hvcC", config)

    def _kind(self, unit: int) -> int:
        return unit >> 1

    def _is_disposable(self, unit: int) -> bool:
        return self._kind(unit) in (0, 2, 4, 6, 8)

    def _can_start(self, head: int, units: list[bytes]) -> bool:
        return _BROKEN_LINK <= self._kind(head) <= _CLEAN_ACCESS

    def _sets_in(self, config: bytes) -> list[bytes]:
        sets, rest = [], config[23:]
        while len(rest) > 3:
            units = list(itertools.islice(_sized_units(rest[3:], 2), int.from_bytes(rest[1:3])))
            sets += units
            rest = rest[3 + len(_listed(units)) :]
        return sets


def _listed(units: list[bytes]) -> bytes:
    return b"".join(len(unit).to_bytes(2) + unit for unit in units)


def _sized_units(data: bytes, size_bytes: int) -> Iterator[bytes]:
    start = size_bytes
    while start < len(data) and (size := int.from_bytes(data[start - size_bytes : start])):
        yield data[start : start + size]
        start += size + size_bytes


def _unescaped(unit: bytes) -> bytes:
    return unit.replace(b"\0\0\3", b"\0\0")


def _first_number(data: bytes) -> int:
    """The Exp-Golomb code that `data` begins with; -1 if there is none."""
    bits = int.from_bytes(data[:4].ljust(4, b"\0"))
    return (bits >> max(0, 2 * bits.bit_length() - 33)) - 1


def _messages(sei: bytes) -> Iterator[tuple[int, bytes]]:
    """The kind and body of an H.264 SEI unit's messages, up to the first long one."""
    rest = _unescaped(sei)[1:]
    while len(rest) > 2 and 0xFF not in rest[:2]:
        yield rest[0], rest[2 : 2 + rest[1]]
        rest = rest[2 + rest[1] :]
