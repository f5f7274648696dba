"""Gray of limited range, deep samples, and files with several video tracks."""

import av
import numpy as np
import pytest

from tests.media.making import X265, Kind, numbered, write
from tests.media.running import decode


def write_gray(path, values, form, color_range=0):
    """One lossless frame, with a band for each value."""
    plane = np.repeat(np.array([values], np.uint8 if form == "gray" else np.uint16), 16, 1)
    frame = av.VideoFrame.from_ndarray(np.repeat(plane, 16, 0), form)
    frame.color_range = color_range

    def tag(stream):
        stream.codec_context.color_range = color_range

    return write(path, [frame], Kind("ffv1", pix_fmt=form), prepare=tag)


def test_the_shared_monochrome_video_is_black_and_white(shared):
    pixels = decode(shared / "misreads/gray_range/hevc.mp4", encoding="raw").pixels
    assert [np.unique(frame).tolist() for frame in pixels] == [[0], [255]]


@pytest.mark.parametrize(("form", "scale"), [("gray", 1), ("gray10le", 4), ("gray16le", 256)])
@pytest.mark.parametrize("color", ["rgb", "gray"])
def test_gray_of_limited_range_is_widened(tmp_path, form, scale, color):
    path = write_gray(tmp_path / "a.mkv", [scale * n for n in (8, 16, 126, 235, 243)], form, 1)
    row = decode(path, encoding="raw", color=color).pixels[0, 0, ::16, 0]
    assert row.tolist() == [0, 0, 128, 255, 255]


def test_gray_that_only_its_encoder_calls_limited_is_kept(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
    images = (ramp, ramp // 2 + 64, ramp)  # with fewer than three, x265 gives packets random times
    pictures = [av.VideoFrame.from_ndarray(each, "gray") for each in images]
    clip = decode(write(tmp_path / "a.mp4", pictures, Kind("libx265", X265, "gray")))
    rows = clip.pixels[:2, 32, [8, 64, 245], 0]
    np.testing.assert_allclose(rows, [[8, 64, 245], [68, 96, 186]], atol=3)
    assert ["tagged as limited" in remark for remark in clip.parts[0].remarks] == [True]


@pytest.mark.parametrize("color_range", [0, 2])
def test_other_gray_is_kept(tmp_path, color_range):
    path = write_gray(tmp_path / "a.mkv", [0, 16, 235], "gray", color_range)
    assert decode(path, encoding="raw").pixels[0, 0, ::16, 0].tolist() == [0, 16, 235]


@pytest.mark.parametrize(
    ("form", "values", "is_noted"),
    [
        ("gray16le", [0, 4095], True),
        ("gray16le", [29_000, 31_000], True),
        ("gray12le", [10, 200], True),
        ("gray16le", [0, 40_000], False),
        ("gray12le", [10, 3000], False),
        ("gray", [1, 2], False),
    ],
)
def test_deep_values_that_fill_little_of_their_range_are_noted(tmp_path, form, values, is_noted):
    remarks = decode(write_gray(tmp_path / "a.mkv", values, form)).parts[0].remarks
    assert any("little of their range" in each for each in remarks) == is_noted


def test_check_notes_the_shared_depth_video_and_tracks(shared, command, tmp_path):
    videos = [shared / "misreads" / name for name in ("deep/mm.mkv", "tracks/a.mkv")]
    (tmp_path / "m.csv").write_text("\n".join(["video", *map(str, videos)]))
    result = command("check", tmp_path / "m.csv")
    said = " ".join((result.out + result.err).split())
    assert "1 clip starts with 16-bit values" in said
    assert "1 clip has 2 video tracks; took track 0 (48x64)" in said


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "ffv1"), ("mov", "png")])
def test_colour_is_taken_over_a_larger_depth_track_that_comes_first(tmp_path, suffix, codec):
    forms = ("gray16be", "rgb24") if codec == "png" else ("gray16le", "bgr0")
    with av.open(str(path := tmp_path / f"a.{suffix}"), "w") as container:
        depth, colour = (container.add_stream(codec, rate=25) for _ in range(2))
        depth.height, depth.width, depth.pix_fmt = 128, 128, forms[0]
        colour.height, colour.width, colour.pix_fmt = 48, 96, forms[1]
        for picture in numbered(3):
            far = av.VideoFrame.from_ndarray(np.full((128, 128), 900, np.uint16), "gray16be")
            container.mux(depth.encode(far))
            container.mux(colour.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
    clip = decode(path)
    assert clip.numbers == [0, 1, 2]
    (remark,) = clip.parts[0].remarks
    assert "took track 1" in remark


def test_a_second_audio_track_is_noted_only_with_audio(tmp_path):
    def add_track(stream):
        stream.container.add_stream("pcm_s16le", rate=8000, layout="mono")

    sound = ("pcm_s16le", 8000, [(0, np.zeros((1, 2048)))])
    path = write(tmp_path / "a.mkv", numbered(3), prepare=add_track, sound=sound)
    (remark,) = decode(path, audio=8000).parts[0].remarks
    assert "several audio tracks" in remark
    assert not decode(path).parts[0].remarks
