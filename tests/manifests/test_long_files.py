"""Files too long to hold are read as streams, and mean what short ones do."""

import gzip
import io
import json
import os
import random
import threading
import tracemalloc
from collections import Counter

import pyarrow.parquet
import pytest

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.manifests import limits
from clipshard.manifests.file_bytes import CHUNK_BYTES, FileBytes
from clipshard.manifests.text import TextReader
from clipshard.storage.remote.stream import RangeReader
from .helpers import has_note, read, touch, write

MB = 2**20
FILLER = f"a.mp4,cat,{'x' * 20_000}\n" * 100  # past the start that is held


def fat_rows(count):
    draw = random.Random(0)
    for number in range(count):
        yield {"video": "a.mp4", "label": f"é{number}", "unused": draw.randbytes(20_000).hex()}


def spelled(suffix, rows):
    if suffix == "jsonl":
        return "".join(json.dumps(row | {"annotations": 1}) + "\n" for row in rows)
    separator = {"csv": ",", "tsv": "\t"}[suffix]
    return "\r\n".join(map(separator.join, [list(rows[0]), *(row.values() for row in rows)]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["m.csv", "m.tsv", "m.jsonl", "m.parquet", "m.csv.gz", "m.parquet.gz"]
)
def test_a_long_manifest_is_never_held(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "WHOLE_BYTES", MB)
    monkeypatch.setattr("clipshard.manifests.tables.binary._BATCH_BYTES", MB)
    touch(tmp_path, "a.mp4")
    path, suffix, rows = tmp_path / name, name.split(".")[1], list(fat_rows(600))
    if suffix == "parquet":
        table = pyarrow.Table.from_pylist(rows)
        pyarrow.parquet.write_table(table, path, use_dictionary=False, write_batch_size=8)
    else:
        write(path, spelled(suffix, rows))
    if name.endswith(".gz"):
        write(path, gzip.compress(path.read_bytes(), 0))
    tracemalloc.start()
    try:
        found = read(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [row.labels for row in found.rows] == [(row["label"],) for row in rows]
    assert peak < path.stat().st_size * 0.7


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gbk"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_chunks_may_end_inside_a_character_or_a_line_end(tmp_path, encoding, ending):
    word = "跑" if encoding == "gbk" else "é🐈跑"
    for shift in (0, 1):
        lines = [
            "video" * 400 + "a" * shift,
            word * 150_000,
            *[word] * 70_000,
            *[""] * 140_000,
            "z",
        ]
        path = write(tmp_path / "m.txt", ending.join(lines).encode(encoding))
        reader = TextReader("gbk" if encoding == "gbk" else None)
        assert list(reader.lines("m.txt", FileBytes(str(path)))) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_last_line_may_be_the_first_to_show_the_encoding(tmp_path, encoding):
    touch(tmp_path, "a.mp4")
    found = read(write(tmp_path / "m.csv", f"video,label,x\n{FILLER}a.mp4,café".encode(encoding)))
    assert list(found.rows)[-1].labels == ("café",)
    assert has_note(found, "cp1252: m.csv") == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("é".encode(), b"\xe9", ":103 is not UTF-8, yet"),
        (b"\xe9", "é".encode(), ":2 is not UTF-8, yet"),
        (b"e", b"\x81", ":103 is not text in cp1252; give --text-encoding"),
        (b"e", b'"open\na.mp4,b\na.mp4,c', ":103 opens a quote"),
    ],
)
def test_a_late_fault_is_refused_with_its_line(tmp_path, first, last, message):
    content = b"video,label,x\na.mp4,%s\n%sa.mp4,%s\n" % (first, FILLER.encode(), last)
    with pytest.raises(ManifestError, match=message):
        read(write(tmp_path / "m.csv", content))


def test_a_legacy_file_may_be_valid_utf8_until_its_last_line(tmp_path):
    lines = [*[f"a.mp4,{'女' * 1000}"] * 1000, "a.mp4,跑步"]
    path = write(tmp_path / "m.csv", "\n".join(lines).encode("gbk"))
    assert list(TextReader("gbk").lines("m.csv", FileBytes(str(path)))) == lines


