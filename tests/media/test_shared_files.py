"""The real and the awkward files that lie beside the checkout."""

import json

import cv2
import numpy as np
import pytest

from clipshard.records.codecs import codec_of
from tests.media.running import WHOLE, decode, seconds

RIGHT_FRAMES = [
    ("long_gop.mp4", seconds(5, 6), {}, range(150, 180)),
    ("variable_rate.mkv", seconds(1, 2), {}, range(25, 34)),
    ("variable_rate.mkv", seconds(1, 2), {"fps": 10}, [25, 27, 30, 30, 31, 31, 32, 32, 33, 33]),
    ("starts_late.ts", seconds(1, 2), {}, range(25, 50)),
    ("millisecond_times.webm", WHOLE, {"fps": 30}, range(90)),
    ("millisecond_times.webm", WHOLE, {"fps": 10}, range(0, 90, 3)),
    ("mirrored.mp4", WHOLE, {}, range(10)),
    ("size_changes.ts", WHOLE, {}, range(40)),
    ("latin1_title.avi", WHOLE, {}, range(10)),
    ("raw_stream.h264", WHOLE, {}, range(30)),
    ("cover_art.mp4", WHOLE, {}, range(10)),
    ("cut_short.mp4", seconds(0, 1), {}, range(25)),
    ("damaged_middle.mp4", seconds(0, 1), {}, range(25)),
    ("damaged_middle.mp4", seconds(3, 4), {}, range(75, 100)),
]


def expected_videos(shared):
    return json.loads((shared / "videos" / "expected.json").read_text()).items()


@pytest.mark.parametrize(("name", "span", "options", "numbers"), RIGHT_FRAMES)
def test_awkward_files_give_their_right_frames(shared, name, span, options, numbers):
    clip = decode(shared / "faults" / name, span, **options)
    assert clip.numbers == list(numbers)
    assert clip.pixels.shape[1:] == (96, 192, 3)
    red, green, _ = clip.pixels[0, -3, 3]
    assert red > 150 > green


@pytest.mark.parametrize(("name", "count"), [("starts_late.ts", 100), ("raw_stream.h264", 30)])
def test_times_start_at_zero_whatever_the_clock(shared, name, count):
    assert decode(shared / "faults" / name).times == [40_000 * n for n in range(count)]


def test_late_audio_stays_on_its_frames(shared):
    audio = decode(shared / "faults" / "late_audio.mkv", audio=16000).audio
    assert len(audio) == 48_000
    assert not audio[:7900].any()
    assert np.argmax(np.abs(audio) > 0.05) == pytest.approx(32_000, abs=32)


@pytest.mark.parametrize("options", [{}, {"fps": 5}, {"num_frames": 2}])
@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("cut_short.mp4", "truncated", "truncated"),
        ("damaged_middle.mp4", "damaged", "damaged"),
        ("no_index.mp4", "truncated", "moov"),
        ("empty.mp4", "unreadable", "empty"),
        ("web_page.mp4", "unreadable", "web page"),
        ("playlist.mp4", "unreadable", "playlist"),
    ],
)
def test_broken_files_are_refused_with_their_cause(shared, name, kind, cause, options):
    fault = decode(shared / "faults" / name, **options)
    assert fault.kind == kind
    assert cause in fault.reason


@pytest.mark.slow
def test_real_videos_match_what_ffmpeg_decodes(shared):
    for name, expected in expected_videos(shared):
        clip = decode(shared / "videos" / name)
        if "rejected" in expected:
            assert expected["rejected"] in clip.reason
            continue
        (part,) = clip.parts
        stored, scale = (
            part.streams["video"],
            min(1, 256 / min(expected["height"], expected["width"])),
        )
        assert stored.count == expected["frames"], name
        assert stored.shape[0] == pytest.approx(expected["height"] * scale, abs=1), name
        assert stored.shape[1] == pytest.approx(expected["width"] * scale, abs=1), name
        evenly = (stored.count - 1) * 1e6 / part.frame_rate
        last = expected.get("last_timestamp_us", evenly)
        assert clip.times[-1] == pytest.approx(last, abs=1000), name
        for number, thumbnail in expected.get("thumbnails", {}).items():
            frame = stored.decode([int(number)])[0].astype(np.float32)
            small = cv2.resize(frame, (8, 8), interpolation=cv2.INTER_AREA).ravel()
            assert np.abs(small - list(bytes.fromhex(thumbnail))).mean() <= 3.5, name


@pytest.mark.slow
def test_real_videos_give_the_same_frames_however_they_are_reached(shared):
    for name, expected in expected_videos(shared):
        if "rejected" in expected:
            continue
        path = shared / "videos" / name
        whole = decode(path, number_frames=True, short_side=64, audio=8000)
        assert whole.source_frames == list(range(whole.parts[0].source_length)), name
        at_time = dict(zip(whole.times, whole.data, strict=True))
        late = seconds(whole.times[-len(whole.times) // 4] / 1e6)
        for span, options in [(late, {}), (WHOLE, {"fps": 4}), (late, {"num_frames": 3})]:
            clip = decode(path, span, short_side=64, audio=8000, **options)
            assert clip.data == [at_time[time] for time in clip.times], name


@pytest.mark.slow
def test_the_video_encoding_is_six_times_smaller_than_jpeg_within_two_decibels(shared):
    sizes, fidelities = {"jpeg": [], "video": []}, {"jpeg": [], "video": []}
    for name, expected in expected_videos(shared):
        if "rejected" in expected:
            continue
        (part,) = decode(shared / "videos" / name, encode=False).parts
        for encoding in sizes:
            rate = part.frame_rate
            stored = codec_of(encoding).encode(part.streams["video"], quality=90, frame_rate=rate)
            sizes[encoding].append(sum(map(len, stored.data)))
            fidelities[encoding].append(cv2.PSNR(stored.decode(), part.streams["video"].to_array()))
    assert sum(sizes["jpeg"]) >= 6 * sum(sizes["video"])
    assert np.mean(fidelities["video"]) >= np.mean(fidelities["jpeg"]) - 2
