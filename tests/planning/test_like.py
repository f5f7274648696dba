import json

import numpy as np
import pytest

from clipshard import storage
from clipshard.errors import Fault, ManifestError, OptionError
from clipshard.planning.config import resolve_options
from clipshard.records import layout
from clipshard.records.dataset import DatasetInfo, ShardInfo, SplitInfo
from clipshard.records.framing import Checksum
from clipshard.records.index import IndexEntry, encode_index
from clipshard.records.rejections import save_rejections
from tests.manifests.helpers import catalog, has_note, labels_by_id, splits_by_id, touch, write

SHARES = "train=0.5,val=0.5"


def publish(folder, found, *, failed=(), **options):
    """All of a dataset that `--like` reads. The clips in `failed` did not decode."""
    splits = {}
    for split in {entry.split for entry in found.clips}:
        clips = [
            IndexEntry(id=e.id, offset=0, parts=(), labels=e.labels, video=e.video, group=e.group)
            for e in found.clips
            if e.split == split and e.id not in failed
        ]
        name, index = layout.shard_name(split, 0, 1), encode_index(clips)
        storage.write_bytes(layout.index_path(str(folder), name), [index])
        empty = {"records": 0, "frames": 0, "bytes": 0, "checksum": ""}
        shard = ShardInfo(name=name, clips=len(clips), index_checksum=str(Checksum(index)), **empty)
        splits[split] = SplitInfo(shards=(shard,))
    stored = resolve_options(options).stored()
    DatasetInfo(schema=found.schema, names=found.names, splits=splits, options=stored).save(
        str(folder)
    )
    lost = [e.reject(Fault("damaged", "x")) for e in found.clips if e.id in failed]
    save_rejections(str(folder), [*found.rejections, *(each for rows in lost for each in rows)])
    return folder


def test_a_grown_manifest_adds_only_new_clips_and_keeps_indices_and_splits(plan, tmp_path):
    old = [{"video": f"{n}.mp4", "label": "m", "group": n, "text": "b"} for n in range(6)]
    first = plan(old, split=SHARES, tokenizer="chars")
    out = publish(tmp_path / "out", first, split=SHARES, tokenizer="chars")
    by_group = [{"video": f"new{n}.mp4", "label": "a", "group": n, "text": "ab"} for n in range(6)]
    by_video = [{"video": f"{n}.mp4", "label": "m", "start": 1} for n in range(6)]
    grown = plan(old + by_group + by_video, like=out)
    assert (grown.names.classes, grown.names.vocabulary[2:]) == (("m", "a"), ("b", "a"))
    assert [each.split for each in grown.clips] == [each.split for each in first.clips] * 2
    assert grown.schema == first.schema
    assert has_note(grown, "Skipped 6 clips")


def test_a_chain_of_datasets_skips_the_ids_of_all(plan, tmp_path):
    rows = [{"video": f"{n}.mp4"} for n in range(3)]
    one = publish(tmp_path / "one", plan(rows[:1]))
    two = publish(tmp_path / "two", plan(rows[:2], like=one), like=one)
    assert [each.id for each in plan(rows, like=two).clips] == ["2.mp4"]


def test_growing_one_video_at_a_time_keeps_the_shares(plan, tmp_path):
    like, splits = None, []
    for n in range(10):
        found = plan([{"video": f"{n}.mp4"}], split="train=0.8,val=0.2", like=like)
        like = publish(tmp_path / f"out{n}", found, like=like)
        splits.append(found.clips[0].split)
    assert splits.count("val") == 2


def test_types_come_from_the_earlier_dataset(plan, tmp_path):
    options = {"feature": "x", "tensor": "t"}
    first = plan([{"id": "a", "label": 0, "x": 0.5, "t": np.ones(2, np.float32)}], **options)
    out = publish(tmp_path / "out", first, **options)
    fine = {"id": "b", "label": 2, "x": 1, "t": [1]}
    odd = [{"id": "c", "x": 0.123456789123}, {"id": "d", "t": [0.1]}, {"id": "e", "label": [0, 1]}]
    found = plan([fine, *(fine | each for each in odd)], like=out)
    assert (found.schema, labels_by_id(found)) == (first.schema, {"b": ("2",)})
    assert [each.kind for each in found.rejections] == ["mismatch"] * 3


@pytest.mark.parametrize(
    "more", [{}, {"multi_label": "no"}, {"timeline": True, "multi_label": "yes"}]
)
def test_rejected_clips_are_rebuilt_as_they_were(tmp_path, more):
    def described(entry):
        rows = [(r.video, r.file, r.span, r.group, r.text, dict(r.extras)) for r in entry.rows]
        return entry.id, entry.split, entry.span, entry.labels, entry.tokens, rows

    touch(tmp_path, *(f"v/{n}.mp4" for n in range(4)))
    np.save(tmp_path / "t.npy", np.ones(3))
    lines = [
        f"{n};{label};0,25;1/3;g{n};{text};007;t.npy"
        for n in range(4)
        for label, text in (("a|b", "one"), ("[c]", "one"), ("a|b", "two"))
    ]
    path = write(tmp_path / "m.csv", "\n".join(["n;verb;start;end;group;text;source;t", *lines]))
    reading = {"column": "label=verb", "path_template": "v/{n}"}
    options = {"split": SHARES, "feature": "source", "tensor": "t", "tokenizer": "chars"} | more
    first = catalog(path, **reading, **options)
    lost = [entry for entry in first.clips if entry is not first.clips[-1]]
    out = publish(tmp_path / "out", first, failed={entry.id for entry in lost}, **options)
    assert not first.rejections
    for extra in ({}, reading):
        again = catalog(out / "rejected.jsonl", like=out, **extra)
        assert list(map(described, again.clips)) == list(map(described, lost))
        assert (again.schema, again.names) == (first.schema, first.names)


