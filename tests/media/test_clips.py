"""Which frames a clip takes, and how it is cut into parts."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipshard.errors import Fault
from clipshard.media.decode import runs
from clipshard.media.decode.video import VideoFile
from clipshard.records.codecs import codec_of
from clipshard.records.codecs.jpeg import Jpeg
from clipshard.records.spans import MOST_SLACK_US, Span
from tests.media.making import numbered, write
from tests.media.running import decode, decode_all, frames, local_files, request_for, seconds

FRAME_MB = 48 * 96 * 3 / 1e6
UNEVEN_MS = np.cumsum([0, *np.random.default_rng(1).choice([17, 33, 34, 40, 250], 79)]).tolist()

times = st.integers(0, 7000).map(lambda ms: Fraction(ms, 1000)) | st.sampled_from(UNEVEN_MS).map(
    lambda ms: Fraction(2 * ms + 1, 2000)
)
spans = st.builds(
    lambda start, length: Span(start, length and start + length),
    times,
    st.none() | st.integers(1, 3000).map(lambda ms: Fraction(ms, 1000)),
)
samplings = st.sampled_from([{}, {"fps": 3}, {"fps": 29.97}, {"num_frames": 1}, {"num_frames": 7}])


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    return write(tmp_path_factory.mktemp("uneven") / "a.mkv", numbered(80), times=UNEVEN_MS)


def right_numbers(span, fps=None, num_frames=None):
    """The rules of time, spelled out as plainly as they can be."""
    stamps, slack = np.array(UNEVEN_MS) * 1000, Fraction(999, 10**6)
    inside = np.flatnonzero(span.holds(stamps, None, MOST_SLACK_US)).tolist()
    if not inside or not (fps or num_frames):
        return inside
    end = min(span.end or 99, Fraction(UNEVEN_MS[-1] + 40, 1000))
    if fps:
        ticks = [span.start + k / Fraction(str(fps)) for k in range(300)]
        ticks = [tick for tick in ticks if tick < end - slack] or ticks[:1]
    else:
        step = max(end - span.start, 0) / num_frames
        ticks = [span.start + (k + Fraction(1, 2)) * step for k in range(num_frames)]
    return [
        max((n for n in inside if Fraction(UNEVEN_MS[n], 1000) <= tick + slack), default=inside[0])
        for tick in ticks
    ]


@given(st.lists(spans, min_size=1, max_size=4), samplings)
def test_each_clip_of_a_run_takes_the_frames_that_the_rules_give(uneven, spans, sampling):
    found = decode_all(uneven, *spans, number_frames=True, part_size=9 * FRAME_MB, **sampling)
    for span, clip in zip(spans, found, strict=True):
        if not (numbers := right_numbers(span, **sampling)):
            assert clip.kind == "empty_span"
            continue
        assert clip.numbers == clip.source_frames == numbers
        assert clip.times == [1000 * UNEVEN_MS[number] for number in numbers]


def test_parts_are_cut_by_decoded_size_and_tile_the_span(video_of):
    clip = decode(video_of("h264.mp4"), seconds(0.99, 2), part_size=10.5 * FRAME_MB)
    assert [part.streams["video"].count for part in clip.parts] == [10, 10, 5]
    bounds = [(part.start_us, part.end_us) for part in clip.parts]
    assert bounds == [(990_000, 1_400_000), (1_400_000, 1_800_000), (1_800_000, 2_000_000)]
    assert len(decode(video_of("h264.mp4"), frames(0, 3), part_size=0.001).parts) == 3


def test_a_clip_that_fills_its_last_part_has_no_empty_one(video_of):
    clip = decode(video_of("h264.mp4"), frames(0, 20), part_size=10.5 * FRAME_MB)
    assert [part.streams["video"].count for part in clip.parts] == [10, 10]


@pytest.mark.parametrize(
    ("span", "is_clamped"),
    [
        (seconds(9, 11), True),
        (seconds(9, 10), False),
        (seconds(9, 10.0005), False),
        (seconds(9), False),
        (seconds(9, 10**30), True),
        (frames(225, 251), True),
        (frames(225, 250), False),
    ],
)
def test_an_end_past_the_video_is_clamped(video_of, span, is_clamped):
    clip = decode(video_of("h264.mp4"), span)
    assert clip.numbers == list(range(225, 250))
    assert (clip.parts[0].end_us, clip.parts[0].is_clamped) == (10_000_000, is_clamped)


@pytest.mark.parametrize("options", [{}, {"fps": 5}, {"num_frames": 3}])
@pytest.mark.parametrize(
    ("span", "cause"),
    [
        (seconds(10, 11), "at 10.00 s"),
        (seconds(10**30), "at 10.00 s"),
        (seconds(1.01, 1.02), "no frame"),
        (frames(250, 260), "250 frames"),
    ],
)
def test_a_span_with_no_frame_is_refused(video_of, span, cause, options):
    fault = decode(video_of("h264.mp4"), span, **options)
    assert fault.kind == "empty_span"
    assert cause in fault.reason


def test_clips_end_in_the_order_of_their_ends(video_of):
    spans = seconds(0), seconds(1, 3), seconds(0, 3), seconds(1.01, 1.02), seconds(50, 60)
    answers = runs.decode_run(request_for(video_of("h264.mp4"), *spans), local_files())
    assert [span for span, _ in answers] == [3, 1, 2, 4, 0]


def test_a_sampled_clip_reports_the_rate_of_its_ticks(video_of):
    assert decode(video_of("h264.mp4"), fps=12.5).parts[0].frame_rate == 12.5
    assert decode(video_of("h264.mp4"), seconds(0, 2), num_frames=8).parts[0].frame_rate == 4


def test_overlapping_clips_share_each_encoded_frame(video_of, monkeypatch):
    calls, encode = [], Jpeg.prepare
    monkeypatch.setattr(Jpeg, "prepare", lambda *a, **k: calls.append(1) or encode(*a, **k))
    decode_all(video_of("h264.mp4"), seconds(0, 2), seconds(1, 3), seconds(1, 3), fps=50)
    assert len(calls) == 75


@pytest.mark.parametrize("encoding", ["jpeg", "png", "raw", "video"])
@pytest.mark.parametrize("options", [{}, {"color": "gray"}, {"size": "31x45", "fit": "pad"}])
def test_encoding_later_gives_the_same_bytes(video_of, encoding, options):
    path, options = video_of("h264.mp4"), {"encoding": encoding, **options}
    (now,) = decode(path, seconds(1, 2), **options).parts
    (part,) = decode(path, seconds(1, 2), encode=False, **options).parts
    pictures = pickle.loads(pickle.dumps(part.streams["video"]))
    assert now.streams["video"] == codec_of(encoding).encode(pictures, quality=90, frame_rate=25)


def test_a_video_is_counted_once_for_its_runs_unless_it_changes(tmp_path, monkeypatch):
    scans, table = [], VideoFile.table
    monkeypatch.setattr(VideoFile, "table", lambda self: scans.append(1) or table(self))
    path = write(tmp_path / "a.mp4", numbered(20))
    assert [decode(path, frames(n, n + 1)).numbers for n in (3, 9)] == [[3], [9]]
    assert len(scans) == 1
    write(path, numbered(30))
    assert not isinstance(decode(path, frames(25, 26)), Fault)
