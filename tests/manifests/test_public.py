import json
from collections import Counter
from fractions import Fraction

import pytest

from clipshard.errors import ManifestError
from clipshard.records.rejections import save_rejections
from clipshard.records.spans import Span
from .helpers import catalog, has_note, labels_by_id, read, touch, write
from .published import VIDEOS


@pytest.fixture
def published(shared, tmp_path):
    def load(name, classes=None, **options):
        path = shared / "manifests" / name
        touch(tmp_path, *VIDEOS[name](path))
        classes = classes and shared / "manifests" / classes
        return catalog(path, video_root=tmp_path, classes=classes, **options)

    return load


def splits(found):
    return Counter(entry.split for entry in found.clips)


def test_kinetics_cuts_whole_videos_and_takes_trimmed_ones_whole(published):
    found = published("kinetics400_val.csv")
    assert (splits(found), len(found.names.classes)) == ({"val": 199}, 5)
    spans = {entry.id: entry.span for entry in found.clips}
    assert spans["0wR5jVB-WPk_000417_000427"] == Span()
    assert spans["abseiling/3caPS4FHFF8@36000000-46000000"] == Span(Fraction(36), Fraction(46))


def test_kinetics_test_set_is_unlabelled(published):
    found = published("kinetics400_test.csv")
    assert (splits(found), found.names.classes) == ({"test": 199}, ())


def test_kinetics_trimmed_files_are_whole_with_a_path_template_too(tmp_path):
    touch(tmp_path, "x/abc_000004_000014.mp4")
    path = write(tmp_path / "k.csv", "label,youtube_id,time_start,time_end\nrun,abc,4,14\n")
    template = "x/{youtube_id}_{time_start:06d}_{time_end:06d}.mp4"
    assert [row.span for row in read(path, path_template=template).rows] == [Span()]


def test_a_list_of_indices_keeps_them(published):
    found = published("kinetics400_paddle_val.list")
    assert len(found.clips) == 128
    assert {entry.labels for entry in found.clips} == {(0,), (1,)}


@pytest.mark.parametrize(("split", "group"), [("train", "g08"), ("test", "g01")])
def test_ucf101_takes_the_class_from_the_folder(published, split, group):
    found = published(f"ucf101_{split}list01.txt", classes="ucf101_classInd.txt")
    assert splits(found) == {split: 200}
    assert (len(found.names.classes), found.names.classes[83]) == (101, "SoccerJuggling")
    assert (found.clips[0].labels, found.clips[0].rows[0].group) == ((0,), group)


def test_another_tools_list_of_ucf101_keeps_its_indices(tmp_path):
    touch(tmp_path, "Archery/v_Archery_g08_c01.avi")
    found = catalog(write(tmp_path / "videos.txt", "Archery/v_Archery_g08_c01.avi 2\n"))
    assert found.clips[0].labels == (2,)


def test_hmdb51_numbers_are_splits(published):
    found = published("hmdb51_wave_test_split1.txt")
    assert (splits(found), found.names.classes) == ({"train": 70, "test": 30}, ("wave",))
    assert has_note(found, "4 videos", "unused")


def test_lines_of_one_video_pool_their_labels(published):
    found = published("mmaction2_video_list_multi_label.txt")
    assert [entry.labels for entry in found.clips] == [(0, 2, 3, 4)]


def test_something_something_class_is_the_template(published):
    found = published("ssv2_something_else_validation.json", "ssv2_something_else_labels.json")
    assert (len(found.clips), len(found.names.classes)) == (100, 174)
    first = found.clips[0]
    assert (first.id, first.labels) == ("93396", (164,))
    assert first.text == "tissue falling like a feather or paper"


def test_charades_accounts_for_every_action(published):
    found = published("charades_v1_train.csv")
    assert [each.kind for each in found.rejections] == ["bad_row"] * 2
    assert sum(len(entry.rows) for entry in found.clips) == 1253 - 2
    assert len(found.clips) == 1253 - 2 - 93
    assert has_note(found, "Clamped", "359 rows")
    assert has_note(found, "7 videos", "without annotations")
    assert found.clips[0].rows[0].group == "HR43"


def test_thumos_joins_annotations_of_one_span(published):
    found = published("thumos14_activitynet_format.json")
    assert sum(len(entry.rows) for entry in found.clips) == 309
    assert (len(found.clips), len(found.names.classes)) == (296, 13)
    assert found.clips[0].span == Span(Fraction("18.6"), Fraction("24.8"))


