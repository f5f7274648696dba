"""The names, the schema and the digests of a dataset with objects."""

import pytest

from clipshard.errors import OptionError
from clipshard.planning.digests import digests_of
from clipshard.records.fields.objects import Objects
from tests.manifests.helpers import write

BOX = "xmin,ymin,xmax,ymax"
FILES = {
    "pets.csv": f"frame,track,label,{BOX}\n0,1,dog,1,2,3,4\n0,2,cat,1,2,3,4\n",
    "bird.csv": "frame,label,score,wing_x,wing_y,beak_x,beak_y\n0,bird,0.5,1,2,3,4\n",
    "fish.csv": "frame,label,fin_x,fin_y,beak_x,beak_y\n0,fish,1,2,3,4\n",
}


@pytest.fixture
def plan_objects(plan, tmp_path):
    for name, content in FILES.items():
        write(tmp_path / name, content)
    return lambda rows, **options: plan(rows, objects="ann", **options)


def rows(*names, **cells):
    return [{"video": f"{name}.mp4", "ann": f"{name}.csv", **cells} for name in names]


def test_classes_are_sorted_and_keypoints_are_in_the_files_order(plan_objects):
    found = plan_objects([*rows("pets", "bird", "fish"), {"video": "blank.mp4"}])
    assert found.names.object_classes == ("bird", "cat", "dog", "fish")
    assert found.names.keypoint_names == ("wing", "beak", "fin")
    assert found.schema.fields == (Objects(keypoints=3, has_scores=True),)


def test_a_rejected_rows_classes_keep_their_places(plan_objects):
    found = plan_objects([*rows("pets"), {"video": "gone.mp4", "ann": "bird.csv"}])
    assert found.names.object_classes == ("bird", "cat", "dog")


def test_a_classes_file_orders_the_objects_unless_it_is_the_clips(plan_objects, tmp_path):
    classes = write(tmp_path / "classes.txt", "dog\ncat\n")
    found = plan_objects(rows("pets", "fish"), classes=classes)
    assert (found.names.classes, found.names.object_classes) == ((), ("dog", "cat"))
    assert found.rejections[0].reason.startswith("in fish.csv, the label 'fish' is not in")
    found = plan_objects(rows("pets", "fish", label="cat"), classes=classes)
    assert found.names.object_classes == ("cat", "dog", "fish")


def test_rows_join_only_if_they_have_the_same_objects(plan_objects):
    pets, fish = rows("pets")[0], {"video": "pets.mp4", "ann": "fish.csv"}
    given = [pets | {"label": "a"}, pets | {"label": "b"}, fish | {"label": "c"}]
    assert [clip.label_names for clip in plan_objects(given).clips] == [("a", "b"), ("c",)]
    spans = [row | {"start": n, "end": n + 1} for n, row in enumerate(given)]
    assert "differ in their objects" in plan_objects(spans, timeline=True).rejections[0].reason


def test_the_readers_keys_are_reserved_only_beside_objects(plan, plan_objects):
    given = rows("pets", boxes=[[1, 2]], masks=[[1, 2]])
    assert plan(given, frame_tensor="boxes").schema.field("boxes").kind == "frame_tensor"
    assert plan_objects(given, frame_tensor="masks").schema.field("masks").kind == "frame_tensor"
    with pytest.raises(OptionError, match="--column my_boxes=boxes"):
        plan_objects(given, frame_tensor="boxes")


def test_the_digests_follow_the_annotations_and_not_their_layout(plan_objects, tmp_path):
    def digest():
        return digests_of(plan_objects(rows("pets")))["the objects or masks"]

    first = digest()
    write(tmp_path / "pets.csv", "\ufeff" + FILES["pets.csv"].replace("\n", "\r\n\r\n"))
    assert digest() == first
    write(tmp_path / "pets.csv", FILES["pets.csv"].replace("dog,1", "dog,2"))
    assert digest() != first
