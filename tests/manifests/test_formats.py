import datetime
import gzip
import io
import json
import unicodedata
from fractions import Fraction

import pytest

from clipshard.errors import ManifestError, OptionError
from clipshard.manifests import limits
from clipshard.records.spans import Span
from .helpers import catalog, has_note, labels_by_id, read, touch, write

HEADER = ["video", "label", "start", "end", "id"]
ROWS = [
    ["clips/café [1] 100%.mp4", "été", "0.5", "1.25", "007"],
    ["clips/b.MP4", "3", "62", "63.5", "1e5"],
    ["clips/b.MP4", "été", "2", "3", "NA"],
]
DICTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
CLIPS = [
    ("007", "clips/café [1] 100%.mp4", ("été",), Span(Fraction(1, 2), Fraction(5, 4))),
    ("1e5", "clips/b.MP4", ("3",), Span(Fraction(62), Fraction(127, 2))),
    ("NA", "clips/b.MP4", ("été",), Span(Fraction(2), Fraction(3))),
]


def table(separator=",", header=HEADER, rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def workbook(**sheets):
    import openpyxl

    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def parquet():
    import pyarrow.parquet

    stream = io.BytesIO()
    typed = [row | {"start": float(row["start"])} for row in DICTS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(typed), stream)
    return stream.getvalue()


CSV = table()
FORMS = {
    "clean.csv": CSV,
    "byte order mark.csv": CSV.encode("utf-8-sig"),
    "utf-16.txt": table("\t").encode("utf-16"),
    "utf-16 without a mark.csv": CSV.encode("utf-16-be"),
    "windows-1252.csv": CSV.encode("cp1252"),
    "windows line ends.csv": CSV.replace("\n", "\r\n"),
    "old mac line ends.csv": CSV.replace("\n", "\r"),
    "no last line end.csv": CSV.rstrip(),
    "decimal commas.csv": table(";").replace("0.5", "0,5").replace("1.25", "1,250"),
    "quoted decimal commas.csv": CSV.replace("0.5", '"0,5"').replace("1.25", '"1,250"'),
    "separator line.csv": "sep=;\n" + table(";"),
    "title.csv": "Video\nFile,export of Monday\n\n" + CSV,
    "empty rows.csv": CSV.replace("\n", "\n\n , ,,,\n"),
    "header case.csv": table(header=["File Name", " CLASS ", "startTime", "End (s)", "ID"]),
    "repeated header.csv": table(rows=[ROWS[0], HEADER, *ROWS[1:]]),
    "spaces.csv": table(" , "),
    "quotes.csv": '"' + table('","').replace("\n", '"\n"')[:-1],
    "trailing separator.csv": CSV.replace("\n", ",\n"),
    "backslashes.csv": CSV.replace("clips/", ".\\clips\\"),
    "decomposed accents.csv": unicodedata.normalize("NFD", CSV),
    "spreadsheet label.csv": CSV.replace(",3,62", ",3.0,62"),
    "clock times.csv": CSV.replace("62,63.5", "01:02,00:01:03.500"),
    "code fence.csv": f"```csv\n{CSV}```\n",
    "pipes.txt": table("|"),
    "tabs.tsv": table("\t"),
    "zipped.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "list.json": json.dumps(DICTS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": DICTS}),
    "by id.json": json.dumps({row["id"]: {k: row[k] for k in HEADER[:4]} for row in DICTS}),
    "by column.json": json.dumps({key: [row[key] for row in DICTS] for key in HEADER}),
    "lines.jsonl": "\n\n".join(map(json.dumps, DICTS)),
    "lines.json": "\n".join(map(json.dumps, DICTS)),
    "lines.jsonl.gz": gzip.compress("\n".join(map(json.dumps, DICTS)).encode()),
    "table.parquet": parquet,
    "sheet.xlsx": lambda: workbook(
        notes=[["Read me"]],
        data=[
            ["A title"],
            HEADER,
            ROWS[0],
            [],
            ["clips/b.MP4", 3.0, datetime.time(0, 1, 2), 63.5, "1e5"],
            ROWS[2],
        ],
    ),
}


