import json
import shutil
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipshard import reader
from clipshard.audit.verify.dataset import verify_dataset
from clipshard.records import blocks
from clipshard.records.dataset import load_info
from clipshard.records.example import SequenceExample
from clipshard.records.record import Record
from tests.support.datasets import Clip, write_dataset
from tests.support.rich import write_rich_dataset

FIRST, SECOND = "train-00000-of-00002.tfrecord", "train-00001-of-00002.tfrecord"
INDEX = "index/train-00001-of-00002.jsonl"


@pytest.fixture
def folder(tmp_path):
    write_rich_dataset(tmp_path)
    return tmp_path


def problems_of(folder, **options):
    return list(verify_dataset(str(folder), load_info(str(folder)), **options))


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def swap(folder):
    first, second = (folder / FIRST).read_bytes(), (folder / SECOND).read_bytes()
    (folder / FIRST).write_bytes(second)
    (folder / SECOND).write_bytes(first)


def edit_info(folder, change):
    info = json.loads((folder / "dataset.json").read_text())
    change(info)
    (folder / "dataset.json").write_text(json.dumps(info))


def write_wrongly(folder, monkeypatch, change, **options):
    """A dataset with right checksums over records that a faulty writer has changed."""
    to_bytes = Record.to_bytes
    monkeypatch.setattr(Record, "to_bytes", lambda record, schema: to_bytes(change(record), schema))
    write_rich_dataset(folder, **options)


def with_frames(record, change):
    frames = replace(record.streams["video"], data=change(record.streams["video"].data))
    return replace(record, streams={"video": frames})


@pytest.mark.parametrize("encoding", ["jpeg", "png", "raw", "video"])
def test_a_sound_dataset_passes(encoding, tmp_path, command):
    write_rich_dataset(tmp_path, encoding=encoding, multi_label=encoding == "png")
    result = command("verify", tmp_path, "--decode")
    assert result.status == 0
    assert "is sound: 2 shards, 4 clips, 24 frames decoded" in result.out


def test_empty_shards_and_a_dataset_without_video_pass(tmp_path):
    write_dataset(tmp_path, [Clip("a")], encoding=None, shards=3)
    assert problems_of(tmp_path, decode=True) == []


@pytest.mark.parametrize(
    ("damage", "messages"),
    [
        (lambda f: flip(f / SECOND, 50), [f"{SECOND}: its checksum", "at byte 0 (clip 'clip2')"]),
        (
            lambda f: (f / FIRST).write_bytes((f / FIRST).read_bytes()[:-1]),
            [
                f"{FIRST}: it has",
                "(clip 'clip1'): the file ends before it does, which loses 1 clip",
            ],
        ),
        (lambda f: (f / FIRST).write_bytes(b""), [f"{FIRST}: it has 0 bytes", "loses 2 clips"]),
        (lambda f: (f / FIRST).write_bytes((f / FIRST).read_bytes() + b"\0"), [f"{FIRST}: it has"]),
        (lambda f: (f / SECOND).unlink(), [f"{SECOND}: it is missing"]),
        (lambda f: ((f / SECOND).unlink(), (f / SECOND).mkdir()), [f"{SECOND}: it cannot be read"]),
        (swap, [f"{FIRST}: it holds the bytes of {SECOND}", f"{SECOND}: it holds the bytes of"]),
        (lambda f: flip(f / INDEX, 9), ["00002.jsonl is damaged"]),
        (lambda f: (f / INDEX).unlink(), ["00002.jsonl is missing"]),
        (
            lambda f: shutil.copy(f / FIRST, f / "train-00002-of-00003.tfrecord"),
            ["train-00002-of-00003.tfrecord: it is in the folder"],
        ),
    ],
)
def test_damage_to_a_file_is_named_and_nothing_else_is(damage, messages, folder, command):
    damage(folder)
    result = command("verify", folder)
    *problems, verdict = result.out.splitlines()
    assert result.status == 1
    assert f"is damaged: {len(messages)} problem" in verdict
    for problem, message in zip(problems, messages, strict=True):
        assert message in problem


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda i: i["splits"]["train"]["shards"][0].update(clips=3), "has 2 clips, and dataset"),
        (lambda i: i["splits"]["train"]["shards"][0].update(records=9), "has 3 records, and"),
        (lambda i: i["splits"]["train"]["shards"][1].update(frames=1), "has 16 frames, and"),
        (lambda i: i["splits"]["train"].update(class_counts=[1, 5, 1]), "1 clip of class 1, and"),
        (lambda i: i["splits"]["train"]["shards"].pop(), "dataset.json does not list it"),
        (lambda i: i["splits"].update(val=i["splits"]["train"]), "lists it 2 times"),
        (lambda i: i["splits"].update(val=i["splits"].pop("train")), "under the split 'val'"),
        (lambda i: i["classes"].reverse(), "has label names ('cat',), and dataset.json says"),
        (lambda i: i["classes"].pop(), "dataset.json has 2 classes"),
        (lambda i: i["schema"]["video"].update(width=50), "has frames of shape (16, 48, 3)"),
        (lambda i: i["schema"]["fields"][4].update(name="sex"), "it has no sex/"),
        (lambda i: i["schema"]["fields"][7].update(shape=[2, 2]), "has points of shape (0, 2)"),
    ],
)
def test_a_dataset_json_that_does_not_match_is_named(change, message, folder):
    edit_info(folder, change)
    assert message in "\n".join(problems_of(folder))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: replace(r, id="other"), "it holds part 0 of 'other' instead"),
        (
            lambda r: replace(r, part=replace(r.part, first_frame=0)),
            "has first frame 0, and the index says 4",
        ),
        (lambda r: replace(r, labels=(1,)), "has labels (1,), and the index says (0,)"),
        (lambda r: with_frames(r, lambda data: data[1:]), "has 2 images for 3 timestamps"),
        (lambda r: replace(r, values=r.values | {"frame_labels": []}), "0 steps of frame_labels"),
    ],
)
def test_a_record_that_is_whole_but_wrong_is_named(change, message, tmp_path, monkeypatch):
    write_wrongly(tmp_path, monkeypatch, change)
    assert message in "\n".join(problems_of(tmp_path))


