"""The boxes that describe an MP4's only track to a player, by ISO/IEC 14496-12.

FFmpeg's muxer does not serve. Through PyAV it cannot hide the packets after a clip's last frame,
nor put the packet table before the packets, and a record's bytes would change with its version.
"""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .table import DecoderSetup

_MICROSECONDS = 1_000_000
_LONGEST_STEP = 2**31 - 1  # ticks
_VERSION_1 = 1 << 24  # which has times of 64 bits
_UNTURNED = struct.pack(">9I", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
_UNDETERMINED = 0x55C4  # as a language
_FULL_RANGE = 2  # as an AVColorRange


class TrackSamples(NamedTuple):
    """Packets that lie end to end from `offset`, and their display times in microseconds.

    A player shows the stretch from time 0 to `end_us`. `starts` are the key frames' numbers.
    """

    offset: int
    sizes: ArrayLike
    times_us: NDArray[np.int64]
    starts: NDArray[np.int64]
    end_us: int


def box(kind: bytes, *contents: bytes) -> bytes:
    return b"".join([(8 + sum(map(len, contents))).to_bytes(4), kind, *contents])


def movie_box(setup: DecoderSetup, config: bytes, samples: TrackSamples, period_us: int) -> bytes:
    """The box `moov`. `config` is the codec's own box, and `period_us` a frame's usual length."""
    tick_us = 1
    while np.diff(np.sort(samples.times_us)).max(initial=period_us) > _LONGEST_STEP * tick_us:
        tick_us *= 10
    scale, length = max(1, _MICROSECONDS // tick_us), max(1, samples.end_us // tick_us)
    shown = samples.times_us // tick_us
    # Packets are decoded at the times at which some frame is shown, and none after its own.
    order = np.arange(len(shown))
    decoded = np.maximum.accumulate(np.sort(shown) - order) + order
    decoded -= (decoded - shown).max()
    steps = np.append(np.diff(decoded), max(1, period_us // tick_us))
    table = box(
        b"stbl",
        box(b"stsd", _numbers("II", 0, 1), _sample_entry(setup, config)),
        _listing(b"stts", _runs(steps)),
        _listing(b"ctts", _runs(shown - decoded)) if (shown != decoded).any() else b"",
        _listing(b"stss", samples.starts + 1),
        _listing(b"stsc", [[1, len(shown), 1]]),
        _listing(b"stsz", samples.sizes, bytes(4)),
        _listing(b"stco", [samples.offset]),
    )
    places = box(b"dinf", box(b"dref", _numbers("II", 0, 1), box(b"url ", _numbers("I", 1))))
    media = box(
        b"mdia",
        box(b"mdhd", _numbers("I16xIQH2x", _VERSION_1, scale, steps.sum(), _UNDETERMINED)),
        box(b"hdlr", bytes(8), b"vide", bytes(13)),
        box(b"minf", box(b"vmhd", _numbers("I8x", 1)), places, table),
    )
    size = _numbers("H2xH2x", setup.shown_width, setup.shown_height)
    track = box(
        b"trak",
        box(b"tkhd", _numbers("I16xI4xQ16x", _VERSION_1 | 3, 1, length), _UNTURNED, size),
        box(b"edts", box(b"elst", _numbers("IIQqH2x", _VERSION_1, 1, length, -decoded[0], 1))),
        media,
    )
    header = _numbers("I16xIQIH10x", _VERSION_1, scale, length, 1 << 16, 1 << 8)
    return box(b"moov", box(b"mvhd", header, _UNTURNED, _numbers("24xI", 2)), track)


def _sample_entry(setup: DecoderSetup, config: bytes) -> bytes:
    dots_an_inch = 72 << 16
    picture = setup.width, setup.height, dots_an_inch, dots_an_inch
    colours = setup.color_primaries, setup.color_trc, setup.colorspace
    is_full_range = setup.color_range == _FULL_RANGE
    return box(
        b"mp4v" if setup.entry == b"m2v1" else setup.entry,
        _numbers("6xH16xHHII4xH32xHh", 1, *picture, 1, 24, -1),
        config,
        box(b"colr", b"nclx", _numbers("3HB", *colours, is_full_range << 7)),
        box(b"pasp", _numbers("II", setup.shown_width, setup.width)),
    )


def _numbers(layout: str, *values: Any) -> bytes:
    return struct.pack(">" + layout, *values)


def _listing(kind: bytes, rows: ArrayLike, before: bytes = b"") -> bytes:
    array = np.asarray(rows).astype(">u4")
    return box(kind, bytes(4), before, len(array).to_bytes(4), array.tobytes())


def _runs(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """The length and the value of each run of equal ones."""
    firsts = np.flatnonzero(np.diff(values, prepend=-1))
    return np.column_stack([np.diff(firsts, append=len(values)), values[firsts]])
