import json
from collections import Counter

import numpy as np
import pytest

import clipshard
from clipshard.errors import FaultError
from tests.manifests.helpers import has_note, read, touch, write
from tests.support.builds import write_manifest
from tests.support.objects import corners, regions_of, source_video
from tests.support.videos import write_video
from .helpers import built_regions, labels, reasons, spans, tracks_in
from .test_label_studio import choice, task, timeline

PERCENT = (100, 100)


def key(frame, x=0, rate=10, **given):
    sides = {"x": x, "y": 20, "width": 10, "height": 40, "rotation": 0}
    return {"frame": frame, "time": frame / rate, "enabled": True, **sides, **given}


def region(*keys, id="r", label="Car", **given):
    value = {"sequence": keys, "labels": [label], **given}
    names = {"id": id, "from_name": "box", "to_name": "video"}
    return {**names, "type": "videorectangle", "value": value}


@pytest.fixture
def export(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4")
    return lambda *tasks: write(tmp_path / "export.json", json.dumps(tasks))


def placed(path, video=None, **options):
    return regions_of(tracks_in(path, **options)[0], video or source_video())


def lefts(regions):
    xs = corners(regions, PERCENT)[:, 0].round(2).tolist()
    return dict(zip(regions.frames.tolist(), xs, strict=True))


def test_the_real_file_has_its_three_tracks(shared, tmp_path):
    write_video(tmp_path / "opossum_snow.mp4", 1009, rate=24, height=18, width=32)
    path = shared / "annotations/label_studio/annotations.json"
    clipshard.build(path, tmp_path / "out", video_root=tmp_path)
    regions = built_regions(tmp_path / "out")
    assert regions.is_annotated.tolist() == [True] * 1009
    assert Counter(regions.label_names) == {"Car": 5, "Airplane": 959, "Possum": 1004}
    ((x, y, right, bottom),) = corners(regions, PERCENT)[regions.frames == 2]
    expected = (39.2667, 44.3988, 41.3333, 22.2025)
    assert (x, y, right - x, bottom - y) == pytest.approx(expected, abs=1e-4)
    airplane = corners(regions, PERCENT)[regions.label_names == "Airplane"][0]
    assert airplane == pytest.approx([21.6406, 76.1111, 34.5313, 92.0833], abs=1e-4)


def test_a_stretch_ends_on_a_disabled_key_frame_and_an_enabled_last_one_holds(export):
    path = export(task(region(key(2, 10), key(4, 30, enabled=False), key(9, 50))))
    assert lefts(placed(path)) == {1: 10, 2: 20, 3: 30, 8: 50, 9: 50}


def test_frames_count_at_the_rate_of_the_key_frames_and_not_the_videos(export):
    path = export(task(region(key(2, 10, rate=5), key(3, 30, rate=5, enabled=False))))
    assert lefts(placed(path)) == {2: 10, 3: 20, 4: 30}
    assert lefts(placed(path, label_fps=10)) == {1: 10, 2: 30}
    assert has_note(read(path, label_fps=10), "overrode the 5 a second")


@pytest.mark.parametrize(
    ("times", "rate"),
    [((1 / 29.97, 31 / 29.97), 29.97), ((0.03, 1.03), 30), ((None, None), 24), ((0, 1), 24)],
)
def test_times_give_the_rate_only_if_they_agree(export, times, rate):
    path = export(task(region(key(1, time=times[0]), key(31, time=times[1]))))
    assert tracks_in(path)[0].at[1] == pytest.approx(30 / rate)
    assert has_note(read(path), "--label-fps") == (rate == 24)


def test_a_box_turns_about_its_corner_in_pixels_and_the_short_way(export):
    path = export(
        task(region(key(1, 50, y=50, rotation=90), key(3, 50, y=50, rotation=-90 - 2e-3)))
    )
    expected = np.array([[60, 50, 100, 70], [80, 10, 100, 50], [100, 30, 140, 50]])
    assert corners(placed(path), (100, 200))[:3] == pytest.approx(expected, abs=0.01)


def test_a_size_is_interpolated_with_its_sign(export):
    path = export(task(region(key(1, 50, width=-10), key(5, 50, width=30))))
    found = corners(placed(path), PERCENT)[[0, 2], ::2]
    assert found == pytest.approx(np.array([[40, 50], [50, 60]]))


def test_a_video_of_another_length_is_refused(export):
    path = export(task(region(key(1), framesCount=50)))
    assert len(placed(path, source_video(50))) == 50
    with pytest.raises(FaultError, match=r"video of 5.00 s, and this one has 2.50"):
        placed(path, source_video(50, rate=20))


def test_ranges_and_choices_make_the_clips_and_keep_the_boxes(export):
    path = export(task(region(key(1)), timeline("run", 1, 5), choice("day")))
    found = read(path, tier=["acts", "box"])
    assert (spans(found), labels(found)) == ([("a.mp4", 0, 0.5)], ["run"])
    assert found.rows[0].objects.traits.classes == ("Car",)
    found = read(path, tier="kind")
    assert (labels(found), found.rows[0].objects) == (["day"], None)
    assert has_note(found, "'box', not in --tier")
    assert spans(read(path, tier="box")) == [("a.mp4", 0, None)]


def test_a_task_submitted_empty_shows_no_object_and_an_untouched_one_is_left_out(export):
    path = export(task(region(key(1))), task(video="b.mp4"), task(video="c.mp4", annotations=[]))
    regions = regions_of(tracks_in(path)[1], source_video())
    assert regions.is_annotated.all()
    assert not regions.counts.any()
    assert has_note(read(path), "1 task without annotations")


def test_predictions_are_taken_only_from_a_file_without_annotations(export):
    results = [region(key(1)), region(key(1), id="s") | {"score": 0.25}]
    guessed = task(annotations=[], predictions=[{"result": results, "score": 0.5}])
    assert tracks_in(export(guessed))[0].scores.tolist() == [0.5, 0.25]
    assert has_note(read(export(guessed)), "predicted boxes of 1 task")
    found = read(export(guessed, task(region(key(1)), video="b.mp4")))
    assert [row.video for row in found.rows] == ["b.mp4"]


def test_labels_in_a_result_of_their_own_and_json_min_give_the_same(export):
    named = region(key(1), key(5, 40)) | {"from_name": "names", "type": "labels"}
    bare = region(key(1), key(5, 40), labels=None)
    row = {"video": "a.mp4", "id": 1, "annotator": 1, "annotation_id": 1}
    for item in (
        task(bare, named),
        task(named, bare),
        {**row, "box": [named["value"]]},
        {**row, "box": [bare["value"]], "names": [named["value"]]},
    ):
        regions = placed(export(item, *[{"video": "b.mp4", "id": 2}] * ("box" in item)))
        assert regions.label_names.tolist() == ["Car"] * 10
        assert lefts(regions)[2] == 20
    assert len(read(export(item, {"video": "b.mp4", "id": 2})).rows) == 1


def test_a_manifest_finds_its_videos_task(export, tmp_path):
    upload = "/data/upload/3/0123abcd-b.mp4"
    export(task(region(key(1))), task(region(key(1), label="Bus"), video=upload))
    manifest = write_manifest(tmp_path / "m.csv", [{"video": "b.mp4", "boxes": "export.json"}])
    assert tracks_in(manifest, objects="boxes")[0].label_sets == [("Bus",)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ([key(0)], "frames from 1"),
        ([key(1, width=None)], "width is"),
        ([key(1, enabled="maybe")], "true or false"),
        ([7], "a key frame is 7"),
        ([], "no key frames"),
        ([key(1), key(1, 5)], "two places"),
    ],
)
def test_a_bad_region_rejects_only_its_video(export, keys, words):
    found = read(export(task(region(*keys)), task(region(key(1)), video="b.mp4")))
    assert [row.video for row in found.rows] == ["b.mp4"]
    assert "(region r)" in reasons(found)[0]
    assert words in reasons(found)[0]
