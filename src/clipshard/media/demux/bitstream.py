"""What the first bytes of a packet tell without decoding it."""

import re
from collections.abc import Iterator

import av

from .container import Packet

# Codecs in which every packet that `shows_picture` is one frame, unless it is a field.
_ONE_FRAME_A_PACKET = frozenset({
    "av1", "dnxhd", "ffv1", "h264", "hevc", "huffyuv", "mjpeg", "png", "prores", "rawvideo",
    "utvideo", "vp8", "vp9",
})  # fmt: skip
# The first bytes of the NAL units that hold no part of a frame.
_HEADER_UNITS = {
    "h264": frozenset(unit for unit in range(256) if 6 <= unit & 0x9F <= 12),
    "hevc": frozenset(unit for unit in range(256) if 32 <= unit >> 1 <= 40),
}
_PLACEHOLDER_BYTES = 8  # a start code and a time
_PREFIX_SEI, _RECOVERY_POINT = 39, 6
_NO_UNIT = b"\xff"
ZEROS = bytes(64)
_ZEROED = re.compile(ZEROS + rb"[^\0\1]")
_UNESCAPED = re.compile(rb"\0\0\0[^\0\1]")


class Bitstream:
    """Classifies one stream's packets. An unclear packet counts as a reference frame."""

    def __init__(self, codec: av.VideoCodecContext) -> None:
        self._name = codec.codec.canonical_name
        self.has_one_frame_a_packet = self._name in _ONE_FRAME_A_PACKET
        self.has_units = self._name in ("h264", "hevc")
        self._has_start_codes = self.has_units or self._name.startswith("mpeg")
        header = codec.extradata or b""
        place = {"h264": 4, "hevc": 21}.get(self._name, len(header))
        sizes = header[place] if header[:1] == b"\1" and place < len(header) else None
        self._size_bytes = 0 if sizes is None else (sizes & 3) + 1
        # With temporal layers, HEVC's "non-reference" frames are references of higher layers.
        is_flat_hevc = self._name == "hevc" and sizes is not None and sizes >> 3 & 7 == 1
        self.has_disposable_frames = self._name == "h264" or is_flat_hevc
        self._is_escaped: bool | None = None  # whether the first packet had no stray zeros

    def shows_picture(self, packet: memoryview) -> bool:
        """False for a packet of headers alone, and for a frame that is only a hidden reference."""
        first = packet[0]
        if self._name == "vp8":
            return bool(first & 0x10)
        if self._name == "vp9":
            is_superframe = packet[-1] & 0xE0 == 0xC0
            return is_superframe or first >> 4 not in (8, 9, 10) or bool(first & 0b1010)
        return not self.is_headers(packet)

    def is_key(self, packet: Packet) -> bool:
        """Whether decoding can start at the packet.

        FFmpeg corrects a container's flag from the bitstream for most codecs, but not for HEVC.
        """
        if self._name == "mpeg4" and packet.size <= _PLACEHOLDER_BYTES:
            return False  # the N-VOP left by a frame that was packed with an earlier one
        if self._name == "hevc":
            data = memoryview(packet)
            for unit in self._bodies(data):
                kind = unit[0] >> 1
                if kind == _PREFIX_SEI and _is_recovery_point(unit):
                    break
                if kind < 32:  # a slice
                    return 16 <= kind <= 21 or (packet.is_keyframe and self.is_malformed(data))
        return packet.is_keyframe

    def needs_earlier_group(self, packet: memoryview) -> bool:
        """Whether it is an HEVC frame (RASL) made from frames before its own key frame."""
        return self._name == "hevc" and any(unit >> 1 in (8, 9) for unit in self._units(packet))

    def is_malformed(self, packet: memoryview) -> bool:
        """Whether an H.264 or HEVC packet is anything but a row of NAL units."""
        return any(unit & 0x80 for unit in self._units(packet))

    def is_zeroed(self, packet: memoryview) -> bool:
        """Whether it has a run of zeros that is not stuffing, which would end in a start code."""
        data = bytes(packet) if self._has_start_codes else b""
        return ZEROS in data and _ZEROED.search(data) is not None

    def has_stray_zeros(self, packet: memoryview) -> bool:
        """Whether a NAL unit has three zeros in a row, as where they have hidden a start code.

        Give it a bare stream's packets from the first. If that one has some, none count: they are
        then the headers that some recorders put between frames. Nor do those in a free-form unit.
        """
        if not self.has_units or self._size_bytes or self._is_escaped is False:
            return False
        units = self._bodies(packet) if _UNESCAPED.search(packet) else ()
        found = any(_UNESCAPED.search(unit) and not self._is_free_form(unit[0]) for unit in units)
        if self._is_escaped is None:
            self._is_escaped = not found
        return found and self._is_escaped

    def is_headers(self, packet: memoryview) -> bool:
        """Whether the packet is well formed and holds no frame, which FFmpeg calls an error."""
        if not self.has_units:
            return False
        headers = _HEADER_UNITS[self._name]
        if 0 < self._size_bytes < len(packet) and packet[self._size_bytes] not in headers:
            return False  # most packets start with a slice
        return all(unit in headers for unit in self._units(packet))

    def is_disposable(self, packet: memoryview) -> bool:
        """Whether the packet is a well-formed frame on which no other depends."""
        if not self.has_disposable_frames:
            return False
        if self._name == "h264":
            return all(unit == 1 or 6 <= unit <= 12 for unit in self._units(packet))
        return all(unit >> 1 in (0, 2, 4, 6, 8, 35, 38, 39, 40) for unit in self._units(packet))

    def units_of(self, data: bytes) -> list[bytes]:
        """The well-formed NAL units, without the zeros that lie between start codes."""
        bodies = map(bytes, self._bodies(memoryview(data)))
        units = (unit if self.size_bytes else unit.rstrip(b"\0") for unit in bodies)
        return [unit for unit in units if unit and unit[0] < 0x80]

    @property
    def size_bytes(self) -> int:
        """Those of the size before each NAL unit; 0 where units follow start codes."""
        return self._size_bytes

    def _is_free_form(self, unit: int) -> bool:
        """An SEI message, or what a recorder puts after a start code of its own, such as sound."""
        is_sei = unit & 0x1F == 6 if self._name == "h264" else unit >> 1 in (39, 40)
        return is_sei or unit >= 0x80

    def _units(self, packet: memoryview) -> Iterator[int]:
        """The first byte of each NAL unit, and 255 for anything that is not one."""
        return (body[0] for body in self._bodies(packet))

    def _bodies(self, packet: memoryview) -> Iterator[bytes | memoryview]:
        if not self._size_bytes:
            before, *units = bytes(packet).split(b"\0\0\1")
            yield from (unit or _NO_UNIT for unit in units)
            if not units or before.strip(b"\0"):
                yield _NO_UNIT
            return
        start = 0
        while start < len(packet):
            body = start + self._size_bytes
            start = body + int.from_bytes(packet[start:body])
            yield packet[body:start] if body < start <= len(packet) else _NO_UNIT
            if start == body:
                return


def _is_recovery_point(sei: bytes | memoryview) -> bool:
    """Whether an HEVC SEI unit says that the picture is whole again some frames from here."""
    messages = bytes(sei[2:]).replace(b"\0\0\3", b"\0\0")
    while len(messages) > 2 and messages[0] != _RECOVERY_POINT:
        messages = messages[2 + messages[1] :]
    return len(messages) > 2
