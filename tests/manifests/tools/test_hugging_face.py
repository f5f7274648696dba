import pyarrow
import pyarrow.parquet
import pytest

from clipshard.errors import ManifestError
from tests.manifests.helpers import (
    catalog,
    has_note,
    labels_by_id,
    read,
    splits_by_id,
    touch,
    write,
)
from .helpers import labels, texts


def test_split_folders_each_have_their_metadata(tmp_path):
    touch(tmp_path, "train/a.mp4", "train/extra.mp4", "test/clips/a.mp4", "validation/a.mp4")
    write(tmp_path / "train/metadata.csv", "file_name,label\na.mp4,cat\ngone.mp4,cat\n")
    write(tmp_path / "test/metadata.jsonl", '{"video_file_name": "clips/a.mp4", "label": "dog"}')
    table = pyarrow.table({"file_name": ["./a.mp4"], "label": ["owl"]})
    pyarrow.parquet.write_table(table, tmp_path / "validation/metadata.parquet")
    found = catalog(tmp_path)
    ids = ["test/clips/a.mp4", "train/a.mp4", "validation/a.mp4"]
    assert labels_by_id(found) == dict(zip(ids, [("dog",), ("cat",), ("owl",)], strict=True))
    assert splits_by_id(found) == {name: name.partition("/")[0] for name in ids}
    assert [each.source.partition(":")[2] for each in found.rejections] == ["train/metadata.csv:3"]
    assert has_note(found, "1 video that the metadata does not list")


def test_one_folder_of_videos_is_no_class(tmp_path):
    touch(tmp_path, "videos/a.mp4")
    write(tmp_path / "metadata.CSV", "file_name,text\nvideos/a.mp4,a cat\n")
    found = read(tmp_path)
    assert (texts(found), labels(found)) == (["a cat"], [""])
    assert has_note(found, "took videos for no label", "--format folders")


def test_class_folders_keep_their_labels(tmp_path):
    touch(tmp_path, "cat/a.mp4", "dog/b.mp4")
    write(tmp_path / "metadata.csv", "file_name,label\ncat/a.mp4,owl\n")
    assert labels(read(tmp_path)) == ["cat", "dog"]
    assert has_note(read(tmp_path), "metadata.csv", "--format hugging-face")
    assert labels(read(tmp_path, format="hugging-face")) == ["owl"]


@pytest.mark.parametrize("content", ["camera,lens\nx,y\n", "{broken", "\0\1\2"])
def test_other_metadata_leaves_a_folder_as_it_was(tmp_path, content):
    touch(tmp_path, "a.mp4")
    write(tmp_path / "metadata.csv", content)
    assert [row.video for row in read(tmp_path).rows] == ["a.mp4"]


def test_several_columns_of_files_are_asked_about(tmp_path):
    touch(tmp_path, "train/a.mp4", "train/b.mp4")
    write(tmp_path / "train/metadata.csv", "left_file_name,right_file_name\na.mp4,b.mp4\n")
    with pytest.raises(ManifestError, match="--column video=NAME"):
        read(tmp_path)
    assert read(tmp_path, column="video=right_file_name").rows[0].video == "train/b.mp4"


@pytest.mark.parametrize(
    "content",
    ["file_name,text\na.jpg,x", "audio_file_name,image_file_name\na.wav,a.jpg", "video\na.mp4"],
)
def test_metadata_that_lists_no_video_is_noted_and_not_read(tmp_path, content):
    touch(tmp_path, "a.mp4", "a.jpg", "a.wav")
    write(tmp_path / "metadata.csv", content)
    found = read(tmp_path)
    assert [row.video for row in found.rows] == ["a.mp4"]
    assert has_note(found, "Did not read metadata.csv")


def test_a_class_may_be_called_test(tmp_path):
    touch(tmp_path, "control/a.mp4", "test/b.mp4")
    write(tmp_path / "metadata.csv", "file_name,camera\ncontrol/a.mp4,1\ntest/b.mp4,2\n")
    assert labels(read(tmp_path)) == ["control", "test"]
