import json

import numpy as np
import pytest

from clipshard.errors import ManifestError
from clipshard.manifests.object_files import load_tracks
from clipshard.manifests.tools.common import tracks_cache
from clipshard.options import Options
from clipshard.records.dataset import load_info
from tests.manifests.helpers import has_note, read, touch, write
from tests.support.videos import write_video
from .annotated import built_regions, ids_of, labels_of, link, lone_tracks, read_tracks
from .helpers import labels

BOX, OTHER = "0.1,0.2,0.5,0.9", "0.6,0.2,0.9,0.9"
MAP = 'item { name: "sit" id: 1 }\nitem {\n  id: 3  # id: 4\n  name: "say \\"hi\\" {softly}"\n}\n'
REAL_MAP = "ava_action_list_v2.1_for_activitynet_2018.pbtxt"


def test_the_sample_lies_on_a_trimmed_copy_and_on_a_whole_film(shared, tmp_path):
    folder = shared / "annotations/ava"
    write_video(tmp_path / "0f39OWEqJ24.mkv", 10, rate=2)
    write_video(tmp_path / "_-Z6wFjXtGQ.mp4", 905, rate=1, height=16, width=32)
    source = link(tmp_path / "ava.csv", folder / "ava_sample.csv")
    found = built_regions(source, tmp_path / "out", classes=folder / REAL_MAP)
    trimmed, whole = found["0f39OWEqJ24"], found["_-Z6wFjXtGQ"]
    assert np.flatnonzero(trimmed.is_annotated).tolist() == [4, 6]
    assert np.flatnonzero(whole.is_annotated).tolist() == [902]
    assert sum(len(np.unique(each.boxes, axis=0)) for each in found.values()) == 3
    assert (trimmed.labels[trimmed.frames == 4] + 1).tolist() == [12, 17, 79]
    assert load_info(str(tmp_path / "out")).names.object_classes[12 - 1] == "stand"
    np.testing.assert_allclose(trimmed.boxes[0], [0.162, 0.031, 0.995, 0.670], atol=1e-6)


def test_the_files_beside_the_sample_name_its_actions_and_exclude_nothing(shared):
    found, remarks = read_tracks("ava", shared / "annotations/ava/ava_sample.csv")
    assert [tracks.at.tolist() for tracks in found.values()] == [[902, 903], [902]]
    assert labels_of(found["0f39OWEqJ24"])[0].startswith("stand+")
    (note,) = remarks
    assert "ava_excluded_timestamps_sample.csv" in note
    assert "further SOURCE" in note


def seconds_in_a_worker(found):
    tracks_cache._parsed.clear()
    return [load_tracks(row.objects, Options()).at.tolist() for row in found.rows]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("objects", [None, "ann"])
def test_exclusions_that_are_given_reach_workers_and_rejected_rows(tmp_path, order, objects):
    touch(tmp_path, "a.mp4")
    rows = "".join(f"{video},{second},{BOX},1,0\n" for video in "ab" for second in (902, 903))
    source = write(tmp_path / "ava.csv", rows)
    if objects:
        source = write(tmp_path / "clips.csv", "video,ann\na.mp4,ava.csv\nb.mp4,ava.csv\n")
    far = write(tmp_path / "far/ava_excluded_timestamps.csv", "a,0902\nb,0903\n")
    found = read([source, far][::order], objects=objects)
    assert seconds_in_a_worker(found) == [[903]]
    assert has_note(found, "Left out 2 rows")
    (rejected,) = found.rejections
    line = {**rejected.row, "source": "", "reason": "", "reason_kind": ""}
    touch(tmp_path, "b.mp4")
    assert seconds_in_a_worker(read(write(tmp_path / "r.jsonl", json.dumps(line)))) == [[902]]


def test_exclusions_are_no_manifest_whatever_the_options_name(tmp_path):
    touch(tmp_path, "a.mp4")
    source = write(tmp_path / "clips.csv", "video,kind\na.mp4,cat\n")
    excluded = write(tmp_path / "excluded_timestamps.csv", "a,0902\n")
    found = read([source, excluded], column={"label": "kind"})
    assert labels(found) == ["cat"]
    assert has_note(found, "excluded_timestamps.csv only to files in the format ava")


def test_a_bad_line_of_exclusions_is_named(tmp_path):
    source = write(tmp_path / "not_excluded_timestamps.csv", f"a,902,{BOX},1,0\n")
    with pytest.raises(ManifestError, match=r"^excluded_timestamps.csv:2 is not a video"):
        read([source, write(tmp_path / "excluded_timestamps.csv", "a,0902\na,soon\n")])