def test_activitynet_captions_pairs_spans_with_sentences(published):
    found = published("activitynet_captions_val_1.json")
    assert len(found.clips) == 371
    assert len({entry.rows[0].file for entry in found.clips}) == 100
    assert found.clips[1].text.startswith("The coach helps")


@pytest.mark.parametrize(("column", "label"), [({}, "take"), ({"label": "noun"}, "plate")])
def test_epic_kitchens_uses_times_and_by_default_verbs(published, column, label):
    found = published("epic100_validation.csv", column=column)
    assert len(found.clips) == 199
    assert len({entry.rows[0].file for entry in found.clips}) == 2
    first = found.clips[0]
    assert (first.label_names, first.text) == ((label,), "take plate")
    assert first.span == Span(Fraction(0), Fraction("1.89"))


def test_msr_vtt_finds_videos_by_stem(published):
    found = published("msrvtt_test_1k.csv")
    assert len(found.clips) == 199
    assert all(entry.text for entry in found.clips)


def test_msr_vtt_json_takes_splits_from_its_videos(tmp_path):
    touch(tmp_path, "video1.mp4")
    videos = [{"video_id": "video1", "split": "validate"}]
    sentences = [{"video_id": "video1", "caption": caption} for caption in ("one", "two")]
    path = write(tmp_path / "m.json", json.dumps({"videos": videos, "sentences": sentences}))
    assert splits(catalog(path)) == {"validate": 2}


@pytest.mark.parametrize("root", [None, "videos"])
def test_grid_text_leaves_out_silence(shared, root):
    found = catalog(shared / "manifests/grid_swwp2s.align", video_root=root and shared / root)
    (entry,) = found.clips
    assert entry.text == "set white with p two soon"
    assert entry.rows[0].file.path == str(shared / "videos/id2_vcd_swwp2s.mpg")


def test_grid_keeps_speakers_apart_and_gives_words_to_a_timeline(tmp_path):
    touch(tmp_path, "s1/abc.mpg", "s2/abc.mpg")
    for speaker in ("s1", "s2"):
        write(tmp_path / f"align/{speaker}/abc.align", "0 5000 sil\n5000 25000 bin\n")
    found = catalog(tmp_path / "align/*/*.align", video_root=tmp_path, timeline=True)
    assert [entry.id for entry in found.clips] == ["s1/abc", "s2/abc"]
    assert found.clips[0].rows[0].span == Span(Fraction(1, 5), Fraction(1))
    assert found.names.frame_classes == ("bin",)


def test_activitynet_counts_bare_videos_and_rejects_broken_segments(tmp_path):
    touch(tmp_path, "v_a.mkv")
    annotations = [{"segment": [1, 2], "label": "x"}, {"segment": [1], "label": "y"}]
    database = {
        "a": {"subset": "training", "annotations": annotations},
        "b": {"subset": "testing", "annotations": []},
    }
    document = {"version": "1.3", "taxonomy": [{"nodeId": 1}], "database": database}
    found = catalog(write(tmp_path / "anet.json", json.dumps(document)))
    assert labels_by_id(found) == {"v_a@1000000-2000000": ("x",)}
    assert [each.source for each in found.rejections] == ["anet.json:1 (database a)"]
    assert has_note(found, "1 video without annotations")


def test_a_format_that_the_file_does_not_fit_is_refused(tmp_path):
    with pytest.raises(ManifestError, match="does not fit --format kinetics"):
        read(write(tmp_path / "m.csv", "video\na.mp4\n"), format="kinetics")


@pytest.mark.parametrize("name", VIDEOS)
def test_rows_rejected_before_the_download_give_the_same_clips_after(shared, tmp_path, name):
    def clips(found):
        return [
            (
                each.id,
                each.split,
                each.span,
                each.label_names,
                each.text,
                row.file,
                row.group,
            )
            for each in found.clips
            for row in each.rows
        ]

    path = shared / "manifests" / name
    save_rejections(str(tmp_path), read(path, video_root=tmp_path).rejections)
    touch(tmp_path, *VIDEOS[name](path))
    direct = clips(catalog(path, video_root=tmp_path))
    assert direct
    assert clips(catalog(tmp_path / "rejected.jsonl")) == direct
