"""The pixels of some frames of an MP4 that has a packet table. Damage raises `ValueError`."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import av

from clipshard.pictures.convert.converter import FrameConverter
from clipshard.pictures.convert.display import Display
from clipshard.pictures.ycbcr import Pixels, to_pixels
from .playing import PacketPlayer, needed_rows, split_runs
from .table import LOOK_AHEAD, DecoderSetup, Extent, FramePlace, PacketTable
from .trail import TRAIL, ReadStop


def read_pixels(
    table: PacketTable, numbers: Sequence[int], *, is_gray: bool
) -> Iterator[tuple[int, Pixels]]:
    """Each of the ascending frames as `[H, W, C]`, converted as a lossless build does it."""
    setup = table.setup()
    size = setup.shown_height, setup.shown_width
    display = Display(
        height=setup.height,
        width=setup.width,
        is_bottom_field_first=setup.is_bottom_field_first,
        has_false_range=setup.has_false_range,
    )
    converter = FrameConverter(display, size, size, is_gray=is_gray, keeps_planes=False)
    for number, image in _read_images(table, setup, table.places(numbers)):
        try:
            yield number, to_pixels(converter.convert(image))
        except av.FFmpegError as error:
            raise ValueError(f"frame {number} cannot be converted ({error.strerror})") from None


def needed_extents(table: PacketTable, numbers: Sequence[int]) -> list[Extent]:
    """The packets that `read_pixels` is likely to ask for, were it called now."""
    extents = []
    for run in split_runs(table.places(numbers)):
        before = TRAIL.nearest(table.digest, run[-1])
        first = before.last.packet if before else run[0].start
        extents += [row.extent for row in needed_rows(table, run, first).values()]
    return extents


def widest_extent(table: PacketTable, first: int, last: int) -> Extent:
    """All that `read_pixels` may ask of the packets, for any frames from `first` to `last`."""
    (_, start, _), (_, _, packet) = table.places([first, last])
    stop = min(packet + 3 * LOOK_AHEAD, table.packets)  # an earlier frame may be decoded later
    return table.rows(start, start + 1)[0].offset, table.rows(stop - 1, stop)[0].extent[1]


def _read_images(
    table: PacketTable, setup: DecoderSetup, places: list[FramePlace]
) -> Iterable[tuple[int, av.VideoFrame]]:
    runs, stop = split_runs(places), ReadStop(table.digest, places[-1])
    paused = None
    try:
        if before := TRAIL.follow(places[0], stop, setup.height * setup.width or 1):
            # Damage that it meets may lie past these frames, so a plain read has the last word.
            with contextlib.suppress(ValueError):
                player = before.player.result() or PacketPlayer(setup)
                images = [
                    image
                    for run in runs
                    for image in player.play(table, run, pauses=run is runs[-1])
                ]
                paused = player
                return images
    finally:
        stop.player.set_result(paused)
    player = PacketPlayer(setup)
    return (image for run in runs for image in player.play(table, run))
