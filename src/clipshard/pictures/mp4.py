"""Pictures as a small H.264 MP4, in JPEG's colours, padded to even sides."""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange

from . import Pictures
from .planes import planes_of
from .ycbcr import Picture, pad_to_even, to_planes

KEY_FRAME_INTERVAL = 32

Extent = tuple[int, int]  # a start and a stop, in bytes

_BOX = struct.Struct(">I4s")
_OPENING_BYTES = 64  # hold the boxes before the packets
_BT601 = 6  # as an AVColorSpace
# One thread, and no choice that depends on the processor, so that bytes repeat. Closed groups
# of a fixed length let a reader start at any key frame.
_X264 = (
    f"threads=1:lookahead-threads=1:sliced-threads=0:cpu-independent=1:keyint={KEY_FRAME_INTERVAL}"
    ":scenecut=0:open-gop=0"
)
# The rate factor that comes close to the fidelity of a JPEG of each quality.
_QUALITIES, _RATE_FACTORS = (1, 50, 75, 90, 95, 100), (45, 27, 23, 19, 15, 6)


def write_mp4(
    pictures: Pictures, *, quality: int, frame_rate: float, tick: Callable[[], None]
) -> bytes:
    """An MP4 with one evenly spaced frame a picture. `quality` runs from 1 to 100."""
    rate = Fraction(min(max(frame_rate, 0.01), 10_000)).limit_denominator(1001)
    # x264 spends more bits on frames that last longer; this makes quality the same at any rate.
    factor = np.interp(quality, _QUALITIES, _RATE_FACTORS) + 2.4 * np.log2(25 / _felt(rate))
    options = {"preset": "veryfast", "tune": "psnr", "crf": f"{factor:.2f}", "x264-params": _X264}
    file = io.BytesIO()
    with av.open(file, "w", format="mp4", container_options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libx264", rate=rate, options=options)
        stream.height, stream.width = (n + n % 2 for n in pictures.shape[:2])
        stream.pix_fmt, stream.thread_count = "yuv420p", 1
        stream.color_range, stream.colorspace = ColorRange.JPEG, _BT601
        for number, picture in enumerate(pictures.frames):
            container.mux(stream.encode(_to_frame(picture, number)))
            tick()
        container.mux(stream.encode())
    return file.getvalue()


def read_mp4(data: bytes, count: int, indices: Sequence[int]) -> Iterator[tuple[int, Picture]]:
    """Each of `indices` once, in order, with its padded planes. Raises `ValueError` on damage."""
    with _opened(data) as container:
        yield from _read(container, count, set(indices))


def read_hollow_mp4(
    size: int, read: Callable[[list[Extent]], list[bytes]], count: int, indices: Sequence[int]
) -> bytes:
    """An MP4 of `size` bytes, with zeros for the packets that those `indices` do not need.

    `read` gives the file's bytes from each start to its stop. Raises `ValueError` on damage.
    """
    data = bytearray(size)

    def fill(extents: list[Extent]) -> None:
        for (start, stop), piece in zip(extents, read(extents), strict=True):
            data[start:stop] = piece

    fill([(0, min(size, _OPENING_BYTES))])
    fill([(_end_of_packets(data), size)])
    with _opened(bytes(data)) as container:
        needed = _needed(_packets(container, count), set(indices))
    fill([(start := packet.pos or 0, start + packet.size) for packet in needed])
    return bytes(data)


def _end_of_packets(data: bytearray) -> int:
    """Where the box `mdat` ends and the tables begin; 0 if the file is not as `write_mp4` makes."""
    start = 0
    while start + _BOX.size <= min(len(data), _OPENING_BYTES):
        size, kind = _BOX.unpack_from(data, start)
        if size < _BOX.size:
            break
        start += size
        if kind == b"mdat":
            return min(start, len(data))
    return 0


@contextmanager
def _opened(data: bytes) -> Iterator[av.container.InputContainer]:
    # The header has all that is needed: no decoder may be opened just to probe the stream, and no
    # parser may look into packets, which can be hollow.
    options = {"codec_whitelist": "none", "protocol_whitelist": "none", "probesize": "32"}
    options["fflags"] = "+noparse+nofillin"
    try:
        with av.open(io.BytesIO(data), "r", "mp4", options, metadata_errors="ignore") as container:
            yield container
    except (av.FFmpegError, OSError) as error:
        raise ValueError(f"its MP4 does not decode: {error.strerror}") from error


def _felt(rate: Fraction) -> float:
    """The rate that x264's rate control goes by."""
    return min(max(float(rate), 1), 100)


def _to_frame(picture: Picture, number: int) -> av.VideoFrame:
    luma, blue, red = to_planes(picture)
    luma = pad_to_even(luma)
    frame = av.VideoFrame(luma.shape[1], luma.shape[0], "yuv420p")
    for target, plane in zip(planes_of(frame), (luma, blue, red), strict=True):
        target[:] = plane
    frame.pts, frame.color_range, frame.colorspace = number, ColorRange.JPEG, _BT601
    return frame


def _packets(
    container: av.container.InputContainer, count: int
) -> list["av.Packet[av.VideoStream]"]:
    """In the order of decoding, each with its frame's number as `pts`."""
    streams = container.streams.video
    if not streams or streams[0].codec_context is None or streams[0].name != "h264":
        raise ValueError("its MP4 holds no H.264 video")
    packets = [packet for packet in container.demux(streams[0]) if packet.size]
    if len(packets) != count:
        raise ValueError(f"its MP4 holds {len(packets)} frames, not {count}")
    for number, packet in enumerate(sorted(packets, key=lambda packet: packet.pts or 0)):
        packet.pts = number
    return packets


def _read(
    container: av.container.InputContainer, count: int, wanted: set[int]
) -> Iterator[tuple[int, Picture]]:
    packets = _packets(container, count)
    codec = container.streams.video[0].codec_context
    codec.options, codec.thread_count = {"err_detect": "explode"}, 1
    for needed in [*_needed(packets, wanted), None]:
        codec.skip_frame = "DEFAULT" if needed is None or needed.pts in wanted else "NONREF"
        for frame in codec.decode(needed):
            if frame.is_corrupt or frame.format.name not in ("yuv420p", "yuvj420p"):
                raise ValueError(f"frame {frame.pts} of its MP4 is damaged")
            if frame.pts in wanted:
                wanted.remove(frame.pts)
                yield frame.pts, tuple(planes_of(frame))
    if wanted:
        raise ValueError(f"frame {min(wanted)} of its MP4 does not decode")


def _needed(
    packets: list["av.Packet[av.VideoStream]"], wanted: set[int]
) -> list["av.Packet[av.VideoStream]"]:
    """The packets from each key frame to the last wanted one before the next."""
    needed, start = [], 0
    for place, packet in enumerate(packets):
        if packet.is_keyframe:
            start = place
        if packet.pts in wanted:
            needed += packets[start : place + 1]
            start = place + 1
    return needed
