"""verify, preview, export, inspect, tables and open_arrays on a dataset in S3."""

import pytest

import clipshard
from clipshard import reader
from tests.reader.test_tables import write_features
from tests.support.rich import write_rich_dataset
from tests.support.videos import frame_numbers
from .builds import CLIPSHARD, run

pytestmark = pytest.mark.cluster

FIRST, SECOND = "train-00000-of-00002.tfrecord", "train-00001-of-00002.tfrecord"


@pytest.fixture
def dataset(bucket, tmp_path):
    write_rich_dataset(tmp_path / "out")
    return bucket.upload(tmp_path / "out", "out")


def test_verify_passes_a_sound_dataset_and_names_each_damaged_shard(bucket, dataset):
    assert "is sound" in run(CLIPSHARD, "verify", dataset, "--decode", *bucket.flags)
    bucket.put(f"out/{FIRST}", bucket.get(f"out/{FIRST}")[:-1])
    bucket.client.delete_object(Bucket=bucket.name, Key=f"out/{SECOND}")
    output = run(CLIPSHARD, "verify", dataset, *bucket.flags, status=1)
    assert f"{FIRST}: it has" in output
    assert f"{SECOND}: it is missing" in output


def test_preview_writes_the_page_that_a_local_copy_gives(bucket, dataset, tmp_path):
    run(CLIPSHARD, "preview", tmp_path / "out", "--output", tmp_path / "page.html")
    run(CLIPSHARD, "preview", dataset, "--output", f"{bucket.url}/page.html", *bucket.flags)
    assert bucket.get("page.html") == (tmp_path / "page.html").read_bytes()


def test_export_writes_the_file_that_a_local_copy_gives(bucket, dataset, tmp_path):
    run(CLIPSHARD, "export", tmp_path / "out", "--output", tmp_path / "clips.csv")
    run(CLIPSHARD, "export", dataset, "--output", f"{bucket.url}/clips.csv", *bucket.flags)
    assert bucket.get("clips.csv") == (tmp_path / "clips.csv").read_bytes()
    assert "café 3" in bucket.get("clips.csv").decode()


def test_inspect_takes_a_glob_and_a_folder(bucket, dataset):
    for files in (f"{dataset}/train-*.tfrecord", dataset):
        output = run(CLIPSHARD, "inspect", files, *bucket.flags)
        assert "8 records: tf.train.SequenceExample" in output


def test_arrays_are_read_in_place(dataset):
    assert frame_numbers(reader.open_arrays(dataset)[3]["video"]) == list(range(30, 39))


def test_a_table_is_that_of_a_local_copy(bucket, tmp_path):
    local = clipshard.open(write_features(tmp_path / "out"))
    data = clipshard.open(bucket.upload(tmp_path / "out", "out"))
    assert data.table() == local.table()
    assert data.fold(1, 2).table() == local.fold(1, 2).table()
