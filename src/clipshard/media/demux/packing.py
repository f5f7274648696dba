"""What each codec needs for its packets to lie in an MP4, and to decode from any start."""

import re
from abc import ABC, abstractmethod

import av

from clipshard.pictures.packets.boxes import box
from clipshard.pictures.packets.table import START
from .bitstream import Bitstream
from .slots import Slot

_FULL_RANGE = 2  # as an AVColorRange
_SEQUENCE_HEADER = b"\0\0\1\xb3"  # of MPEG-2
_OBJECT_PLANE = re.compile(rb"\0\0\x01\xb6(.)", re.DOTALL)  # of MPEG-4, with its kind in two bits
_PACKED_DIVX = re.compile(rb"DivX\d+(?:b|Build)\d+p")


class Packing(ABC):
    """One video's packets. `entry` is the codec's name in the packet table."""

    entry: bytes
    _has_open_groups = False

    def __init__(self, codec: av.VideoCodecContext, bitstream: Bitstream) -> None:
        self._bitstream, self._extradata = bitstream, codec.extradata or b""

    def rewind(self) -> None:  # noqa: B027
        """Forgets the packets so far, as a new decoder has."""

    def pack(self, slot: Slot, *, is_first: bool) -> tuple[bytes, int, bool]:
        """The packet as it is stored, its flags, and whether it starts an open group.

        Only a key frame that is sure to decode alone is a start, or else the video's first.
        """
        assert slot.packet is not None
        data = bytes(slot.packet)
        is_start = is_first or (slot.is_key and self._is_start(data))
        return data, START * is_start, self._has_open_groups

    def splice(self, start: bytes) -> bytes:
        """An open start, made fit to follow any packet."""
        return start

    @abstractmethod
    def configure(self, first: bytes, image: av.VideoFrame) -> tuple[bytes, bytes] | None:
        """The decoder's extradata and the codec's box, from the video's first packet and frame.

        `None` if the video might not decode the same from its later key frames.
        """

    def _is_start(self, key: bytes) -> bool:
        return True


class Vp9Packing(Packing):
    entry = b"vp09"

    def configure(self, first: bytes, image: av.VideoFrame) -> tuple[bytes, bytes]:
        bits, chroma = sampling_of(image)
        profile = 2 * (bits > 8) + (chroma > 1)
        form = bits << 4 | chroma << 1 | (image.color_range == _FULL_RANGE)
        colours = image.color_primaries, image.color_trc, image.colorspace
        return b"", box(b"vpcC", bytes([1, 0, 0, 0, profile, 0, form, *colours, 0, 0]))


class Av1Packing(Packing):
    entry = b"av01"

    def configure(self, first: bytes, image: av.VideoFrame) -> tuple[bytes, bytes] | None:
        is_boxed = self._extradata.startswith(b"\x81")
        return (self._extradata, box(b"av1C", self._extradata)) if is_boxed else None

    def _is_start(self, key: bytes) -> bool:
        """Whether it begins with a sequence header, after any temporal delimiter."""
        return key.removeprefix(b"\x12\0")[:1] == b"\x0a"


class Mpeg4Packing(Packing):
    entry = b"mp4v"
    _has_open_groups = True

    def configure(self, first: bytes, image: av.VideoFrame) -> tuple[bytes, bytes] | None:
        """The first headers name the encoder, whose faults FFmpeg then works round."""
        headers = re.split(rb"\0\0\x01[\xb3\xb6]", first, maxsplit=1)[0]
        extradata = self._extradata + (b"" if headers in self._extradata else headers)
        if not extradata or _PACKED_DIVX.search(extradata):
            return None
        return extradata, _descriptors(0x20, extradata)

    def _is_start(self, key: bytes) -> bool:
        return (found := _OBJECT_PLANE.search(key)) is not None and found[1][0] >> 6 == 0


class Mpeg2Packing(Packing):
    entry = b"m2v1"
    _has_open_groups = True

    def configure(self, first: bytes, image: av.VideoFrame) -> tuple[bytes, bytes]:
        return self._extradata, _descriptors(0x61, self._extradata)

    def _is_start(self, key: bytes) -> bool:
        return _SEQUENCE_HEADER in key


def sampling_of(image: av.VideoFrame) -> tuple[int, int]:
    """The bits of a sample, and the number of its chroma's format: 1 for 4:2:0, up to 3."""
    name = image.format.name
    chroma = 1 if "420" in name or name.startswith("gray") else 2 if "422" in name else 3
    return image.format.components[0].bits, chroma


def _descriptors(codec: int, extradata: bytes) -> bytes:
    """The box `esds`, for the codec with that number in ISO/IEC 14496-1."""

    def descriptor(tag: int, body: bytes) -> bytes:
        size = (len(body) >> shift & 0x7F | 0x80 * bool(shift) for shift in (21, 14, 7, 0))
        return bytes([tag, *size]) + body

    details = descriptor(5, extradata) if extradata else b""
    decoder = descriptor(4, bytes([codec, 0x11]) + bytes(11) + details)
    return box(b"esds", bytes(4), descriptor(3, b"\0\1\0" + decoder + descriptor(6, b"\2")))
