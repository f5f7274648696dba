"""Real files, built with the default options and read with nothing but TensorFlow."""

import json

import cv2
import numpy as np
import pytest

from clipshard import pipeline
from tests.support.builds import numbers_by_id, rejected_rows


def parse(folder):
    import tensorflow as tf

    context = {"example/id": tf.io.FixedLenFeature([], tf.string)}
    lists = {
        "image/encoded": tf.io.FixedLenSequenceFeature([], tf.string),
        "image/timestamp": tf.io.FixedLenSequenceFeature([], tf.int64),
    }
    for record in tf.data.TFRecordDataset(list(map(str, folder.glob("*.tfrecord")))):
        clip, frames = tf.io.parse_single_sequence_example(record, context, lists)
        yield (
            clip["example/id"].numpy().decode(),
            frames["image/timestamp"].numpy(),
            lambda index, images=frames["image/encoded"]: tf.io.decode_jpeg(images[index]).numpy(),
        )


def test_real_videos_match_what_ffmpeg_decodes(shared, tmp_path):
    expected = json.loads((shared / "videos" / "expected.json").read_text())
    pipeline.build([{"video": name} for name in expected], tmp_path, video_root=shared / "videos")
    (rejected,) = rejected_rows(tmp_path)
    assert expected.pop(rejected["id"])["rejected"] in rejected["reason"]
    for name, timestamps, frame_at in parse(tmp_path):
        right = expected.pop(name)
        assert (len(timestamps), timestamps[0]) == (right["frames"], 0), name
        if "last_timestamp_us" in right:
            assert timestamps[-1] == pytest.approx(right["last_timestamp_us"], abs=1000), name
        scale = min(1, 256 / min(right["height"], right["width"]))
        size = (right["height"] * scale, right["width"] * scale)
        assert frame_at(0).shape[:2] == pytest.approx(size, abs=1), name
        for index, thumbnail in right.get("thumbnails", {}).items():
            frame = frame_at(int(index)).astype(np.float32)
            small = cv2.resize(frame, (8, 8), interpolation=cv2.INTER_AREA).ravel()
            assert np.abs(small - list(bytes.fromhex(thumbnail))).mean() <= 3.5, (name, index)
    assert not expected


def test_awkward_videos_are_kept_or_rejected_clip_by_clip(shared, tmp_path):
    right = {
        ("long_gop.mp4", 5, 6): range(150, 180),
        ("variable_rate.mkv", 1, 2): range(25, 34),
        ("starts_late.ts", 1, 2): range(25, 50),
        ("millisecond_times.webm", None, None): range(90),
        ("mirrored.mp4", None, None): range(10),
        ("size_changes.ts", None, None): range(40),
        ("latin1_title.avi", None, None): range(10),
        ("raw_stream.h264", None, None): range(30),
        ("cover_art.mp4", None, None): range(10),
        ("cut_short.mp4", None, None): "truncated",
        ("cut_short.mp4", 0, 1): range(25),
        ("damaged_middle.mp4", None, None): "damaged",
        ("damaged_middle.mp4", 0, 1): range(25),
        ("damaged_middle.mp4", 3, 4): range(75, 100),
        ("no_index.mp4", None, None): "moov",
        ("empty.mp4", None, None): "empty",
        ("web_page.mp4", None, None): "web page",
        ("playlist.mp4", None, None): "other files",
    }
    rows = [{"id": str(key), "video": key[0], "start": key[1], "end": key[2]} for key in right]
    pipeline.build(rows, tmp_path, video_root=shared / "faults")
    kept = numbers_by_id(tmp_path)
    reasons = {row["id"]: row["reason"] for row in rejected_rows(tmp_path)}
    assert kept == {str(key): list(it) for key, it in right.items() if isinstance(it, range)}
    for key, cause in right.items():
        assert isinstance(cause, range) or cause in reasons[str(key)]
