import pytest

from clipshard.errors import ManifestError, OptionError
from clipshard.manifests.class_files import read_classes
from clipshard.manifests.text import TextReader
from clipshard.records.fields.audio import Audio
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.schema import Schema, Stream
from tests.manifests.helpers import has_note, labels_by_id, write


def labelled(*labels):
    return [{"video": f"{n}.mp4", "label": label} for n, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("labels", "classes", "indices"),
    [
        (["dog", "cat", None], ("cat", "dog"), [(1,), (0,), ()]),
        ([3, "1", 0.0], ("0", "1", "2", "3"), [(3,), (1,), (0,)]),
        (["10", "9", "x"], ("10", "9", "x"), [(0,), (1,), (2,)]),
        (["02", -1], ("0", "1", "02"), [(2,), ()]),
        (["NA", "None"], ("NA", "None"), [(0,), (1,)]),
    ],
)
def test_names_are_sorted_and_integers_are_indices(plan, labels, classes, indices):
    found = plan(labelled(*labels))
    assert (found.names.classes, [each.labels for each in found.clips]) == (classes, indices)


@pytest.mark.parametrize("label", [20240101, -5])
def test_an_absurd_index_is_rejected(plan, label):
    found = plan(labelled(1, label))
    assert (found.names.classes, len(found.clips)) == (("0", "1"), 1)
    assert f"label {label} is not an index" in found.rejections[0].reason


def test_rejected_rows_keep_their_classes_places(plan):
    absent = [{"video": "gone", "label": "ant"}, {"video": "x.mp4", "label": "bee", "end": "?"}]
    assert plan(labelled("cat") + absent).clips[0].labels == (2,)
    assert plan(labelled(0) + absent).names.classes == ("0",)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "dog\n\nice skating \r\ncat"),
        ("c.txt", "1 dog\n2 ice skating\n3 cat\n"),
        ("c.txt", "2\tcat\n0\tdog\n1\tice skating\n"),
        ("c.txt", "dog 0\nice skating 1\ncat 2\n"),
        ("c.csv", 'My classes,\n,\nName,ID\ncat,2\ndog,0\n"ice skating",1\n'),
        ("c.csv", "name\ndog\nice skating\ncat\n"),
        ("c.json", '["dog", "ice skating", "cat"]'),
        ("c.json", '{"cat": "2", "dog": "0", "ice skating": "1"}'),
        ("c.json", '{"id2label": {"0": "dog", "1": "ice skating", "2": "cat"}}'),
        (
            "c.json",
            '[{"id": 1, "name": "ice skating"}, {"id": 0, "name": "dog"},{"id": 2, "name": "cat"}]',
        ),
    ],
)
def test_every_form_of_class_file_gives_its_order(plan, tmp_path, name, content):
    found = plan(labelled("cat", "cats"), classes=write(tmp_path / name, content))
    assert (found.names.classes, found.clips[0].labels) == (("dog", "ice skating", "cat"), (2,))
    assert "did you mean 'cat'?" in found.rejections[0].reason


@pytest.mark.parametrize(
    ("content", "labels", "names"),
    [
        ("cat\ndog\n", [1], ["dog"]),
        ("1 cat\n2 dog\n", [1, 2], ["cat", "dog"]),
        ("1 cat\n2 dog\n", [0, 1], ["cat", "dog"]),
        ("2024\n1\n", [1, 2024], ["1", "2024"]),
        ("level 1\nlevel 2\n", [0], ["level 1"]),
        ("c000 Sitting down\nc001 Eating\n", ["c001"], ["c001 Eating"]),
    ],
)
def test_a_class_file_names_numbers_and_codes(plan, tmp_path, content, labels, names):
    found = plan(labelled(*labels), classes=write(tmp_path / "c.txt", content))
    assert [each.label_names[0] for each in found.clips] == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a\na\n", "'a' 2 times"),
        ("1 a\n1 b\n", "'number 1' 2 times"),
        ('{"a": 99999999}', "the limit is"),
        ('{"a": "b"}', "no list of names"),
        ("id,name\nx,cat\n", "an id and a name"),
    ],
)
def test_a_broken_class_file_is_refused(tmp_path, content, message):
    with pytest.raises(ManifestError, match=message):
        read_classes(str(write(tmp_path / "c.txt", content)), TextReader())


