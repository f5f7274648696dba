import gc
import logging
import os
import signal
import sys

import psutil
import pytest

from clipshard import pipeline
from clipshard.pipeline.runners import launch
from clipshard.planning import catalog
from clipshard.records.dataset import load_index, load_info
from tests.support.builds import (
    numbers_by_id,
    records_of,
    rejected_rows,
    shard_digests,
    write_corpus,
    write_manifest,
)
from tests.support.videos import write_video


@pytest.mark.parametrize("encoding", ["jpeg", "png", "raw", "video"])
def test_every_clip_is_written_once_with_its_frames(corpus, tmp_path, encoding):
    result = pipeline.build(corpus, tmp_path, encoding=encoding, shards=2, part_size=0.1)
    assert numbers_by_id(tmp_path) == {
        f"v{n}": list(range(100 * n, 100 * n + 10 + n)) for n in range(6)
    }
    assert (result.splits, result.frames, result.rejections) == ({"train": 6}, 75, [])
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "dataset.json",
        "index",
        "rejected.jsonl",
        "sources",
        "train-00000-of-00002.tfrecord",
        "train-00001-of-00002.tfrecord",
    ]


def test_the_dataset_describes_itself(corpus, tmp_path):
    pipeline.build(corpus, tmp_path, size="24x32", color="gray", shards=1, part_size=0.005)
    info = load_info(str(tmp_path))
    video, (shard,) = info.schema.streams[0], info.splits["train"].shards
    assert (video.height, video.width, video.channels) == (24, 32, 1)
    assert (info.names.classes, info.splits["train"].class_counts) == (("cat", "dog"), (3, 3))
    index = {entry.id: entry for entry in load_index(str(tmp_path), shard)}
    assert [part.frames for part in index["v5"].parts] == [6, 6, 3]
    assert [(r.part.number, r.part.first_frame) for r in records_of(tmp_path) if r.id == "v5"] == [
        (0, 0),
        (1, 6),
        (2, 12),
    ]
    assert max(entry.offset + entry.bytes for entry in index.values()) == shard.bytes


def test_any_number_of_workers_writes_the_same_bytes(corpus, tmp_path):
    runs = [
        {"workers": 1},
        {"workers": 2},
        {"workers": 3},
        {"beam_args": ["--runner=DirectRunner"]},
    ]
    for n, options in enumerate(runs):
        pipeline.build(corpus, tmp_path / str(n), shards=4, **options)
        assert shard_digests(tmp_path / str(n)) == shard_digests(tmp_path / "0")


def test_class_indices_are_the_same_in_every_split(corpus, tmp_path):
    rows = [
        {"video": "v0.mp4", "label": "ant", "split": "train"},
        {"video": "v1.mp4", "label": "bee", "split": "train"},
        {"video": "v2.mp4", "label": "bee", "split": "val"},
    ]
    pipeline.build(rows, tmp_path, video_root=corpus.parent)
    assert [record.labels for record in records_of(tmp_path, "val")] == [(1,)]


def test_bad_rows_are_listed_and_can_be_added_once_mended(tmp_path):
    manifest = write_corpus(tmp_path, videos=4)
    (tmp_path / "v1.mp4").write_text("<html>404</html>")
    (tmp_path / "v2.mp4").unlink()
    result = pipeline.build(manifest, tmp_path / "out")
    assert {(each.kind, each.source[-12:]) for each in result.rejections} == {
        ("unreadable", "labels.csv:3"),
        ("missing", "labels.csv:4"),
    }
    assert set(numbers_by_id(tmp_path / "out")) == {"v0", "v3"}

    write_corpus(tmp_path, videos=4)
    pipeline.build(tmp_path / "out" / "rejected.jsonl", tmp_path / "more", like=tmp_path / "out")
    assert {each.id: each.labels for each in records_of(tmp_path / "more")} == {
        "v1": (1,),
        "v2": (0,),
    }


def test_too_many_missing_videos_stop_the_job_before_it_starts(tmp_path):
    manifest = write_manifest(tmp_path / "labels.csv", [{"video": f"{n}.mp4"} for n in range(12)])
    write_video(tmp_path / "11.mp4")
    with pytest.raises(pipeline.ManifestError, match="11 of 12 rows") as caught:
        pipeline.build(manifest, tmp_path / "out")
    assert str(tmp_path / "0.mp4") in str(caught.value)
    assert not (tmp_path / "out").exists()


