import pytest

from clipshard.errors import ManifestError, OptionError
from tests.manifests.helpers import catalog, has_note, read, touch, write
from .helpers import reasons, spans, texts

ONE = "1\n00:00:01,000 --> 00:00:02,500\nhello\n"


@pytest.fixture
def real(shared, tmp_path):
    def read_real(name):
        touch(tmp_path, name.partition(".")[0] + ".mp4")
        return read(shared / "annotations" / "subtitles" / name, video_root=tmp_path)

    return read_real


@pytest.fixture
def typed(tmp_path):
    touch(tmp_path, "talk.mp4")
    return lambda text, **options: read(write(tmp_path / "talk.txt", text), **options)


@pytest.mark.parametrize(
    ("name", "count", "last"),
    [
        ("sample.vtt", 16, "Caption text #16"),
        ("sample.srt", 5, "Caption text #5"),
        ("typical_utf16le.srt", 3, "This is the third subtitle."),
        ("comments.vtt", 3, "- Ta en kopp"),
        ("captions_with_bom.vtt", 4, "Caption text #4"),
        ("typical_with_tags.srt", 14, "This is a line."),
    ],
)
def test_real_files_give_each_cue(real, name, count, last):
    found = real(name)
    assert (len(found.rows), texts(found)[-1], found.rejections) == (count, last, [])


def test_notes_and_cue_numbers_are_not_text(real):
    found = real("comments.vtt")
    assert texts(found)[1] == "- Har en kopp te. - Det smakar som te."
    assert spans(found)[1] == ("comments", 140, 145)


def test_rolling_captions_give_each_word_once(real):
    found = real("youtube_dl.vtt")
    assert texts(found) == ["yeah", "what", "this will happen is I'm telling"]
    assert spans(found)[-1] == ("youtube_dl", 304.08, 305.4)
    assert has_note(found, "rolling captions")


def test_rolling_captions_keep_a_word_that_is_said_twice(typed):
    cues = [
        "00:00.000 --> 00:01.990\n \nno",
        "00:01.990 --> 00:02.000\nno\n ",
        "00:02.000 --> 00:02.990\nno\nno",
        "00:02.990 --> 00:03.000\nno\n ",
        "00:03.000 --> 00:04.000\nno\nnot<00:03.500><c> now</c>",
    ]
    assert texts(typed("\n\n".join(["WEBVTT", *cues]))) == ["no", "no", "not now"]


def test_a_repeated_line_of_ordinary_subtitles_is_kept(typed):
    assert texts(typed(f"{ONE}\n2\n00:00:02,500 --> 00:00:04,000\nhello\n")) == ["hello"] * 2


def test_markup_goes_and_other_brackets_stay(typed):
    cue = "<v.loud Host><i>1 &lt; 2</i> <laughs> <ruby>本<rt>hon</rt></ruby>"
    found = typed(f"WEBVTT\n\nintro\n00:01.000 --> 00:02.000 line:0\n{cue}", column="group=voice")
    assert (texts(found), found.rows[0].group) == (["1 < 2 <laughs> 本"], "Host")


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n \n"])
def test_a_number_may_be_a_cues_text(typed, gap):
    text = f"1\n00:00:01,000 --> 00:00:02,000\n42{gap}2\n00:00:03,000 --> 00:00:04,000\n7"
    assert texts(typed(text)) == ["42", "7"]


@pytest.mark.parametrize(
    "times", ["00:00:03,000 --> 00:00:0x,000\n", "00:00:03,000 -> 00:00:04,000\n", ""]
)
@pytest.mark.parametrize("head", ["", "WEBVTT\n\n"])
def test_a_cue_with_bad_times_is_rejected_and_spoils_no_other(typed, head, times):
    found = typed(f"{head}{ONE}\n2\n{times}lost\n\n3\n00:00:05,000 --> 00:00:06,000\nbye\n")
    assert texts(found) == ["hello", "bye"]
    (reason,) = reasons(found)
    assert reason.startswith(f"talk.txt:{head.count(chr(10)) + 5 + bool(times)}: it")
    assert "lost" in found.rejections[0].row["text"]


def test_cues_without_text_are_counted(typed):
    found = typed(f"{ONE}\n2\n00:00:03,000 --> 00:00:04,000\n\n3\n00:00:05,000 --> 00:00:06,000\n")
    assert texts(found) == ["hello"]
    assert has_note(found, "Skipped 2 cues")


@pytest.mark.parametrize(
    ("name", "video", "written"),
    [
        ("talk.en.srt", "talk.mp4", "talk"),
        ("talk.pt-BR.forced.srt", "talk.mkv", "talk"),
        ("talk.mp4.srt", "talk.mp4", "talk.mp4"),
        ("my.cat.srt", "my.cat.mp4", "my.cat"),
        ("v1.2 [x].en.srt", "v1.2 [x].webm", "v1.2 [x]"),
    ],
)
@pytest.mark.parametrize("folder", ["subs", "videos", "videos/subs"])
def test_the_video_is_found_beside_it_or_under_the_root(tmp_path, name, video, written, folder):
    touch(tmp_path, f"{folder}/{video}", "videos/other.mp4")
    (row,) = read(write(tmp_path / "subs" / name, ONE), video_root=tmp_path / "videos").rows
    assert row.file.path == str(tmp_path / folder / video)
    assert row.video == ("subs/" if folder == "videos/subs" else "") + written


