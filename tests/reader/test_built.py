"""From a manifest, through a real build, to the reader."""

import numpy as np
import pytest

from clipshard import pipeline, reader
from tests.reader.numbered import read
from tests.support.videos import frame_numbers, write_video

FRAME_US = 40_000


def build(rows, folder, **options):
    result = pipeline.build(rows, folder, workers=1, **options)
    assert not result.rejections
    return reader.open_dataset(folder)


def test_real_files_give_their_frames_tokens_and_audio(shared, tmp_path):
    text = "set white with p two soon"
    rows = [
        {"id": "grid", "video": str(shared / "videos" / "id2_vcd_swwp2s.mpg"), "text": text},
        {"id": "late", "video": str(shared / "faults" / "late_audio.mkv"), "text": "beep"},
    ]
    data = build(rows, tmp_path / "out", tokenizer="chars", audio=16000, part_size=2, short_side=96)
    clips = {clip["id"]: clip for clip in read(data.videos())}

    grid = clips[b"grid"]
    assert (len(grid["video"]), grid["length"], grid["token_length"]) == (75, 75, 25)
    assert "".join(data.vocabulary[token] for token in grid["tokens"]) == text

    audio = clips[b"late"]["audio"]
    assert len(audio) == clips[b"late"]["audio_length"] == 48_000
    assert not audio[:7_900].any()
    assert abs(np.argmax(np.abs(audio) > 0.05) - 32_000) <= 32

    windows = read(data.windows(size=5, shift=5, keys=("id", "video", "audio")))
    late = {frame_numbers(video)[0]: sound for name, video, sound in windows if name == b"late"}
    np.testing.assert_array_equal(np.concatenate(list(late.values())), audio)
    assert min(first for first, sound in late.items() if np.abs(sound[32:-32]).max() > 0.05) == 50


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"fps": 10, "encoding": "video"}, [50, 52, 55, 57, 60, 62, 65, 67, 70, 72]),
        ({}, list(range(50, 75))),
        ({"num_frames": 5}, [52, 57, 62, 67, 72]),
    ],
)
def test_labels_tensors_and_audio_stay_on_their_frames(shared, tmp_path, options, numbers):
    row = {
        "video": str(shared / "faults" / "late_audio.mkv"),
        "frame_labels": [number % 7 for number in range(75)],
        "pose": [[number, -number] for number in range(75)],
    }
    rows = [row | {"id": "span", "start": 2, "end": 3}, row | {"id": "whole", "split": "val"}]
    data = build(rows, tmp_path / "out", frame_tensor="pose", audio=8000, part_size=0.2, **options)
    (clip,) = read(data.videos("train"))
    assert frame_numbers(clip["video"]) == numbers
    assert clip["timestamps"].tolist() == [number * FRAME_US for number in numbers]
    assert clip["frame_labels"].tolist() == [number % 7 for number in numbers]
    assert clip["pose"].tolist() == [[number, -number] for number in numbers]

    (whole,) = read(data.videos("val", keys=("timestamps", "audio")))
    start = (numbers[0] * FRAME_US - whole[0][0]) * 8000 // 1_000_000
    heard = whole[1][start : start + len(clip["audio"])]
    assert len(clip["audio"]) >= (numbers[-1] + 1 - numbers[0]) * 320
    np.testing.assert_allclose(clip["audio"][: len(heard)], heard, atol=0.02)


def test_the_copies_of_a_repeated_frame_share_its_sound(shared, tmp_path):
    row = {"video": str(shared / "faults" / "late_audio.mkv"), "start": 2, "end": 2.2}
    data = build([row], tmp_path / "out", fps=100, audio=8000, short_side=48)
    (whole,) = read(data.videos(keys="audio"))
    sounds = read(data.windows(size=2, shift=2, keys="audio"))
    assert [len(sound) for sound in sounds] == [160] * 10
    assert whole.any()
    np.testing.assert_array_equal(np.concatenate(sounds), whole)


def test_videos_built_with_num_frames_have_a_static_length(tmp_path):
    rows = [{"video": str(write_video(tmp_path / f"{n}.mp4", n))} for n in (2, 12)]
    data = build(rows, tmp_path / "out", num_frames=4, part_size=0.03)
    videos = data.videos(batch_size=2, keys="video")
    assert videos.element_spec.shape.as_list() == [None, 4, 48, 96, 3]
    assert sorted(map(frame_numbers, read(videos)[0])) == [[0, 0, 1, 1], [1, 4, 7, 10]]


def test_a_timeline_gives_every_window_its_target(tmp_path):
    video = str(write_video(tmp_path / "trial.mp4", 25))
    rows = [
        {"video": video, "label": "walk", "start": 0.2, "end": 0.4},
        {"video": video, "label": "run", "start": 0.6, "end": 1.0},
    ]
    data = build(rows, tmp_path / "out", timeline=True, background="idle", part_size=0.1)
    windows = read(data.windows(size=3, horizon=1, keys=("video", "target")))
    assert [frame_numbers(video) for video, _ in windows] == [[n, n + 1, n + 2] for n in range(22)]
    labels = ["idle"] * 5 + ["walk"] * 5 + ["idle"] * 5 + ["run"] * 10
    assert [data.frame_classes[target] for _, target in windows] == labels[3:]


def test_multi_hot_frame_labels_cross_parts_that_have_no_label(tmp_path):
    video = str(write_video(tmp_path / "trial.mp4", 20))
    rows = [
        {"video": video, "label": "a", "start": 0, "end": 0.16},
        {"video": video, "label": "b", "start": 0.12, "end": 0.2},
    ]
    data = build(rows, tmp_path / "out", timeline=True, multi_label="yes", part_size=0.05)
    labels = [[1, 0]] * 3 + [[1, 1], [0, 1]] + [[0, 0]] * 15
    assert np.array(read(data.windows(size=2, horizon=1, keys="target"))).tolist() == labels[2:]
    assert read(data.clips(num_frames=6, keys="frame_labels"))[0].tolist() == labels[7:13]


@pytest.mark.slow
def test_tensors_alone_grow_with_like(tmp_path):
    def row(name, label, rows):
        np.save(tmp_path / f"{name}.npy", np.full((rows, 2), 2**63 + rows, np.uint64))
        return {"id": name, "label": label, "feats": str(tmp_path / f"{name}.npy")}

    first, second = row("a", "zebra", 1), row("b", "ant", 3)
    build([first], tmp_path / "one", tensor="feats")
    build([first, second], tmp_path / "two", like=str(tmp_path / "one"))
    data = reader.open_dataset([tmp_path / "one", tmp_path / "two"])
    assert data.classes == ["zebra", "ant"]
    ((labels, feats),) = read(data.examples(batch_size=2, keys=("label", "feats")))
    assert labels.tolist() == [0, 1]
    assert feats[..., 0].tolist() == [[2**63 + 1, 0, 0], [2**63 + 3] * 3]