def test_a_job_with_no_clip_left_fails(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(pipeline.TooManyRejectedError, match="no clip is left"):
        pipeline.build([{"video": str(tmp_path / "a.mp4")}], tmp_path / "out")
    assert not (tmp_path / "out" / "dataset.json").exists()
    assert len(rejected_rows(tmp_path / "out")) == 1


def test_the_notes_count_clamped_silent_and_too_short_clips(corpus, tmp_path):
    rows = [
        {"video": "v0.mp4", "start": 0, "end": 9, "text": "abcdefghij"},  # ten frames are enough
        {"video": "v1.mp4", "text": "aabbccdd"},  # eleven frames, and twelve are needed
    ]
    options = {"video_root": corpus.parent, "audio": 8000, "tokenizer": "chars"}
    notes = "\n".join(pipeline.build(rows, tmp_path, **options).notes)
    assert "1 clip ran past the end" in notes
    assert "2 clips had no sound" in notes
    assert "1 clip had fewer frames than CTC needs" in notes


def test_the_catalog_is_made_once(corpus, tmp_path, monkeypatch):
    made, make = [], catalog._Cataloguer.make
    monkeypatch.setattr(catalog._Cataloguer, "make", lambda self: made.append(1) or make(self))
    assert pipeline.build(corpus, tmp_path).clips == 6
    assert made == [1]


def test_progress_rises_to_the_total(corpus, tmp_path):
    seen = []
    pipeline.build(corpus, tmp_path, progress=seen.append)
    assert [each.done for each in seen] == sorted(each.done for each in seen)
    assert seen[-1] == pipeline.Progress(total=6, done=6, frames=75)


@pytest.mark.usefixtures("cold_decoders")
def test_the_caller_is_left_as_it_was(corpus, tmp_path, monkeypatch, capfd):
    def state():
        children = set(psutil.Process().children(recursive=True))
        root = logging.getLogger()
        return (
            list(sys.argv),
            signal.getsignal(signal.SIGINT),
            root.handlers[:],
            root.level,
            children,
        )

    monkeypatch.setattr(sys, "argv", ["script", "--runner=FlinkRunner"])
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    before = state()
    pipeline.build(corpus, tmp_path)
    assert state() == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("quota", "cores"), [("50000 100000", 1), ("max 100000", 8)])
def test_a_containers_cpu_quota_limits_the_workers(tmp_path, monkeypatch, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(launch, "_CPU_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert launch.usable_cores() == cores


def test_a_negative_number_of_beam_workers_is_refused(corpus, tmp_path):
    with pytest.raises(pipeline.OptionError, match="-1"):
        pipeline.build(corpus, tmp_path, beam_args=["--direct_num_workers=-1"])


@pytest.mark.parametrize(
    ("span", "is_noted"),
    [
        ({"start": 0.2, "end": 0.4}, False),
        ({"start": 200, "end": 400}, True),
        ({"start_frame": 5, "end_frame": 10}, False),
        ({"start_frame": 5, "end_frame": 11}, True),
    ],
)
def test_a_timeline_span_past_the_end_is_noted(corpus, tmp_path, span, is_noted):
    rows = [{"video": "v0.mp4", "label": "run", **span}]
    notes = pipeline.build(rows, tmp_path, video_root=corpus.parent, timeline=True).notes
    assert any("ran past the end" in note for note in notes) == is_noted


@pytest.mark.slow
@pytest.mark.parametrize("is_frozen", [False, True])
def test_the_garbage_collector_is_left_as_it_was(corpus, tmp_path, is_frozen):
    try:
        if is_frozen:
            gc.freeze()
        counts = []
        pipeline.build(corpus, tmp_path, progress=lambda _: counts.append(gc.get_freeze_count()))
        assert gc.isenabled()
        assert {count > 10_000 for count in [*counts, gc.get_freeze_count()]} == {is_frozen}
    finally:
        gc.unfreeze()
