"""Ordinary files that a careless reading would get wrong without a word."""

import datetime
import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipshard.errors import ManifestError
from clipshard.manifests.tables.nodes import Node
from clipshard.records.spans import Span
from .helpers import catalog, has_note, labels_by_id, read, splits_by_id, touch, write

A, B = '{"video": "a.mp4"}', '{"video": "b.mp4"}'


@pytest.fixture
def folder(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4", "c.mp4")
    return tmp_path


@pytest.mark.parametrize(
    ("content", "places"),
    [
        (f'\n[\n{{"video": "a.mp4",\n"text": "]\\n\\"{{"}},\n\n{B}]', ["3", "6"]),
        (f"[{A}, {B}]", ["1 (item 1)", "1 (item 2)"]),
        (f'{{"version": [1,\n2],\n"data": [\n{A},\n{B}]}}', ["4", "5"]),
        (f'{{"train": [{A}],\n"val": [{B}]}}', ["1 (train item 1)", "2 (val item 1)"]),
        ('{\r\n"a": "x",\r\n"a": "x",\r\n"b": [\r\n{"label": "y"}]}', ["2", "5"]),
        ('{"video": [\n"a.mp4",\n"b.mp4"]}', ["2", "3"]),
    ],
)
def test_a_row_of_a_json_document_has_its_line(folder, content, places):
    rows = read(write(folder / "m.json", content)).rows
    assert [row.source for row in rows] == [f"m.json:{place}" for place in places]


_VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\[]{},: \n'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('a"\\:,'), inner),
    max_leaves=8,
)


@given(st.lists(_VALUES), st.sampled_from([None, 0, 2]))
def test_every_json_value_is_found_where_it_stands(document, indent):
    text = json.dumps(document, indent=indent)
    nodes = [Node.root(document, text)]
    for node in nodes:
        assert json.JSONDecoder().raw_decode(text, node.offset)[0] == node.value
        assert node.line == len(text[: node.offset].split("\n"))
        if isinstance(node.value, list | dict):
            children = [child for _, child in node.children()]
            assert len(children) == len(node.value)
            nodes += children


def test_json_columns_are_matched_by_key(folder):
    columns = {"video": {"0": "a.mp4", "1": "b.mp4"}, "label": {"1": "dog", "0": "cat"}}
    found = catalog(write(folder / "m.json", json.dumps(columns)))
    assert labels_by_id(found) == {"a.mp4": ("cat",), "b.mp4": ("dog",)}


def test_json_splits_may_stand_beside_other_keys(folder):
    content = f'{{"classes": ["x"], "val": [{A}], "holdout": [{B}]}}'
    found = catalog(write(folder / "m.json", content))
    assert (splits_by_id(found), found.rejections) == ({"a.mp4": "val", "b.mp4": "holdout"}, [])
    assert has_note(found, "'classes'")


def test_a_second_list_of_videos_in_json_is_noted(folder):
    assert has_note(read(write(folder / "m.json", f'{{"videos": [{A}], "more": [{B}]}}')), "'more'")


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        (['"Hi" he said', '"Go on', 'and stop"'], ['"Hi" he said', '"Go on', 'and stop"']),
        (['"""Hi"" he said"', '"x"', "y"], ['"Hi" he said', "x", "y"]),
        (['"two\nlines"', "x", "y"], ["two\nlines", "x", "y"]),
    ],
)
def test_quotes_in_a_tsv_file_are_text_unless_they_quote(folder, cells, texts):
    lines = [f"{name}.mp4\t{cell}\n" for name, cell in zip("abc", cells, strict=True)]
    rows = read(write(folder / "m.tsv", "video\ttext\n" + "".join(lines))).rows
    assert [row.text for row in rows] == texts


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(folder):
    path = write(folder / "m.csv", 'video,text\na.mp4,"Go on\nb.mp4,and\nc.mp4,stop"\n')
    with pytest.raises(ManifestError, match=r"m\.csv:2 opens a quote"):
        read(path)


