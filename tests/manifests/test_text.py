"""Bytes to text: Unicode is never mistaken, and any other encoding is named in a note."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clipshard.errors import ManifestError, OptionError
from clipshard.manifests.text import TextReader
from clipshard.options import Options
from clipshard.records.parts import DecodedPart
from clipshard.records.writing.drafts import RecordAssembler
from .helpers import catalog, has_note, touch, write

SEEDED = settings(derandomize=True, max_examples=300)
ANY_TEXT = st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff`"))
WESTERN_TEXT = st.text('abc ,.{"éèüßñÉœ€“”°½', min_size=1).map(lambda text: f"{text} é")


def decoded(data):
    reader = TextReader()
    return reader.decode("m.csv", data), reader.notes()


@SEEDED
@given(ANY_TEXT, st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
@example("🐈🐕→★", "utf-8")
@example("BMX,charset=cp1252,é", "utf-8")
@example("+/v8 a", "utf-8")
def test_unicode_is_never_taken_for_anything_else(text, encoding):
    assert decoded(text.encode(encoding)) == (text, [])


@SEEDED
@given(ANY_TEXT, st.sampled_from(["utf-16-le", "utf-16-be"]))
def test_utf16_needs_no_byte_order_mark(text, encoding):
    assert decoded(f"video,{text}".encode(encoding)) == (f"video,{text}", [])


@SEEDED
@given(WESTERN_TEXT)
def test_cp1252_is_read_and_named(text):
    found, (note,) = decoded(text.encode("cp1252"))
    assert found == text
    assert "cp1252: m.csv" in note


def test_one_late_accent_makes_a_large_file_cp1252():
    text = "a.mp4,cat\n" * 1_100_000 + "b.mp4,café\n"
    assert decoded(text.encode("cp1252"))[0].endswith("café\n")


@pytest.mark.parametrize("label", ["бегать".encode("cp1251"), "café".encode("cp1252")])
def test_a_file_that_may_be_misread_is_named_with_the_option(tmp_path, label):
    touch(tmp_path, "a.mp4")
    found = catalog(write(tmp_path / "m.csv", b"video,label\na.mp4," + label))
    assert has_note(found, "m.csv", "cp1252", "--text-encoding")


@pytest.mark.parametrize(
    ("encoding", "word"), [("windows-1251", "бегать"), ("GBK", "跑步"), ("Shift-JIS", "走る")]
)
def test_the_option_covers_every_file_that_is_not_unicode(tmp_path, encoding, word):
    touch(tmp_path, "a.mp4", "b.mp4")
    rows = f"video,label,text,frame_labels\na.mp4,{word},{word},frames.txt\n"
    legacy = write(tmp_path / "legacy.csv", rows.encode(encoding))
    unicode = write(tmp_path / "unicode.csv", rows.replace("a.mp4", "b.mp4"))
    for name in ("classes.txt", "words.txt", "frames.txt"):
        write(tmp_path / name, f"{word}\n".encode(encoding))
    found = catalog(
        [legacy, unicode],
        text_encoding=encoding,
        classes=tmp_path / "classes.txt",
        tokenizer="words",
        vocabulary=tmp_path / "words.txt",
    )
    assert [(each.label_names, each.tokens) for each in found.clips] == [((word,), (2,))] * 2
    assert found.names.frame_classes == (word,)
    options = Options.parse({"text_encoding": encoding})
    part = DecodedPart(timestamps_us=[0], source_frames=[0], source_length=1)
    record = RecordAssembler(found.clips[0], found, options).assemble(part).record
    assert record.values["frame_labels"] == [(0,)]
    assert has_note(found, f"{options.text_encoding}: legacy.csv.")
    assert has_note(found, "classes.txt, frames.txt, words.txt")


@pytest.mark.parametrize("name", ["klingon", "base64", "rot13", "", "a\0"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(OptionError, match="--text-encoding is"):
        Options.parse({"text_encoding": name})


@pytest.mark.parametrize(
    "start", ["video,label\na.mp4,é\n", "video,label\na.mp4,жди\n", "\ufeffvideo,label\na.mp4,x\n"]
)
def test_a_stray_byte_in_utf8_is_refused_with_its_line(start):
    with pytest.raises(ManifestError, match=r"m\.csv:3 .* UTF-8"):
        decoded(start.encode() + b"a.mp4,\xe9\n")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        "жди/a.mp4 1\n",
        "跑步/video_0001.mp4 1\n",
        "一猫/a.mp4 0",
        "Юг/a.mp4 0",
        "丮猫/a.mp4 0",
        "开刀/开刀.mp4,1\n",
    ],
)
def test_utf16_without_a_mark_may_start_in_any_script(text, encoding):
    assert decoded(text.encode(encoding)) == (text, [])


@pytest.mark.parametrize(("encoding", "text"), [("gbk", "篮球/骑马/猫"), ("cp1251", "Вёсла")])
def test_text_that_looks_partly_like_utf8_is_refused_with_the_way_out(encoding, text):
    with pytest.raises(ManifestError, match="--text-encoding"):
        decoded(text.encode(encoding))
    assert TextReader(encoding).decode("m.csv", text.encode(encoding)) == text


def test_a_config_file_is_named_in_the_note_and_takes_the_option(tmp_path):
    config = write(tmp_path / "c.yaml", "timeline: yes\nbackground: фон\n".encode("cp1251"))
    touch(tmp_path, "a.mp4")
    rows = [{"video": str(tmp_path / "a.mp4"), "label": "run"}]
    assert has_note(catalog(rows, config=config), "cp1252: c.yaml")
    assert "фон" in catalog(rows, config=config, text_encoding="cp1251").names.frame_classes
