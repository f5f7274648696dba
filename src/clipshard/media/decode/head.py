"""What a video's head, its first few frames, tells about all of it."""

import struct
from fractions import Fraction

import av

from clipshard.errors import FaultError
from clipshard.media.demux.chains import is_scrambled
from clipshard.media.demux.container import encrypted
from clipshard.media.demux.slots import NANOSECONDS
from clipshard.media.demux.structure import is_cut_short
from clipshard.media.demux.track import Track
from clipshard.media.timing import FOREVER
from clipshard.pictures.convert.depth import belies_its_range
from clipshard.pictures.convert.display import Display
from .frames import Frame

_BOTTOM_FIELD_FIRST = (3, 5)  # as an AVFieldOrder
_MOST_STRETCH = 16  # a pixel aspect past this is a mistake


def read_display(stream: av.VideoStream, first: av.VideoFrame) -> Display:
    """How a file says that its frames are to be shown."""
    aspect = Fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    matrix = first.side_data.get("DISPLAYMATRIX")
    # A point (x, y) is shown at (a x + c y, b x + d y), which is taken to the nearest right angle.
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
    transposes = abs(b) + abs(c) > abs(a) + abs(d)
    return Display(
        height=first.height,
        width=first.width,
        pixel_aspect=aspect if 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH else Fraction(1),
        transposes=transposes,
        flips_rows=(b if transposes else d) < 0,
        flips_columns=(c if transposes else a) < 0,
        is_bottom_field_first=stream.codec_context.field_order in _BOTTOM_FIELD_FIRST,
        has_false_range=belies_its_range(first),
    )


def has_usable_times(track: Track, head: list[Frame]) -> bool:
    """False if few frames have a time, all have the same, or several fit in a tick of the clock."""
    if head[1].time is None and head[1].trouble is None:
        return False
    first, tick = head[0].slot, track.nanoseconds(1)
    if _outruns_clock(track) and first.time is not None and first.next - first.time <= tick:
        return False
    return head[0].time != head[1].time or first.next != FOREVER


def rate_of(track: Track, head: list[Frame]) -> Fraction:
    """The rate that a video states, or else the one at which it starts."""
    slot = head[-1].slot
    is_possible = track.stated_rate is not None and not _outruns_clock(track)
    if is_possible or not track.is_timed or slot.time is None or slot.next == FOREVER:
        return track.rate
    return Fraction(NANOSECONDS, slot.next - slot.time)


def rate_remarks(track: Track, source_fps: Fraction | None) -> frozenset[str]:
    """A remark if frames without times are spaced at a rate that may not be the one meant."""
    if track.is_timed or source_fps == track.rate or (track.stated_rate and not source_fps):
        return frozenset()
    rate = f"{float(track.rate):g} frames a second"
    if source_fps:
        return frozenset({f"The source of {{clips}} states {rate}, so --source-fps was not used"})
    return frozenset(
        {f"The source of {{clips}} states no rate; assumed {rate}. --source-fps sets another"}
    )


def _outruns_clock(track: Track) -> bool:
    """Whether the stated rate has several frames to a tick of a clock of milliseconds or finer."""
    return track.rate > 1000 and track.rate * track.time_base > 1


def nothing_decodes(track: Track, head: list[Frame]) -> FaultError:
    if track.container.kind == "mpegts" and is_scrambled(track.container.file):
        return encrypted()
    is_cut = any(frame.trouble == "truncated" for frame in head)
    if is_cut or is_cut_short(track.container.file, track.container.kind):
        return FaultError("truncated", "it is truncated before its first frame")
    codec = track.stream.codec_context.codec.canonical_name
    return FaultError("unreadable", f"no frame of its {codec} video decodes")
