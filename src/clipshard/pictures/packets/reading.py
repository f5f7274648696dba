"""The pixels of some frames of an MP4 that has a packet table. Damage raises `ValueError`."""

from collections.abc import Callable, Iterator, Sequence

import av

from clipshard.pictures.convert.converter import FrameConverter
from clipshard.pictures.convert.display import Display
from clipshard.pictures.ycbcr import Pixels, to_pixels
from .playing import PacketPlayer, needed_rows, split_runs
from .table import LOOK_AHEAD, DecoderSetup, Extent, FramePlace, PacketTable
from .trail import TRAIL, ReadStop

_Convert = Callable[[av.VideoFrame], Pixels]


def read_pixels(
    table: PacketTable, numbers: Sequence[int], *, is_gray: bool
) -> Iterator[tuple[int, Pixels]]:
    """Each of the ascending frames as `[H, W, C]`, converted as a lossless build does it."""
    setup, places = table.setup(), table.places(numbers)
    convert, runs = _converter(setup, is_gray), split_runs(places)
    if followed := _follow(table, setup, runs, convert):
        return followed
    player = PacketPlayer(setup)
    return ((number, convert(image)) for run in runs for number, image in player.play(table, run))


def needed_extents(table: PacketTable, numbers: Sequence[int]) -> list[Extent]:
    """The packets that `read_pixels` is likely to ask for, were it called now."""
    extents = []
    for run in split_runs(table.places(numbers)):
        before = TRAIL.nearest(table.identity, run[-1])
        first = before.last.packet if before else run[0].start
        extents += [row.extent for row in needed_rows(table, run, first).values()]
    return extents


def widest_extent(table: PacketTable, first: int, last: int) -> Extent:
    """All that `read_pixels` may ask of the packets, for any frames from `first` to `last`."""
    (_, start, _), (_, _, packet) = table.places([first, last])
    stop = min(packet + 3 * LOOK_AHEAD, table.packets)  # an earlier frame may be decoded later
    return table.rows(start, start + 1)[0].offset, table.rows(stop - 1, stop)[0].extent[1]


def _converter(setup: DecoderSetup, is_gray: bool) -> _Convert:
    size = setup.shown_height, setup.shown_width
    display = Display(
        height=setup.height,
        width=setup.width,
        is_bottom_field_first=setup.is_bottom_field_first,
        has_false_range=setup.has_false_range,
    )
    converter = FrameConverter(display, size, size, is_gray=is_gray, keeps_planes=False)

    def convert(image: av.VideoFrame) -> Pixels:
        try:
            return to_pixels(converter.convert(image))
        except av.FFmpegError as error:
            raise ValueError(f"packet {image.pts} cannot be converted ({error.strerror})") from None

    return convert


def _follow(
    table: PacketTable, setup: DecoderSetup, runs: list[list[FramePlace]], convert: _Convert
) -> Iterator[tuple[int, Pixels]] | None:
    """The frames, if this read is one of a series. It then leaves its decoder to the next."""
    stop, paused = ReadStop(table.identity, runs[-1][-1]), None
    try:
        if not (before := TRAIL.follow(runs[0][0], stop, setup.height * setup.width or 1)):
            return None
        player = before.player.result() or PacketPlayer(setup)
        images = [each for run in runs for each in player.play(table, run, pauses=run is runs[-1])]
        # The next read may take the last image too, and PyAV changes its tags while converting it.
        last = images[-1][1]
        pixels, paused = convert(last), player
    except ValueError:  # the damage may lie past these frames, so a plain read has the last word
        return None
    finally:
        stop.player.set_result(paused)
    return ((number, pixels if image is last else convert(image)) for number, image in images)
