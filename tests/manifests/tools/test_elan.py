import pytest

from clipshard.errors import ManifestError
from tests.manifests.helpers import has_note, read, touch, write
from .helpers import labels, reasons, spans, texts

MEDIA = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/My%20Lab/caf%C3%A9.mp4" MIME_TYPE="video/mp4"/>'


def annotation(name, value, **attributes):
    tag = "REF_ANNOTATION" if "ANNOTATION_REF" in attributes else "ALIGNABLE_ANNOTATION"
    spelled = " ".join(f'{key}="{each}"' for key, each in attributes.items())
    inner = f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>"
    return f'<ANNOTATION><{tag} ANNOTATION_ID="{name}" {spelled}>{inner}</{tag}></ANNOTATION>\n'


@pytest.fixture
def eaf(tmp_path):
    touch(tmp_path, "café.mp4")

    def write_eaf(*words, media=MEDIA, prolog=""):
        return write(
            tmp_path / "one.eaf",
            f"{prolog}<ANNOTATION_DOCUMENT><HEADER>{media}</HEADER><TIME_ORDER>"
            '<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="t2"/>'
            '<TIME_SLOT TIME_SLOT_ID="t3" TIME_VALUE="2500"/></TIME_ORDER><TIER TIER_ID="said">\n'
            f"{annotation('a', 'good day', TIME_SLOT_REF1='t1', TIME_SLOT_REF2='t3')}</TIER>"
            f'<TIER TIER_ID="words">{"".join(words)}</TIER></ANNOTATION_DOCUMENT>',
        )

    return write_eaf


@pytest.fixture
def real(shared, tmp_path):
    touch(tmp_path, "test.mp4", "test.wav", "fables_01_03_aesop_64kb.mkv")
    folder = shared / "annotations" / "elan"
    return lambda name, *tier: read(folder / name, video_root=tmp_path, tier=tier)


def test_real_tiers_give_their_spans(real):
    found = real("test.eaf", "Person1 (Utterance)")
    assert (len(found.rows), spans(found)[0]) == (8, ("test", 1.04, 2.33))
    assert (texts(found)[0], labels(found)[0]) == ("How do you read this?", "")
    assert found.rows[0].file.path.endswith("test.mp4")
    assert has_note(found, "Left out 3 rows", "marker")
    assert len(real("fables_01_03_aesop_64kb.eaf", "Story").rows) == 16


def test_a_tier_with_a_vocabulary_gives_labels_at_its_parents_times(real):
    found = real("test.eaf", "Person1 (Language)")
    assert (spans(found)[0], labels(found)[:2]) == (("test", 1.04, 2.33), ["en", "jp"])
    both = real("test.eaf", "Person1 (Utterance)", "Person1 (Language)")
    assert (len(both.rows), labels(both)[0], texts(both)[0]) == (8, "en", "How do you read this?")


def test_several_tiers_are_asked_about(real):
    with pytest.raises(ManifestError, match=r"--tier 'Person1 \(Utterance\)' or --tier marker"):
        real("test.eaf")


def test_the_first_video_is_taken_with_its_time_origin(eaf):
    sound = '<MEDIA_DESCRIPTOR MEDIA_URL="a.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="7"/>'
    found = read(eaf(media=sound + MEDIA.replace("/>", ' TIME_ORIGIN="500"/>') + MEDIA))
    assert spans(found) == [("café.mp4", 1.5, 3)]
    assert has_note(found, "only the first of the videos")


def test_a_symbolic_subdivision_is_joined_in_its_order(eaf):
    path = eaf(
        annotation("c", "day", ANNOTATION_REF="a", PREVIOUS_ANNOTATION="b"),
        annotation("b", "good", ANNOTATION_REF="a"),
    )
    assert texts(read(path, tier="words")) == ["good day"]


def test_annotations_without_times_are_rejected(eaf):
    path = eaf(
        annotation("b", "good", TIME_SLOT_REF1="t1", TIME_SLOT_REF2="t2"),
        annotation("c", "round", ANNOTATION_REF="c"),
    )
    first, second = reasons(read(path, tier="words"))
    assert first.startswith("one.eaf:3: its end is a slot with no time")
    assert second.startswith("one.eaf:4: it refers to 'c'")


@pytest.mark.parametrize("entity", ['"aaaa"', 'SYSTEM "other.txt"'])
def test_entities_are_refused(eaf, entity):
    more = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    prolog = f"<!DOCTYPE ANNOTATION_DOCUMENT [<!ENTITY e0 {entity}>{more}]>"
    with pytest.raises(ManifestError, match=r"one\.eaf:1 has a DOCTYPE"):
        read(eaf(annotation("b", "&e12;", ANNOTATION_REF="a"), prolog=prolog))


def test_broken_xml_is_refused_with_its_line(eaf):
    with pytest.raises(ManifestError, match=r"one\.eaf:3 is not valid XML"):
        read(eaf(annotation("b", "this & that", ANNOTATION_REF="a")))


def test_a_file_without_the_tier_stops_no_other(eaf, tmp_path):
    other = write(tmp_path / "two.eaf", eaf().read_text().replace("said", "sung"))
    found = read([eaf(), other], tier="said", column="label=text")
    assert labels(found) == ["good day"]
    assert not has_note(found, "one video")


def test_files_whose_stale_paths_lead_to_one_video_are_noted(eaf, tmp_path):
    other = write(tmp_path / "two.eaf", eaf().read_text().replace("My%20Lab", "day2"))
    assert has_note(read([eaf(), other]), "one video (café.mp4)")
