"""What a stream says only once still holds after a seek, or a pass over its packets."""

import av
import numpy as np
import pytest

from tests.media.making import Kind, numbered, write
from tests.media.running import decode, frames, seconds
from tests.media.test_source import assert_like_png

LATE = [(frames(30, 34), {}), (seconds(3, 3.4), {}), (seconds(3, 3.4), {"num_frames": 4})]


def write_paletted(path, palettes):
    """Frame n is all colour n of its own palette, at 10 a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("rawvideo", rate=10)
        stream.height, stream.width, stream.pix_fmt = 24, 32, "pal8"
        for number, grays in enumerate(palettes):
            palette = np.stack([np.full(256, 255), grays, grays, grays], 1).astype(np.uint8)
            indices = np.full((24, 32), number, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray((indices, palette), "pal8")))
    return path


@pytest.mark.parametrize(("span", "options"), LATE)
def test_a_palette_in_the_first_packet_colours_late_frames(shared, span, options):
    clip = decode(shared / "misreads/palette/gray8.avi", span, encoding="raw", **options)
    assert clip.pixels[:, 0, 0, 0].tolist() == [190, 195, 200, 205]


@pytest.mark.parametrize(("span", "options"), LATE)
def test_a_palette_that_changes_midway_colours_the_frames_after_it(tmp_path, span, options):
    path = write_paletted(tmp_path / "a.avi", [np.arange(256)] * 5 + [255 - np.arange(256)] * 35)
    clip = decode(path, span, encoding="raw", **options)
    assert clip.pixels[:, 0, 0, 0].tolist() == [225, 224, 223, 222]


def join_in_one_track(path, sources):
    """An MP4 with a sample description for each source."""
    with av.open(str(path), "w") as new:
        stream, offset = None, 0
        for source in sources:
            with av.open(str(source)) as old:
                video = old.streams.video[0]
                packets = [each for each in old.demux(video) if each.size]
                if stream is not None:
                    header = video.codec_context.extradata
                    kind = av.packet.packet_sidedata_type_from_literal("new_extradata")
                    change = av.packet.PacketSideData(kind, len(header))
                    change.update(header)
                    packets[0].set_sidedata(change)
                stream = stream or new.add_stream_from_template(video)
                for packet in packets:
                    packet.stream = stream
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    new.mux(packet)
                offset += video.duration
    return path


@pytest.mark.parametrize("options", [{}, {"num_frames": 5}, {"number_frames": True}])
def test_parameter_sets_that_change_midway_hold_after_a_seek(tmp_path, options):
    first = write(tmp_path / "1.mp4", numbered(24), Kind(options={"x264-params": "bframes=0"}))
    other = Kind(options={"x264-params": "bframes=0:cabac=0"})
    second = write(tmp_path / "2.mp4", numbered(100, first=24), other)
    path = join_in_one_track(tmp_path / "both.mp4", [first, second])
    assert decode(path, seconds(4, 4.2), **options).numbers == [100, 101, 102, 103, 104]


def test_a_kept_gop_has_the_unchanged_parameter_sets_that_came_with_a_new_one(tmp_path):
    kind = Kind(options={"x264-params": "bframes=0:scenecut=0"})
    first = write(tmp_path / "1.mp4", numbered(12), kind)
    larger = write(tmp_path / "2.mp4", numbered(24, 96, 192, first=12), kind)
    path = join_in_one_track(tmp_path / "both.mp4", [first, larger])
    _, late = assert_like_png(path, seconds(0, 1), frames(26, 29))
    assert late.numbers == [26, 27, 28]