def test_mended_rows_get_the_ids_and_splits_that_they_would_have_had(plan, tmp_path):
    rows = [
        {"video": "a.mp4", "text": "one", "group": "g", "label": "y"},
        {"video": "a.mp4", "text": "two", "group": "g", "label": {"oops": 1}},
        {"video": "gone.mp4", "group": "g", "label": ["x", "z"]},
        {"video": "gone too.mp4", "label": "y", "split": "test"},
    ]
    first = plan(rows, split="val=1")
    out = publish(tmp_path / "out", first)
    touch(tmp_path, "gone.mp4", "right.mp4")
    text = (out / "rejected.jsonl").read_text().replace('{"oops": 1}', '"y"')
    write(out / "rejected.jsonl", text.replace('/gone too.mp4"', '/right.mp4"'))
    again = catalog(out / "rejected.jsonl", like=out)
    right = str(tmp_path / "right.mp4")
    assert splits_by_id(again) == {"a.mp4#2": "val", "gone.mp4": "val", right: "test"}
    assert (again.names, again.schema) == (first.names, first.schema)


def test_a_missing_row_keeps_its_named_split_and_its_frame_classes(plan, tmp_path):
    write(tmp_path / "labels.txt", "ant\n")
    gone = {"video": "gone.mp4", "split": "train", "frame_labels": "labels.txt"}
    first = plan([{"video": "a.mp4", "frame_labels": ["bee"]}, gone], split="val=1")
    assert first.names.frame_classes == ("ant", "bee")
    out = publish(tmp_path / "out", first, split="val=1")
    touch(tmp_path, "gone.mp4")
    assert splits_by_id(catalog(out / "rejected.jsonl", like=out)) == {"gone.mp4": "train"}


def test_rejected_rows_are_found_under_a_new_video_root(plan, tmp_path):
    out = publish(tmp_path / "out", plan([{"video": "a.mp4"}, {"video": "x/gone.mp4"}]))
    touch(tmp_path, "moved/x/gone.mp4")
    again = catalog(out / "rejected.jsonl", like=out, video_root=tmp_path / "moved")
    assert [each.id for each in again.clips] == ["x/gone.mp4"]


def test_a_row_with_no_video_does_not_pass_for_tensors_alone(plan, tmp_path):
    out = publish(tmp_path / "out", plan([{"video": "a.mp4", "x": 1}, {"x": 2}], feature="x"))
    (rejection,) = catalog(out / "rejected.jsonl", feature="x").rejections
    assert "names no video" in rejection.reason


def test_a_misaligned_row_stays_rejected_until_it_is_mended(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4")
    first = catalog(write(tmp_path / "m.csv", "video,text\na.mp4,hi\nb.mp4,hi, you\n"))
    out = publish(tmp_path / "out", first)
    assert json.loads((out / "rejected.jsonl").read_text())["unparsed"] == ["b.mp4", "hi", "you"]
    assert catalog(out / "rejected.jsonl", like=out).clips == []


def test_given_options_stand_over_the_config_and_that_over_like(plan, tmp_path):
    first = {"fps": 5, "quality": 50, "color": "gray", "size": "8x8", "fit": "pad", "shards": 3}
    publish(tmp_path / "out", plan([{"video": "a.mp4"}]), **first)
    config = write(tmp_path / "c/c.yaml", "like: ../out\nnum-frames: 4\nquality: 60\nseed: 1\n")
    options = resolve_options({"config": config, "quality": 70, "seed": None, "short_side": 64})
    assert (options.color, options.fps, options.num_frames) == ("gray", None, 4)
    assert (options.quality, options.seed, options.shards, options.size) == (70, 1, None, None)
    assert options.like == str(tmp_path / "out")


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ("fsp: 10", OptionError, "c.yaml: there is no option fsp; did you mean fps"),
        ("fps: fast", OptionError, "c.yaml: fps is 'fast'"),
        ("fps: 1\nfps: 2", OptionError, "gives fps twice"),
        ("- fps", OptionError, "not a mapping"),
        ("like: nowhere", OptionError, "--like needs a dataset"),
        ("fps: 1\npath_template: {a}/{b}", ManifestError, "c.yaml:2 is not valid YAML"),
        ("fps: !!python/name:os.name", ManifestError, "not valid YAML"),
    ],
)
def test_a_wrong_config_is_refused(tmp_path, content, error, message):
    with pytest.raises(error, match=message):
        resolve_options({"config": write(tmp_path / "c.yaml", content)})


def test_fields_that_the_reader_could_not_join_are_noted(plan, tmp_path):
    out = publish(tmp_path / "out", plan([{"video": "a.mp4", "label": "x"}], timeline=True))
    more = [{"video": "b.mp4", "label": "x"}]
    assert plan(more, like=out, timeline=True).notes == ()
    changed = plan(more, like=out, timeline=True, multi_label="yes")
    assert has_note(changed, "differs in frame_labels")
