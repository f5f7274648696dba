"""`--like` says when a row that it skips is no longer what is stored."""

import shutil

import pytest

from clipshard import pipeline
from tests.formats.test_finished_builds import BUILDS, KEPT
from tests.manifests.helpers import catalog, has_note
from tests.support.videos import write_video

ROW = {"id": "a", "video": "a.mp4", "label": "cat", "group": "ann", "split": "val", "text": "hi"}
ROW |= {"tokens": [2, 3], "speed": 0.1, "site": "x", "frame_labels": ["sit"] * 3 + ["run"] * 3}
SPANS = [{"video": "a.mp4", "label": "sit", "start": 0, "end": 0.3}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("like")
    shutil.copy(write_video(folder / "a.mp4", 6, rate=10), folder / "b.mp4")
    options = {"video_root": folder, "workers": 1, "part_size": 0.05}
    pipeline.build([ROW], folder / "clips", feature=["speed", "site"], **options)
    pipeline.build(SPANS, folder / "timeline", timeline=True, fps=5, **options)
    return folder


def changes(folder, dataset, rows):
    found = catalog(rows, like=folder / dataset, video_root=folder)
    assert has_note(found, "Skipped 1 clip")
    return " ".join(note for note in found.notes if "differ" in note or "compared" in note)


def test_unchanged_rows_draw_no_note(folder):
    assert changes(folder, "clips", [ROW]) == changes(folder, "timeline", SPANS) == ""


@pytest.mark.parametrize("name", BUILDS)
def test_nor_do_those_of_the_first_releases_datasets(name):
    found = catalog(KEPT / "inputs" / BUILDS[name][0], like=KEPT / name)
    assert has_note(found, "Skipped")
    assert not has_note(found, "differ")
    assert not has_note(found, "compared")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"label": "dog"}, "the label was 'cat' and is now 'dog'"),
        ({"label": ["cat", "dog"]}, "the label was 'cat' and is now 'cat' + 'dog'"),
        ({"label": None}, "the label was 'cat' and is now none"),
        ({"video": "b.mp4"}, "the video was a.mp4"),
        ({"group": "bob"}, "the group was 'ann' and is now 'bob'"),
        ({"split": "test"}, "the split was val and is now test"),
        ({"text": "ho"}, "other text"),
        ({"tokens": [2]}, "other tokens"),
        ({"speed": 0.2}, "other speed"),
        ({"site": "y"}, "other site"),
        ({"frame_labels": ["sit"] * 4 + ["run"] * 2}, "other frame labels"),
    ],
)
def test_a_changed_row_is_named(folder, change, words):
    assert f"rows:1 ({words})" in changes(folder, "clips", [ROW | change])


@pytest.mark.parametrize(
    "rows",
    [
        [SPANS[0] | {"end": 0.5}],
        [SPANS[0] | {"label": "run"}],
        [*SPANS, SPANS[0] | {"start": 0.4, "end": 0.6}],
        [{"video": "a.mp4", "label": "-1", "start_frame": 0, "end_frame": 3}],
    ],
)
def test_a_changed_timeline_is_named(folder, rows):
    assert "rows:1 (other frame labels)" in changes(folder, "timeline", rows)


def test_a_dataset_whose_shards_are_elsewhere_can_still_be_extended(folder):
    shutil.copytree(folder / "clips", folder / "bare", ignore=shutil.ignore_patterns("*.tfrecord"))
    said = changes(folder, "bare", [ROW | {"label": "dog"}])
    assert "could not be compared" in said
    assert "is now 'dog'" in said