def test_an_action_that_the_map_lacks_is_counted_and_its_person_stays(tmp_path):
    write(tmp_path / "map.pbtxt", MAP)
    rows = f"a,902,{BOX},1,0\na,902,{OTHER},2,1\na,902,{BOX},3,0\na,902,{BOX},4,0\na,903\n"
    found, remarks = read_tracks("ava", write(tmp_path / "a.csv", rows))
    assert labels_of(found["a"]) == ['sit+say "hi" {softly}', ""]
    assert (list(found["a"].setting.annotated), list(remarks.values())) == ([903], [2])


def test_of_two_maps_the_fuller_is_taken_and_a_clash_is_asked_about(tmp_path):
    write(tmp_path / "b.pbtxt", MAP)
    few = write(tmp_path / "a.pbtxt", 'label { name: "sit" label_id: 1 label_type: POSE }')
    source = write(tmp_path / "a.csv", f"a,902,{BOX},1,0\na,902,{BOX},3,0\n")
    assert labels_of(lone_tracks("ava", source)) == ['sit+say "hi" {softly}']
    assert labels_of(lone_tracks("ava", source, classes=few)) == ["sit"]
    write(few, 'item { name: "run" id: 1 }')
    with pytest.raises(ManifestError, match="choose one with --classes"):
        lone_tracks("ava", source)


def test_classes_without_numbers_cannot_name_actions(tmp_path):
    source = write(tmp_path / "a.csv", f"a,902,{BOX},1,0\n")
    numbered = write(tmp_path / "map.txt", "1: sit\n3: run\n")
    assert labels_of(lone_tracks("ava", source, classes=numbered)) == ["sit"]
    with pytest.raises(ManifestError, match="does not number its classes from 1"):
        lone_tracks("ava", source, classes=write(tmp_path / "names.txt", "sit\nrun\n"))


def test_two_people_with_one_id_are_kept_without_it(tmp_path):
    rows = f"a,902,{BOX},1,5\na,902,{OTHER},3,5\na,903,{BOX},1,5\n"
    found, remarks = read_tracks("ava", write(tmp_path / "a.csv", rows))
    assert (ids_of(found["a"]), labels_of(found["a"])) == ([-1, -2, 5], ["1", "3", "1"])
    assert "two have one id" in " ".join(remarks)


def test_each_predicted_action_keeps_its_score(tmp_path):
    tracks = lone_tracks("ava", write(tmp_path / "a.csv", f"a,902,{BOX},1,1\na,902,{BOX},3,0.25"))
    assert (tracks.scores.tolist(), labels_of(tracks)) == ([1, 0.25], ["1", "3"])


def test_rows_without_an_id_join_by_their_box(tmp_path):
    rows = f"a,902,{BOX},1\na,902,{OTHER},1\na,902,{BOX},3\n".replace(",", ";").replace(".", ",")
    assert labels_of(lone_tracks("ava", write(tmp_path / "a.csv", rows))) == ["1+3", "1"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("902,0.1,0.2", "it has 4 values"),
        (f"soon,{BOX},1,0", "its second is 'soon'"),
        ("902,0.1,,0.5,0.9,1,0", "lacks its second or a corner"),
        (f"902,{BOX},1.5,0", "its action is 1.5"),
        ("902,0.5,0.2,0.1,0.9,1,0", "ends before it starts"),
    ],
)
def test_a_bad_row_costs_only_its_film(tmp_path, row, message):
    found, _ = read_tracks("ava", write(tmp_path / "a.csv", f"a,902,{BOX},1,0\nb,{row}\n"))
    assert len(found["a"]) == 1
    assert found["b"].startswith("a.csv:2")
    assert message in found["b"]


def test_a_film_is_a_video_or_a_folder_of_frames(tmp_path):
    touch(tmp_path, "a.webm", "b/img_00001.jpg", "by/a_15min.mp4", "by/b_15min.mp4")
    source = write(tmp_path / "ava.csv", f"a,901\na,902,{BOX},1,0\nb,902,{BOX},1,0\n")
    assert [row.file.is_folder for row in read(source).rows] == [False, True]
    assert all(row.objects for row in read(source, path_template="by/{video}_15min.mp4").rows)


def test_lists_of_videos_keep_their_reading(tmp_path):
    touch(tmp_path, "a.mp4")
    assert labels(read(write(tmp_path / "a.txt", "a.mp4 9 0 0 1 1 7\n"))) == ["9+0+1+7"]
    assert labels(read(write(tmp_path / "b.csv", "a.mp4,0902\n"))) == ["0902"]
    found = read(write(tmp_path / "c.csv", f"a,902,{BOX},12,0\n"), column={"label": "7"})
    assert (labels(found), found.rows[0].objects) == (["12"], None)
    assert has_note(found, "--format ava")
