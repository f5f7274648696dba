"""Whatever a manifest holds, it is read right or refused, and no row goes astray."""

import contextlib
import csv
import io
import json
import unicodedata
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipshard.errors import ManifestError, OptionError
from clipshard.manifests import cells
from clipshard.manifests.class_files import read_classes, read_tokens
from clipshard.manifests.columns import FIELDS
from clipshard.manifests.text import TextReader
from clipshard.planning.config import resolve_options
from clipshard.records.rejections import save_rejections
from .helpers import catalog, read, touch, write

texts = (
    st.text(st.sampled_from("ab é动\"',;\t\n|#[]\\"), min_size=1)
    .map(lambda text: unicodedata.normalize("NFC", text).strip())
    .filter(bool)
)
scalars = st.none() | st.booleans() | st.integers(-2, 2**70) | st.floats() | st.text(max_size=6)
anything = st.recursive(
    scalars | st.sampled_from(["a.mp4", "1", "0:01", "[1]", "[[", "val"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=5,
)
pieces = [*FIELDS, *'\n\r,;\t "[]{}:01', "a.mp4", "\xe9", "annotations", "database", "\0"]
noise = st.binary() | st.lists(st.sampled_from(pieces), max_size=30).map("".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("properties")
    touch(folder, "a.mp4")
    return folder


@given(
    st.lists(st.tuples(texts, st.integers(0, 10**8)), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_is_read_back(folder, rows, separator, end, encoding, quoting):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([("text", "start", "video"), *((text, ms / 1000, "a") for text, ms in rows)])
    found = read(write(folder / "m.csv", stream.getvalue().encode(encoding))).rows
    assert [(row.text, row.span.start * 1000) for row in found] == rows


@given(st.integers(0, 10**9), st.sampled_from(".,"))
def test_clock_times_are_exact(ms, point):
    spelled = f"{ms // 3_600_000}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"
    assert cells.seconds(spelled) == Fraction(ms, 1000)


@given(st.lists(texts, max_size=3, unique=True).map(tuple))
def test_labels_are_read_back_as_they_are_spelled(labels):
    assert cells.labels(cells.spell_labels(labels) or [], ";|") == labels


@settings(max_examples=200)
@given(
    st.lists(
        st.fixed_dictionaries(
            {"video": st.just("a.mp4") | anything, "x": st.just([1]) | anything, "y": scalars},
            optional={name: anything for name in FIELDS if name != "video"},
        ),
        min_size=1,
        max_size=3,
    )
)
def test_every_row_is_kept_or_rejected_and_rejections_are_a_manifest(folder, rows):
    def counted(found):
        assert len({entry.id for entry in found.clips}) == len(found.clips)
        return len(found.rejections) + sum(len(entry.rows) for entry in found.clips)

    options = {"tensor": "x", "feature": "y"}
    found = catalog(write(folder / "m.jsonl", "\n".join(map(json.dumps, rows))), **options)
    assert counted(found) == len(rows)
    if found.rejections:
        save_rejections(str(folder), found.rejections)
        assert counted(catalog(folder / "rejected.jsonl", **options)) == len(found.rejections)


@settings(max_examples=200)
@given(noise | anything.map(json.dumps), st.sampled_from(["m.csv", "m.json", "m.jsonl", "m.align"]))
def test_any_content_gives_rows_or_a_clear_error(folder, content, name):
    path = write(folder / name, content)
    with contextlib.suppress(ManifestError):
        found = catalog(path)
        assert found.clips or found.rejections
    for load in (read_classes, read_tokens):
        with contextlib.suppress(ManifestError):
            assert load(str(path), TextReader())
    with contextlib.suppress(ManifestError, OptionError):
        assert resolve_options({"config": path}).config == str(path)