def test_values_after_the_last_named_column_are_noted(folder):
    found = read(write(folder / "m.csv", "video,text,\na.mp4,hello, world\nb.mp4,hello,\n"))
    assert has_note(found, "after the last named column in 1 row")


def test_a_listed_video_may_start_like_a_comment(folder):
    touch(folder, "# 1.mp4")
    found = read(write(folder / "m.txt", "#my list\n# a.mp4 0\n# 1.mp4 1\n#gone.mp4 1\n"))
    assert [row.video for row in found.rows] == ["# 1.mp4"]
    assert [each.source for each in found.rejections] == ["m.txt:4"]
    assert has_note(found, "Skipped 2 rows")


def test_minutes_and_seconds_typed_into_excel_are_not_hours_and_minutes(folder):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["video", "start", "end"])
    book.active.append(["a.mp4", datetime.time(1, 5), datetime.time(1, 30)])
    book.active["B2"].number_format = "h:mm"  # as Excel keeps a typed 1:05; the end shows 1:30:00
    book.save(folder / "m.xlsx")
    assert read(folder / "m.xlsx").rows[0].span == Span(Fraction(65), Fraction(5400))


@pytest.mark.parametrize(
    ("header", "field", "column"),
    [
        ("start,stop", "end", "stop"),
        ("start_frame,stop_frame", "end_frame", "stop_frame"),
        ("begin_time,end_time", "start", "begin_time"),
    ],
)
def test_half_a_span_asks_for_the_column_of_the_other_half(folder, header, field, column):
    path = write(folder / "m.csv", f"video,{header}\na.mp4,1,2\n")
    with pytest.raises(ManifestError, match=f"--column {field}={column}"):
        read(path)
    span = read(path, column={field: column}).rows[0].span
    assert (span.start, span.end) == (1, 2)


def test_starts_without_ends_are_noted(folder):
    found = read(write(folder / "m.csv", "video,start,duration\na.mp4,1,2\n"))
    assert has_note(found, "run to the video's end")


def test_a_stray_word_among_integer_labels_is_noted(plan):
    rows = [{"video": "a.mp4", "id": label, "label": label} for label in ("0", "2", "10", "NA")]
    assert has_note(plan(rows), "not their own indices", "'NA'")
    assert plan(rows[:3]).notes == ()


def test_rows_of_one_video_join_however_they_spell_it(folder):
    found = catalog(write(folder / "m.csv", "video,label\na.mp4,cat\na,dog\n"))
    assert labels_by_id(found) == {"a.mp4": ("cat", "dog")}


def test_a_split_folder_beside_an_unknown_one_is_not_taken_for_a_class(tmp_path):
    touch(tmp_path, "train/cat/a.mp4", "holdout/cat/b.mp4")
    with pytest.raises(ManifestError, match="give each split as a source"):
        read(tmp_path)


def test_class_folders_one_level_too_deep_are_noted(tmp_path):
    touch(tmp_path, "pets/cat/a.mp4", "pets/dog/b.mp4")
    assert has_note(read(tmp_path), "top folder as the label of 2 videos")


def test_an_array_beside_its_video_is_no_clip(tmp_path):
    touch(tmp_path, "cat/a.mp4", "cat/a.npy", "cat/a.gif", "cat/b.npy")
    assert [row.video for row in read(tmp_path).rows] == ["cat/a.mp4", "cat/b.npy"]


def test_a_comment_in_a_class_file_moves_no_index(plan, tmp_path):
    classes = write(tmp_path / "classes.txt", "# My classes\ncat\n#dog\n")
    assert plan([{"video": "a.mp4", "label": 0}], classes=classes).names.classes == ("cat", "#dog")


def test_nested_annotations_may_have_a_start_and_an_end(folder):
    rows = [{"video": "a.mp4", "annotations": [{"start": 1, "end": 2, "label": "x"}]}]
    assert labels_by_id(catalog(rows, video_root=folder)) == {"a.mp4@1000000-2000000": ("x",)}