def test_a_stray_byte_past_the_sample_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("clipshard.manifests.text._SAMPLE_BYTES", 1)
    content = f"video,label,x\na.mp4,é\n{FILLER}a.mp4,".encode() + b"\xe9\n"
    with pytest.raises(ManifestError, match=":103 is not text in utf-8; give --text-encoding"):
        read(write(tmp_path / "m.csv", content))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("shift", range(4))
def test_the_start_may_end_inside_a_character(tmp_path, encoding, shift):
    text = "a" * (2000 + shift) + "🐈🐈🐈跑\n" * 120_000
    file = FileBytes(str(write(tmp_path / "m.csv", text.encode(encoding))))
    start = TextReader("gb18030").start("m.csv", file)
    assert len(start) > 300_000
    assert text.startswith(start)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(FILLER.encode(), 0)[:-9], "damaged gzip"),
        (FILLER.encode("utf-16")[:-3], ":100 is not text in utf-16"),
    ],
    ids=["gzip", "utf-16"],
)
def test_a_long_file_that_was_cut_short_is_refused(tmp_path, content, message):
    with pytest.raises(ManifestError, match=message):
        read(write(tmp_path / "m.csv", content))


def test_a_late_line_that_is_too_long_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 2 * CHUNK_BYTES)
    with pytest.raises(ManifestError, match=r"m\.csv:102 is a line of over"):
        read(write(tmp_path / "m.csv", f"video,label,x\n{FILLER}{'a' * 3 * CHUNK_BYTES}\n"))


def test_a_long_file_may_be_fenced_and_come_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write, args=(pipe, f"```csv\n{FILLER}```\n\x1a"), daemon=True).start()
    lines = TextReader().lines("pipe", FileBytes(str(pipe)))
    assert list(lines) == list(lines) == f"\n{FILLER}".split("\n")


def test_a_remote_file_is_fetched_once_and_its_copy_removed(tmp_path, monkeypatch):
    text, fetched, open_local = FILLER * 10, [], storage.open_read

    def fetch(offset, length):
        fetched.append(length)
        return text[offset : offset + length].encode()

    def open_read(path):
        is_remote = storage.is_remote(path)
        return (
            io.BufferedReader(RangeReader(path, len(text), fetch))
            if is_remote
            else open_local(path)
        )

    monkeypatch.setattr(storage, "open_read", open_read)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    lines = TextReader().lines("m.csv", FileBytes("stand-in://bucket/m.csv"))
    assert list(lines) == list(lines) == text.split("\n")
    assert len(text) <= sum(fetched) < 1.5 * len(text)
    assert any(tmp_path.iterdir())
    del lines
    assert not any(tmp_path.iterdir())


def test_a_file_that_changes_between_two_passes_is_refused(tmp_path):
    path = write(tmp_path / "m.csv", FILLER)
    lines = TextReader().lines("m.csv", FileBytes(str(path)))
    write(path, FILLER + "b.mp4")
    with pytest.raises(ManifestError, match="changed while it was read"):
        Counter(lines)


def test_a_file_that_changes_after_its_start_was_read_is_refused(tmp_path):
    file = FileBytes(str(path := write(tmp_path / "m.csv", FILLER)))
    write(path, FILLER.encode("utf-16"))
    with pytest.raises(ManifestError, match="changed while it was read"):
        file.read()


@pytest.mark.parametrize(
    ("start", "gigabytes", "message"),
    [
        (
            "[" + '{"video": "a.mp4"},' * 80_000,
            3,
            "must be read whole.* CSV, TSV, JSON Lines or Parquet",
        ),
        ("<annotations>" + "<image/>\n" * 160_000, 3, "must be read whole"),
        ("PK\x03\x04", 3, "must be read whole"),
        ("video\n", 11, "holds over 10.* divide it"),
    ],
    ids=["json", "xml", "xlsx", "csv"],
)
def test_a_file_past_its_formats_limit_is_refused_unread(tmp_path, start, gigabytes, message):
    os.truncate(path := write(tmp_path / "m", start), gigabytes * 2**30)
    with pytest.raises(ManifestError, match=message):
        read(path)