def test_a_numbered_part_is_not_taken_for_a_language(tmp_path):
    touch(tmp_path, "talk.mp4")
    assert read(write(tmp_path / "talk.2.srt", ONE)).rejections[0].kind == "missing"


def test_two_languages_of_one_video_are_asked_about(tmp_path):
    touch(tmp_path, "talk.mp4")
    write(tmp_path / "talk.en.srt", ONE)
    write(tmp_path / "talk.de.srt", ONE.replace("hello", "hallo"))
    with pytest.raises(ManifestError, match="--tier de or --tier en"):
        read(tmp_path / "*.srt")
    assert texts(read(tmp_path / "*.srt", tier="de")) == ["hallo"]
    assert len(catalog(tmp_path / "*.srt", tier=["de", "en"]).clips) == 2
    with pytest.raises(OptionError, match="no source has the tier 'fr'"):
        read(tmp_path / "*.srt", tier=["en", "fr"])


def test_a_folder_keeps_its_reading_and_says_how_to_take_its_subtitles(tmp_path):
    touch(tmp_path, "news/talk.mp4")
    write(tmp_path / "news" / "talk.srt", ONE)
    found = read(tmp_path)
    assert spans(found) == [("news/talk.mp4", 0, None)]
    assert has_note(found, "/**/*.srt'")
    assert texts(read(tmp_path / "**" / "*.srt")) == ["hello"]
    with pytest.raises(OptionError, match=r"\*\*/\*\.srt"):
        read(tmp_path, format="srt")


def test_text_is_a_frame_label_only_when_asked(tmp_path, typed):
    assert has_note(typed(ONE, timeline=True), "--column label=text")
    found = catalog(tmp_path / "talk.txt", timeline=True, column="label=text")
    assert found.names.frame_classes == ("hello",)


def test_another_file_named_as_subtitles_is_refused(typed):
    with pytest.raises(ManifestError, match=r"talk\.txt:1 is no subtitle"):
        typed("video,label\ntalk.mp4,cat\n", format="srt")


@pytest.mark.parametrize("namesake", ["talk/1.jpg", "talk.en/1.jpg", "talk", "talk.mp4.mkv"])
def test_a_namesake_does_not_hide_the_video(tmp_path, namesake):
    touch(tmp_path, "talk.mp4", namesake)
    (row,) = read(write(tmp_path / "talk.en.srt", ONE)).rows
    assert (row.video, row.file.path) == ("talk", str(tmp_path / "talk.mp4"))


def test_a_folder_of_frames_is_the_video_where_there_is_no_other(tmp_path):
    touch(tmp_path, "talk/1.jpg")
    path = write(tmp_path / "talk.en.srt", ONE)
    assert read(path).rows[0].file.path == str(tmp_path / "talk")
    touch(tmp_path, "talk.mp4", "talk.webm")
    assert "could be talk.mp4 or talk.webm" in reasons(read(path))[0]


@pytest.mark.parametrize(("other", "tier"), [("talk.srt", ["en"]), ("talk.mp4.srt", [])])
def test_two_files_of_one_video_are_refused_however_they_name_it(tmp_path, other, tier):
    touch(tmp_path, "talk.mp4")
    with pytest.raises(ManifestError, match="subtitles of one video"):
        read([write(tmp_path / name, ONE) for name in ("talk.en.srt", other)], tier=tier)


def test_text_that_only_resembles_markup_is_kept(typed):
    cue = "if a<b and c>d,<br>this&not that &amp; so"
    assert texts(typed(ONE.replace("hello", cue))) == ["if a<b and c>d, this&not that & so"]


def test_what_could_be_meant_otherwise_is_noted(tmp_path, typed):
    assert typed(ONE).notes == ()
    assert has_note(typed(ONE.replace(",500", ",50")), "1 cue as decimals")
    assert has_note(typed(ONE.replace("hello", "<v Host>hello")), "Columns not used: voice")
    assert has_note(read(write(tmp_path / "talk.two.srt", ONE)), "'two' for a language")


def test_files_without_cues_are_counted_and_a_title_is_rejected(tmp_path):
    touch(tmp_path, "a.mp4", "b.srt")
    write(tmp_path / "c.vtt", "WEBVTT\n")
    write(tmp_path / "a.srt", f"A title\n\n{ONE}")
    found = read(tmp_path / "*t")
    assert texts(found) == ["hello"]
    assert reasons(found)[0].startswith("a.srt:1: it has no times")
    assert has_note(found, "2 files without cues")
