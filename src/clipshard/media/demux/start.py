"""Finds a video's first key frame, from which all its times are counted.

A recording may start between key frames, and then what comes before the first is dropped. A video
whose first key frame is destroyed, or is not listed as one, looks much the same. To take it for
such a recording would put every span on the wrong frames.
"""

import itertools
from collections.abc import Iterator

import av
from av.video.frame import PictureType

from clipshard.errors import FaultError
from clipshard.media.limits import MAX_PIXELS
from .bitstream import ZEROS, Bitstream
from .chains import AviChain, is_program_start_broken, is_transport_start_broken
from .container import Container, Packet

_WHOLE_PACKETS = ("mov", "matroska", "avi", "flv", "asf", "nut")  # never start inside a frame
_HARMLESS_ERRORS = ("mpegts", "mpeg", "asf")  # these may fail on the partial frame at a start
_PREDICTED = (PictureType.P, PictureType.B, PictureType.S)
_HEAD_BYTES = 1 << 16  # checked where the key frame has no known offset


def from_first_key(
    container: Container, stream: av.VideoStream, bitstream: Bitstream
) -> Iterator["Packet | None"]:
    """`Container.packets` of a file just opened, from its first key frame, which is flagged.

    Raises if frames may be lost before that one.
    """
    packets, is_broken = container.packets(stream), False
    for number, packet in enumerate(packets):
        if packet is None:
            is_broken = is_broken or container.kind not in _HARMLESS_ERRORS
        elif bitstream.is_key(packet) or (
            number == 0 and _is_unflagged_key(packet, container, stream, bitstream)
        ):
            break
        elif container.kind not in _WHOLE_PACKETS:
            is_broken = is_broken or bitstream.is_zeroed(memoryview(packet))
        elif number == 0 and bitstream.has_units:
            is_broken = is_broken or bytes(packet).endswith(ZEROS)
    else:
        return
    if is_broken or _is_broken_before(packet, number, container, stream):
        raise FaultError(
            "damaged",
            "it is damaged before its first key frame, so the times of all its frames are unknown; "
            "to count from that frame, copy it: ffmpeg -i IN -c copy OUT",
        )
    packet.is_keyframe = True
    yield packet
    if not container.has_times:  # or its frames would be counted, and found missing
        packets = itertools.dropwhile(
            lambda each: each is not None and bitstream.needs_earlier_group(memoryview(each)),
            packets,
        )
    yield from packets


def _is_unflagged_key(
    first: Packet, container: Container, stream: av.VideoStream, bitstream: Bitstream
) -> bool:
    """Whether the file's first packet is a key frame after all, or the remains of one."""
    if container.kind not in _WHOLE_PACKETS:
        return False
    if bitstream.has_units:
        return bitstream.is_malformed(memoryview(first))
    if (image := _decode_alone(first, stream.codec_context)) is not None:
        return image.pict_type not in _PREDICTED
    entries = stream.index_entries
    return len(entries) > 0 and entries[0].is_keyframe and entries[0].timestamp == first.dts


def _decode_alone(packet: Packet, like: av.VideoCodecContext) -> av.VideoFrame | None:
    codec = av.CodecContext.create(like.codec)
    assert isinstance(codec, av.VideoCodecContext)
    for name in ("width", "height", "extradata", "bits_per_coded_sample"):
        setattr(codec, name, getattr(like, name))
    codec.thread_count, codec.options = 1, {"max_pixels": str(2 * MAX_PIXELS)}
    try:
        return next(iter(codec.decode(packet) or codec.decode(None)), None)
    except av.FFmpegError:
        return None


def _is_broken_before(
    key: Packet, skipped: int, container: Container, stream: av.VideoStream
) -> bool:
    """Whether the container's own structure is broken before the first key frame."""
    file, kind = container.file, container.kind
    if kind in ("matroska", "flv"):
        return bool(key.dts or key.pts) and container.loses_data_before_key(stream.index)
    if container.counts_chunks:
        return not AviChain(file).reaches(key.pos)
    if kind == "mpegts":
        return key.pos is not None and is_transport_start_broken(file, key.pos)
    if kind in _WHOLE_PACKETS or not skipped:
        return False
    if kind == "mpeg" and is_program_start_broken(file, key.pos or _HEAD_BYTES):
        return True
    head = file.read_at(0, _HEAD_BYTES)
    is_stuffing = head.lstrip(b"\0").startswith(b"\1")  # which ends in a start code
    return head.startswith(ZEROS) and not is_stuffing