@pytest.fixture
def folder(tmp_path):
    touch(tmp_path, *(row[0] for row in ROWS), "a.mp4", "b c.mp4", "raw/img_1.jpg")
    return tmp_path


def clips_of(found):
    assert found.rejections == []
    return [(each.id, each.rows[0].video, each.label_names, each.span) for each in found.clips]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_clips(folder, name):
    content = FORMS[name]() if callable(FORMS[name]) else FORMS[name]
    assert clips_of(catalog(write(folder / name, content))) == CLIPS


def test_dicts_and_data_frames_give_the_same_clips(folder):
    import pandas

    frame = pandas.DataFrame(DICTS).astype({"start": float}).assign(text=pandas.NA)
    for source in (DICTS, iter(DICTS), frame, frame.set_index("video")):
        assert clips_of(catalog(source, video_root=folder)) == CLIPS


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("m.txt", "a.mp4 cat\nb c.mp4   dog \n", [("cat",), ("dog",)]),
        ("m.txt", "a.mp4 0 2\nb c.mp4\n", [("0", "2"), ()]),
        (
            "m.txt",
            'a.mp4\tplaying guitar\n"b c.mp4" "ice skating"',
            [("playing guitar",), ("ice skating",)],
        ),
        ("m.csv", "a.mp4,class\nb c.mp4,file\n", [("class",), ("file",)]),
        ("m.json", '{"a.mp4": "cat", "b c.mp4": ["cat", "dog"]}', [("cat",), ("cat", "dog")]),
        ("m.json", '{"a.mp4": [{"label": 1}], "b c.mp4": {"label": 0}}', [("1",), ("0",)]),
        ("m.json", '["a.mp4", "b c.mp4"]', [(), ()]),
        ("m.csv", "video\na.mp4\nb c.mp4\n", [(), ()]),
        ("m.csv", "video,,\na.mp4,,\nb c.mp4,,\n", [(), ()]),
        ("m.csv", "video,labels\na.mp4,x;y\nb c.mp4,\"['y']\"\n", [("x", "y"), ("y",)]),
    ],
)
def test_lists_and_maps_give_paths_and_labels(folder, name, content, labels):
    found = catalog(write(folder / name, content))
    assert labels_by_id(found) == dict(zip(["a.mp4", "b c.mp4"], labels, strict=True))


def test_a_listed_path_may_have_spaces_and_no_suffix(folder):
    assert labels_by_id(catalog(write(folder / "m.txt", "b c 1\n"))) == {"b c": ("1",)}


def test_a_class_file_shows_that_listed_words_are_one_name(folder):
    path = write(folder / "m.txt", "a.mp4 ice skating\n")
    assert has_note(catalog(path), "each word", "--classes")
    classes = write(folder / "classes.txt", "ice skating\n")
    assert labels_by_id(catalog(path, classes=classes)) == {"a.mp4": ("ice skating",)}


def test_the_format_settles_whether_a_number_counts_frames(folder):
    path = write(folder / "m.txt", "raw 300 1\n")
    assert labels_by_id(catalog(path, format="rawframes")) == {"raw": ("1",)}
    assert labels_by_id(catalog(path, format="list")) == {"raw": ("1", "300")}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.json", '{"train": [{"video": "a.mp4"}], "val": {"b c.mp4": "x"}}'),
        ("m.xlsx", lambda: workbook(Train=[["video"], ["a.mp4"]], Val=[["video"], ["b c.mp4"]])),
    ],
)
def test_keys_and_sheets_named_like_splits_are_splits(folder, name, content):
    rows = read(write(folder / name, content() if callable(content) else content)).rows
    assert [(row.video, row.split) for row in rows] == [("a.mp4", "train"), ("b c.mp4", "val")]