@pytest.mark.parametrize("encoding", ["jpeg", "png", "raw", "video"])
def test_only_decoding_finds_a_last_frame_that_is_cut_short(encoding, tmp_path, monkeypatch):
    def cut(record):
        return with_frames(record, lambda data: [*data[:-1], data[-1][: len(data[-1]) // 2]])

    write_wrongly(tmp_path, monkeypatch, cut, encoding=encoding)
    assert problems_of(tmp_path) == []
    assert sum("does not decode" in each for each in problems_of(tmp_path, decode=True)) == 8


def test_a_record_that_another_program_serialized_again_is_named(tmp_path, monkeypatch):
    to_bytes = Record.to_bytes
    monkeypatch.setattr(
        Record, "to_bytes", lambda *given: SequenceExample.from_bytes(to_bytes(*given)).to_bytes()
    )
    write_rich_dataset(tmp_path)
    assert "not where clip/part/image_starts says" in problems_of(tmp_path)[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda schema: schema["video"].update(encoding="jpef"), "the encoding 'jpef'"),
        (lambda schema: schema["video"].update(encoding="base"), "the encoding 'base'"),
        (lambda schema: schema["fields"][0].update(kind="smell"), "a field of the kind 'smell'"),
    ],
)
def test_an_unknown_encoding_or_field_needs_a_newer_clipshard(change, message, folder, command):
    edit_info(folder, lambda info: change(info["schema"]))
    result = command("verify", folder)
    assert result.status == 1
    assert f"needs a newer clipshard: it has {message}" in result.err
    with pytest.raises(reader.DatasetError, match="needs a newer clipshard"):
        reader.open_arrays(folder)


def test_every_damaged_record_is_counted_and_the_first_few_are_named(tmp_path):
    write_dataset(tmp_path, [Clip(f"clip{n}", frames=1) for n in range(25)])
    shard = tmp_path / "train-00000-of-00001.tfrecord"
    shard.write_bytes(bytes(shard.stat().st_size))
    _, *named, rest = problems_of(tmp_path)
    assert [f"'clip{n}'" in problem for n, problem in enumerate(named)] == [True] * 10
    assert rest.endswith("and 15 more problems in its records")


def test_any_flipped_byte_is_found(folder):
    size = (folder / SECOND).stat().st_size

    @given(st.integers(0, size - 1))
    def check(offset):
        flip(folder / SECOND, offset)
        problems = problems_of(folder)
        flip(folder / SECOND, offset)
        assert [problem.split(":")[0] for problem in problems] == [SECOND, SECOND]

    check()


def test_memory_does_not_grow_with_a_shard(tmp_path):
    clips = [Clip(f"clip{n}", frames=2, height=200, width=200) for n in range(200)]
    write_dataset(tmp_path, clips, encoding="raw")  # 48 MB
    tracemalloc.start()
    problems = problems_of(tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert problems == []
    assert peak < 12_000_000


def test_a_folder_that_is_no_dataset_fails(tmp_path, command):
    result = command("verify", tmp_path)
    assert result.status == 1
    assert "not a finished dataset" in result.err


def test_an_id_in_two_shards_is_named(tmp_path):
    write_dataset(tmp_path, [Clip("a"), Clip("b"), Clip("a", split="val")])
    assert problems_of(tmp_path) == [
        "the id 'a' is in train-00000-of-00001.tfrecord and again in val-00000-of-00001.tfrecord"
    ]


@pytest.mark.parametrize("column", ["firsts", "starts", "checksums"])
def test_a_wrong_block_map_is_found(tmp_path, monkeypatch, column):
    encode_map = blocks.encode_map

    def encode_wrongly(sections):
        getattr(sections[-1], column)[1] ^= 1
        return encode_map(sections)

    write_dataset(tmp_path / "right", [Clip("a")], encoding="raw")
    assert problems_of(tmp_path / "right") == []
    monkeypatch.setattr(blocks, "encode_map", encode_wrongly)
    write_dataset(tmp_path / "wrong", [Clip("a")], encoding="raw")
    (problem,) = problems_of(tmp_path / "wrong")
    assert "has values that are not where clip/part/blocks says" in problem
