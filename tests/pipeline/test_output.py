"""What a build may and may not do to the folder that it is given."""

import json
import shutil
import threading
from functools import partial
from importlib import metadata
from unittest.mock import patch

import pytest

from clipshard import pipeline
from clipshard.media.worker.decoder import Decoder
from clipshard.pipeline.progress import Tracker
from tests.support.builds import numbers_by_id, rejected_rows, shard_digests, write_corpus
from tests.support.videos import write_video


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_a_finished_dataset_with_nothing_changed_is_not_touched(corpus, tmp_path):
    first = pipeline.build(corpus, tmp_path)
    before = snapshot(tmp_path)
    again = pipeline.build(corpus, tmp_path, workers=1, timeout=5, max_rejected=3)
    assert (again.splits, again.resumed, first.resumed) == (first.splits, 6, 0)
    assert snapshot(tmp_path) == before


def relabel(manifest):
    manifest.write_text(manifest.read_text().replace("v0.mp4,cat", "v0.mp4,dog"))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda _: None, {"fps": 5}, "--fps was not given and is now 5"),
        (relabel, {}, "the labels, text or tensors differ"),
        (lambda m: write_corpus(m.parent, videos=4), {}, "the clips or their splits differ"),
        (lambda m: write_video(m.parent / "v1.mp4", 30), {}, "the videos' sizes"),
    ],
)
def test_another_build_is_refused_and_told_why(tmp_path, change, options, message):
    manifest = write_corpus(tmp_path, videos=3)
    pipeline.build(manifest, tmp_path / "out")
    before = snapshot(tmp_path / "out")
    change(manifest)
    with pytest.raises(pipeline.OutputError, match=f"{message}.*--overwrite.*--like"):
        pipeline.build(manifest, tmp_path / "out", **options)
    assert snapshot(tmp_path / "out") == before


def test_overwrite_removes_only_our_own_files(corpus, tmp_path):
    theirs = [tmp_path / n for n in ("notes.txt", "other-00000-of-00001.tfrecord", "index/a.jsonl")]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(pipeline.OutputError, match="other files"):
        pipeline.build(corpus, tmp_path)
    assert snapshot(tmp_path) == before

    pipeline.build(corpus, tmp_path, shards=3, overwrite=True)
    pipeline.build(corpus, tmp_path, shards=1, overwrite=True)
    assert [path.read_text() for path in theirs] == ["mine"] * 3
    assert sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("train-*")) == [
        "index/train-00000-of-00001.jsonl",
        "sources/train-00000-of-00001.jsonl",
        "train-00000-of-00001.tfrecord",
    ]