@pytest.mark.parametrize(
    ("name", "content", "source", "reason"),
    [
        (
            "m.csv",
            "t\n\nvideo,start\na.mp4,1\na.mp4,soon\n",
            "m.csv:5",
            "start is 'soon'; give seconds",
        ),
        ("m.csv", 'video,text,end\na.mp4,"x\ny",1\na.mp4,z,-1\n', "m.csv:4", "end is '-1'"),
        ("m.csv", 'video,end\na.mp4,1\na.mp4,"1,234"\n', "m.csv:3", "could be 1.234 or 1234"),
        ("m.csv", "video,start,end\na.mp4,0,1\na.mp4,2,2\n", "m.csv:3", "give an end after"),
        ("m.csv", "video,end_frame\na.mp4,1\na.mp4,1.5\n", "m.csv:3", "whole number"),
        ("m.csv", "video,text\na.mp4,hi\na.mp4,hi, there\n", "m.csv:3", "3 values under 2"),
        ("m.csv", "video,split\na.mp4,val\na.mp4,../up\n", "m.csv:3", "split is '../up'"),
        ("m.csv", "video,label\na.mp4,x\n,x\n", "m.csv:3", "names no video"),
        ("m.jsonl", '{"video": "a.mp4"}\n{"video": \n', "m.jsonl:2", "not valid JSON"),
        ("m.jsonl", '{"video": "a.mp4"}\n' + "[" * 50_000, "m.jsonl:2", "nested too deeply"),
        (
            "m.jsonl",
            '{"video": "a.mp4"}\n{"video": "a.mp4", "text": "\\ud83d"}',
            "m.jsonl:2",
            "half a",
        ),
        (
            "m.json",
            '[{"video": "a.mp4"}, {"video": "a.mp4", "label": {}}]',
            "m.json:1 (item 2)",
            "a name",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_row_is_rejected_with_its_place_and_the_rest_kept(
    folder, name, content, source, reason
):
    manifest = read(write(folder / name, content))
    (rejection,) = manifest.rejections
    assert (len(manifest.rows), rejection.source, rejection.kind) == (1, source, "bad_row")
    assert reason in rejection.reason


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "", "no rows"),
        ("m.csv", "video,label\n", "no rows"),
        ("m.csv", "clip,label\na.mp4,x\n", "only clip, label; name it with --column video=NAME"),
        ("m.csv", "clip,action\na.mp4,x\n", "--column video=NAME"),
        ("m.csv", "path,filename\na.mp4,a.mp4\n", "--column video=path"),
        ("m.csv", "video,label,label\na.mp4,x,y\n", "two columns named label"),
        ("m.csv", 'video,text\na.mp4,"oops\na.mp4,x\n', "m.csv:2 opens a quote"),
        ("m.csv", 'video,text\na.mp4,"oops\na.mp4,"x"\n', "m.csv:2 opens a quote"),
        ("m.csv", "a.mp4,0,5,cat\n", "add a first line"),
        ("m.txt", "a.mp4 0.5 2.5 cat\n", "add a first line"),
        ("m.txt", "raw 300 1\n", "--format list or --format rawframes"),
        ("m.csv", "video,label\na.mp4,あ、\n".encode("shift_jis"), "m.csv:2 .* --text-encoding"),
        ("m.csv", bytes(range(32)) * 9, "not a text file"),
        ("m.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-9], "damaged gzip"),
        ("m.json", '[{"video": "a.mp4"},\n]', "m.json:2 is not valid JSON"),
        ("m.json", '{"a.mp4": "x", "a.mp4": "y"}', "'a.mp4' twice"),
        ("m.json", "[" * 50_000, "nested too deeply"),
        ("m.parquet", b"PAR1 and no more", "as Parquet"),
        ("m.xls", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("m.mp4", b"", "is a video"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unusable_manifest_is_refused_with_the_cause(folder, name, content, message):
    with pytest.raises(ManifestError, match=message):
        read(write(folder / name, content))


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("LINE_CHARACTERS", "video\n" + "a" * 2000, "m.gz:2 is a line of over"),
        ("LINE_CHARACTERS", "a" * 100_000, "has a line of over"),
        ("FILE_BYTES", "video\n" * 10_000, "divide it"),
    ],
    ids=["line", "endless line", "file"],
)
def test_limits_are_enforced(folder, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(ManifestError, match=message):
        read(write(folder / "m.gz", gzip.compress(content.encode(), mtime=0)))


def test_an_unknown_format_lists_the_known_ones(folder):
    with pytest.raises(OptionError, match=r"csv, .*kinetics"):
        read(folder, format="sql")
