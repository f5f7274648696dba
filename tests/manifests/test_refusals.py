"""Files that unpack to too much, and files that stand for others."""

import gzip
import io
import json
import shutil
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pyarrow.parquet
import pytest

from clipshard.cli.main import main
from clipshard.errors import DatasetError, ManifestError
from clipshard.manifests import limits
from clipshard.reader import open_arrays
from tests.formats.test_finished_builds import KEPT
from tests.manifests.helpers import catalog, has_note, read, touch, write

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
MB = 2**20


def peak_of_refusal(path, words):
    tracemalloc.start()
    try:
        with pytest.raises(ManifestError, match=words):
            read(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("start", "filler", "megabytes", "words"),
    [
        (b"[", b" ", 1500, "over 600 times its size"),
        (b"video\n", b"a.mp4\n", 60, "lines that are nearly all alike"),
    ],
)
def test_a_gzip_bomb_is_never_held(tmp_path, start, filler, megabytes, words):
    bomb = gzip.compress(start) + gzip.compress(filler * (MB // len(filler))) * megabytes
    assert peak_of_refusal(write(tmp_path / "m.gz", bomb), words) < 8 * MB


@pytest.mark.parametrize("indent", [None, 2])
def test_frame_labels_are_no_bomb_though_they_repeat(tmp_path, monkeypatch, indent):
    monkeypatch.setattr(limits, "SMALL_BYTES", 1000)
    monkeypatch.setattr(limits, "SMALL_LINES", 1000)
    touch(tmp_path, "a.mp4")
    labels = ["background"] * 9000 + ["dissection"] * 9000
    text = json.dumps([{"video": "a.mp4", "frame_labels": labels}], indent=indent)
    (row,) = read(write(tmp_path / "m.gz", gzip.compress(text.encode()))).rows
    assert row.frame_labels == tuple(labels)


def test_a_file_past_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 4 * MB)
    assert peak_of_refusal(write(tmp_path / "m.csv", "a\n" * 3 * MB), "divide it") < MB


def workbook(path, content, compression):
    """A workbook with the XML `content` in place of a label."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["video", "label"])
    book.active.append(["a.mp4", "HERE"])
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w", compression) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"HERE", content))
    return path


def test_a_huge_excel_cell_is_never_held(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", MB // 4)
    path = workbook(tmp_path / "m.xlsx", b"x" * 20 * MB, zipfile.ZIP_DEFLATED)
    assert peak_of_refusal(path, "m.xlsx has a cell of over") < 4 * MB


def test_a_workbook_and_a_parquet_file_may_not_unpack_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", MB)
    workbook(tmp_path / "m.xlsx", b"x</t><t>" * MB, zipfile.ZIP_DEFLATED)
    table = pyarrow.table({"video": ["a" * 4 * MB]})
    pyarrow.parquet.write_table(table, tmp_path / "m.parquet", compression="zstd")
    for name in ("m.xlsx", "m.parquet"):
        with pytest.raises(ManifestError, match=f"{name} unpacks to over"):
            read(tmp_path / name)


@pytest.mark.parametrize("option", ["source", "classes", "vocabulary", "config"])
def test_a_pointer_given_as_a_file_is_named(tmp_path, option):
    touch(tmp_path, "a.mp4")
    given = {"source": write(tmp_path / "m.csv", "video,text\na.mp4,hi"), "tokenizer": "chars"}
    with pytest.raises(ManifestError, match=r"p\.txt is a Git LFS pointer.*git lfs pull"):
        catalog(**given | {option: write(tmp_path / "p.txt", POINTER)})


def test_frame_labels_that_are_a_pointer_or_a_matrix_reject_their_row(tmp_path):
    touch(tmp_path, "a.mp4")
    write(tmp_path / "p.txt", POINTER)
    np.save(tmp_path / "m.npy", np.zeros((3, 2)))
    rows = [{"video": "a.mp4", "frame_labels": name} for name in ("p.txt", "m.npy")]
    pointer, matrix = catalog(rows, video_root=tmp_path).rejections
    assert "Git LFS pointer" in pointer.reason
    assert "its shape is (3, 2)" in matrix.reason


@pytest.mark.parametrize("pattern", ["dataset.json", "*.tfrecord", "index/*"])
def test_a_pointer_in_a_dataset_is_named(tmp_path, capsys, pattern):
    folder = shutil.copytree(KEPT / "tensors", tmp_path / "out")
    write(next(folder.glob(pattern)), POINTER)
    with pytest.raises(DatasetError, match="Git LFS pointer"):
        open_arrays(folder)
    assert main(["verify", str(folder)]) == 1
    assert "Git LFS pointer" in "".join(capsys.readouterr())


def test_a_feature_that_takes_a_fields_other_name_is_noted(tmp_path):
    touch(tmp_path, "a.mp4")
    found = read([{"video": "a.mp4", "subset": "val"}], video_root=tmp_path, feature="subset")
    assert has_note(found, "subset is not taken as the split; --column split=subset")


@pytest.mark.parametrize("option", ["tensor", "frame_tensor"])
def test_a_tensor_file_that_is_a_pointer_is_named(tmp_path, capsys, option):
    touch(tmp_path, "a.mp4")
    write(tmp_path / "p.npy", POINTER)
    source = write(tmp_path / "m.csv", "video,pose\na.mp4,p.npy")
    flag = "--" + option.replace("_", "-")
    assert main(["build", str(source), "-o", str(tmp_path / "out"), flag, "pose"]) != 0
    assert "p.npy is a Git LFS pointer" in capsys.readouterr().err


def test_a_line_of_json_that_gives_a_key_two_values_is_rejected(tmp_path):
    touch(tmp_path, "a.mp4")
    lines = [f'{{"video": "a.mp4", "label": "cat", "label": "{it}"}}' for it in ("cat", "dog")]
    found = read(write(tmp_path / "m.jsonl", "\n".join(lines)))
    assert [row.labels for row in found.rows] == [("cat",)]
    assert ["'label' twice" in each.reason for each in found.rejections] == [True]