@pytest.mark.parametrize(
    "name", ["dataset.json", "rejected.jsonl", "train-00000-of-00006.tfrecord"]
)
def test_someone_elses_file_under_one_of_our_names_is_never_replaced(corpus, tmp_path, name):
    (tmp_path / name).write_text('[{"video": "a.mp4"}]')
    with pytest.raises(pipeline.OutputError, match="not clipshard's"):
        pipeline.build(corpus, tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_failed_rebuild_does_not_pass_for_a_dataset(tmp_path):
    manifest = write_corpus(tmp_path, videos=3)
    pipeline.build(manifest, tmp_path / "out")
    (tmp_path / "v1.mp4").write_text("broken")
    with pytest.raises(pipeline.TooManyRejectedError):
        pipeline.build(manifest, tmp_path / "out", overwrite=True, max_rejected=0)
    assert not (tmp_path / "out" / "dataset.json").exists()


@pytest.mark.parametrize(
    "lost", ["train-00001-of-00002.tfrecord", "index/train-00001-of-00002.jsonl"]
)
def test_a_dataset_that_lost_a_file_is_not_called_finished(corpus, tmp_path, lost):
    pipeline.build(corpus, tmp_path, shards=2)
    (tmp_path / "rejected.jsonl").unlink()
    assert "moved or edited" in pipeline.build(corpus, tmp_path, shards=2).notes[-1]
    (tmp_path / lost).unlink()
    with pytest.raises(pipeline.OutputError, match=r"00001-of-00002\.tfrecord is missing"):
        pipeline.build(corpus, tmp_path, shards=2)


def test_a_dataset_that_the_build_extends_is_never_overwritten(corpus, tmp_path):
    def add(video, output, **options):
        pipeline.build([{"video": str(corpus.parent / video)}], tmp_path / output, **options)

    add("v0.mp4", "first")
    add("v1.mp4", "second", like=tmp_path / "first")
    (tmp_path / "link").symlink_to(tmp_path / "first")
    before = snapshot(tmp_path / "first")
    for like in ("first", "link", "second"):
        with pytest.raises(pipeline.OutputError, match="--like builds on"):
            add("v2.mp4", "first", like=tmp_path / like, overwrite=True)
    assert snapshot(tmp_path / "first") == before


def test_a_job_that_cannot_start_overwrites_nothing(corpus, tmp_path):
    pipeline.build(corpus, tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(pipeline.ManifestError):
        pipeline.build(tmp_path / "typo.csv", tmp_path, overwrite=True)
    with pytest.raises(pipeline.OptionError, match=r"as in beam\.Map"):
        pipeline.build(corpus, tmp_path, transform=print, overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.fixture
def stopped(tmp_path):
    """Starts a build that finishes its shards and then fails, and gives a way to finish it."""
    manifest = write_corpus(tmp_path, videos=4)
    (tmp_path / "v3.mp4").write_text("broken")

    def start(**options):
        with patch.object(Tracker, "is_hopeless", False), pytest.raises(pipeline.BuildError):
            pipeline.build(manifest, tmp_path / "out", max_rejected=0, **options)
        return partial(pipeline.build, manifest, tmp_path / "out")

    return start


@pytest.mark.parametrize(("first", "resumed"), [(False, 0), (True, 3)])
def test_overwrite_starts_afresh_unless_it_is_the_same_command_again(stopped, first, resumed):
    assert stopped(overwrite=first)(overwrite=True).resumed == resumed


def test_a_resumed_build_keeps_its_plan_whatever_the_probes_now_say(stopped, monkeypatch):
    finish = stopped(shards=2)
    monkeypatch.setattr(Decoder, "probe", lambda *_: pytest.fail("probed again"))
    assert finish(shards=2).resumed == 3


def test_work_from_another_version_is_not_mixed_in(stopped, monkeypatch):
    finish = stopped()
    monkeypatch.setattr(metadata, "version", lambda _: "99")
    with pytest.raises(pipeline.OutputError, match=r"av was version .* and is now 99"):
        finish()


def test_an_unfinished_build_of_the_first_release_is_refused_by_its_version(stopped, tmp_path):
    finish = stopped()
    recipe = {"options": {}, "digests": {}, "has_transform": False, "resume_key": None}
    build = {"recipe": {**recipe, "versions": {"clipshard": "0.1.0"}}, "overwrite": False}
    (tmp_path / "out/.clipshard/build.json").write_text(json.dumps(build))
    with pytest.raises(pipeline.OutputError, match=r"clipshard was version 0\.1\.0"):
        finish()


def test_a_hopeless_job_stops_early_and_carries_on_with_a_higher_limit(tmp_path):
    videos = tmp_path / "videos" / "class"
    good = write_video(videos / "good.mp4", 200)
    for n in range(40):
        shutil.copy(good, videos / f"good{n}.mp4")
        (videos / f"bad{n}.mp4").write_bytes(bytes(good.stat().st_size))
    out, seen = tmp_path / "out", []
    with pytest.raises(pipeline.TooManyRejectedError, match=r"allows 2\n +\d+ unreadable"):
        pipeline.build(videos.parent, out, max_rejected=2, fps=1, workers=1, progress=seen.append)
    assert 2 < len(rejected_rows(out)) < 40
    assert seen[-1].done < seen[-1].total

    pipeline.build(videos.parent, out, max_rejected="50%", fps=1)
    pipeline.build(videos.parent, tmp_path / "clean", max_rejected="50%", fps=1)
    assert shard_digests(out) == shard_digests(tmp_path / "clean")
    assert (len(numbers_by_id(out)), len(rejected_rows(out))) == (41, 40)


def test_a_second_build_in_the_same_process_is_refused(corpus, tmp_path):
    refusals = []

    def intrude():
        try:
            pipeline.build(corpus, tmp_path)
        except pipeline.OutputError as error:
            refusals.append(str(error))

    def once(_):
        if not refusals:
            thread = threading.Thread(target=intrude)
            thread.start()
            thread.join()

    assert pipeline.build(corpus, tmp_path, progress=once).clips == 6
    assert "another build is using" in refusals[0]