def test_rows_that_differ_only_in_label_are_one_clip(plan):
    rows = [{"video": "a.mp4", "label": "x"}, {"video": "a.mp4", "label": ["y", "z"]}]
    found = plan(rows)
    assert (labels_by_id(found), found.schema.multi_label) == ({"a.mp4": ("x", "y", "z")}, True)
    assert has_note(found, "multi-label")
    apart = plan(rows, multi_label="no")
    assert labels_by_id(apart) == {"a.mp4": ("x",), "a.mp4#2": ("y",), "a.mp4#3": ("z",)}
    assert not apart.schema.multi_label
    assert plan(labelled("x"), multi_label="yes").schema.multi_label


def test_repeats_are_numbered_round_given_ids_and_rejected_rows(plan):
    rows = [{"video": "a.mp4", "text": text} for text in ("p", "p", ["bad"], "q")]
    found = plan([*rows, {"video": "b.mp4", "id": "a.mp4#2"}])
    assert [each.id for each in found.clips] == ["a.mp4", "a.mp4#3", "a.mp4#4", "a.mp4#2"]


def test_a_repeated_id_rejects_the_later_row(plan):
    found = plan([{"video": "a.mp4", "id": "x", "label": label} for label in "pq"])
    assert labels_by_id(found) == {"x": ("p",)}
    assert "already that of rows:1" in found.rejections[0].reason


def test_labels_that_look_alike_are_noted(plan):
    assert has_note(plan(labelled("Ice skating", "ice_skating", "x")), "'Ice skating' and 'ice_s")
    assert not plan(labelled("c-1", "c2")).notes


def test_the_schema_has_the_fields_that_rows_and_options_give(plan):
    found = plan([{"video": "a.mp4", "text": "hi", "tokens": "4 5"}], audio=8000, color="gray")
    fields = (Text(), Tokens(), Audio(sample_rate=8000))
    assert found.schema == Schema(streams=(Stream(encoding="jpeg", channels=1),), fields=fields)
    assert found.clips[0].tokens == (4, 5)


@pytest.mark.parametrize(
    ("tokenizer", "vocabulary", "tokens"),
    [("chars", (" ", "a", "b"), (4, 3, 2, 3)), ("words", ("a", "ba"), (3, 2))],
)
def test_text_becomes_tokens_from_two(plan, tokenizer, vocabulary, tokens):
    found = plan([{"video": "a.mp4", "text": "ba a"}], tokenizer=tokenizer)
    assert found.names.vocabulary == ("<pad>", "<unk>", *vocabulary)
    assert found.clips[0].tokens == tokens


@pytest.mark.parametrize(
    "content",
    ["b\n   \n \n", "<blank>\n<unk>\nb\n<space>\n", '{"[PAD]": 0, "[UNK]": 1, "b": 2, " ": 3}'],
)
def test_text_outside_a_vocabulary_is_unknown_and_noted(plan, tmp_path, content):
    vocabulary = write(tmp_path / "v.txt", content)
    found = plan([{"video": "a.mp4", "text": "b a"}], tokenizer="chars", vocabulary=vocabulary)
    assert found.clips[0].tokens == (2, 3, 1)
    assert has_note(found, "outside the vocabulary", "1 clip: 'a'")


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"video": "a.mp4"}, {"tokenizer": "chars"}, "needs text"),
        ({"video": "a.mp4", "tokens": [1]}, {"tokenizer": "chars"}, "has its own"),
        ({"video": "a.mp4", "frame_labels": [1]}, {"timeline": True}, "has its own"),
        ({"x": [1]}, {"tensor": "x", "audio": 8000}, "--audio needs videos"),
    ],
)
def test_options_that_the_rows_cannot_serve_are_refused(plan, row, options, message):
    with pytest.raises(OptionError, match=message):
        plan([row], **options)
