"""What the first bytes of a packet tell without decoding it."""

from collections.abc import Iterator

import av

# Codecs in which every packet that `shows_picture` is one frame, unless it is a field.
_ONE_FRAME_A_PACKET = frozenset({
    "av1", "dnxhd", "ffv1", "h264", "hevc", "huffyuv", "mjpeg", "png", "prores", "rawvideo",
    "utvideo", "vp8", "vp9",
})  # fmt: skip
_PLACEHOLDER_BYTES = 8  # a start code and a time


class Bitstream:
    """Classifies one stream's packets. An unclear packet counts as a reference frame."""

    def __init__(self, codec: av.VideoCodecContext) -> None:
        self._name = codec.codec.canonical_name
        self.has_one_frame_a_packet = self._name in _ONE_FRAME_A_PACKET
        header = codec.extradata or b""
        place = {"h264": 4, "hevc": 21}.get(self._name, len(header))
        sizes = header[place] if header[:1] == b"\1" and place < len(header) else None
        self._size_bytes = 0 if sizes is None else (sizes & 3) + 1
        # With temporal layers, HEVC's "non-reference" frames are references of higher layers.
        is_flat_hevc = self._name == "hevc" and sizes is not None and sizes >> 3 & 7 == 1
        self.has_disposable_frames = self._name == "h264" or is_flat_hevc

    def shows_picture(self, packet: memoryview) -> bool:
        """False for a packet of headers alone, and for a frame that is only a hidden reference."""
        first = packet[0]
        if self._name == "vp8":
            return bool(first & 0x10)
        if self._name == "vp9":
            is_superframe = packet[-1] & 0xE0 == 0xC0
            return is_superframe or first >> 4 not in (8, 9, 10) or bool(first & 0b1010)
        return not self.is_headers(packet)

    def is_placeholder(self, packet: memoryview) -> bool:
        """Whether the packet is the N-VOP left by an MPEG-4 frame packed with an earlier one.

        Some files flag it as a key frame, but decoding cannot start there.
        """
        return self._name == "mpeg4" and len(packet) <= _PLACEHOLDER_BYTES

    def is_headers(self, packet: memoryview) -> bool:
        """Whether the packet is well formed and holds no frame, which FFmpeg calls an error."""
        if self._name == "h264":
            return all(6 <= unit & 0x9F <= 12 for unit in self._units(packet))
        if self._name == "hevc":
            return all(32 <= unit >> 1 <= 40 for unit in self._units(packet))
        return False

    def is_disposable(self, packet: memoryview) -> bool:
        """Whether the packet is a well-formed frame on which no other depends."""
        if not self.has_disposable_frames:
            return False
        if self._name == "h264":
            return all(unit == 1 or 6 <= unit <= 12 for unit in self._units(packet))
        return all(unit >> 1 in (0, 2, 4, 6, 8, 35, 38, 39, 40) for unit in self._units(packet))

    def _units(self, packet: memoryview) -> Iterator[int]:
        """The first byte of each NAL unit, and 255 for anything that is not one."""
        if not self._size_bytes:
            before, *units = bytes(packet).split(b"\0\0\1")
            yield from (unit[0] if unit else 255 for unit in units)
            if not units or before.strip(b"\0"):
                yield 255
            return
        start = 0
        while start < len(packet):
            body = start + self._size_bytes
            start = body + int.from_bytes(packet[start:body])
            yield packet[body] if body < start <= len(packet) else 255
            if start == body:
                return
