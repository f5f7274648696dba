"""What an export looks like, and what becomes of a user's edits."""

import json
import shutil

import pytest

from clipshard import pipeline
from clipshard.cli.main import main
from clipshard.manifests.read import read_manifest
from clipshard.options import Options
from tests.exporting.helpers import contents, export, read_rows, rebuild
from tests.support.builds import numbers_by_id, records_of, rejected_rows, write_manifest
from tests.support.videos import write_video

ROWS = [
    {"video": "b.mp4", "label": "dog"},
    {"video": "in/a.mp4", "label": "007", "start": "1/5", "end": "1/3", "id": "mine"},
    {"video": "in/a.mp4", "label": "cat", "start": 0, "end": 0.2},
]
TIMELINE = [
    {"video": "b.mp4", "id": "trial", "take": 1, "label": "walk", "start": 0.07, "end": 0.19},
    {"video": "b.mp4", "id": "trial", "take": 1, "label": "run", "start": 0.32},
]


def build(folder, rows, first=0, **options):
    for n, name in enumerate(("in/a.mp4", "b.mp4")):
        write_video(folder / "videos" / name, first=first + 100 * n, height=16, width=48)
    pipeline.build(rows, folder / "old", video_root=folder / "videos", workers=1, **options)
    return folder / "old"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return build(tmp_path_factory.mktemp("edited"), [*ROWS, {"video": "lost.mp4"}])


def shown(rows):
    return [list(row.values())[:-3] for row in rows]


def test_it_has_the_columns_that_the_dataset_needs_and_rows_by_video_and_time(old, tmp_path):
    rows = read_rows(export(old, tmp_path / "clips.csv"))
    assert (
        ",".join(rows[0])
        == "video,id,label,start,end,split,default_id,video_root,clipshard_dataset"
    )
    assert shown(rows) == [
        ["b.mp4", "b.mp4", "dog", "", "", "train"],
        ["in/a.mp4", "in/a.mp4@0-200000", "cat", "0", "0.2", "train"],
        ["in/a.mp4", "mine", "'007", "0.2", "'1/3", "train"],
    ]
    assert {row["video_root"] for row in rows} == {str(old.with_name("videos"))}


def test_it_says_what_it_wrote_what_is_missing_and_what_comes_next(old, tmp_path, capsys):
    path = export(old, tmp_path / "my clips.csv")
    assert capsys.readouterr().out.splitlines() == [
        f"wrote {path}: 3 clips",
        f"  It leaves out 1 rejected row; see {old}/rejected.jsonl",
        f"Mend it, and then run: clipshard build '{path}' --reuse {old} --output NEW",
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("link/clips.csv", "inside the dataset"), ("mine.csv", "--overwrite"), ("a.json", ".xlsx")],
)
def test_it_writes_over_nothing(old, tmp_path, capsys, name, cause):
    (tmp_path / "link").symlink_to(old)
    (tmp_path / "mine.csv").write_text("edits")
    before = sorted(old.rglob("*"))
    assert main(["export", str(old), "--output", str(tmp_path / name)]) == 2
    assert cause in capsys.readouterr().err
    assert (sorted(old.rglob("*")), (tmp_path / "mine.csv").read_text()) == (before, "edits")


def test_overwrite_replaces_the_file(old, tmp_path):
    (path := tmp_path / "clips.csv").write_text("stale")
    assert main(["export", str(old), "--output", str(path), "--overwrite"]) == 0
    assert len(read_rows(path)) == 3


@pytest.mark.slow
def test_text_too_long_for_a_spreadsheet_is_never_cut(tmp_path, capsys):
    old = build(tmp_path, [{"video": "b.mp4", "text": "x" * 40_000}])
    assert main(["export", str(old), "--output", str(tmp_path / "clips.xlsx")]) == 2
    assert "32,767 characters" in capsys.readouterr().err
    assert len(read_rows(export(old, tmp_path / "clips.csv"))[0]["text"]) == 40_000
    assert "32,767 characters" in capsys.readouterr().out


def test_edited_copied_and_added_rows_find_their_videos_and_get_ids(old, tmp_path):
    whole, first, mine = read_rows(path := export(old, tmp_path / "clips.csv"))
    write_video(tmp_path / "new.mp4", 2, first=300, height=16, width=48)
    rows = [whole, first | {"end": 0.08}, first | {"start": 0.12}, mine | {"end": 0.28}]
    rows += [{"video": "b.mp4", "end": 0.04}, {"video": "new.mp4"}]
    assert numbers_by_id(rebuild(write_manifest(path, rows), old)) == {
        "b.mp4": list(range(100, 110)),
        "in/a.mp4@0-80000": [0, 1],
        "in/a.mp4@120000-200000": [3, 4],
        "mine": [5, 6],
        "b.mp4@0-40000": [100],
        "new.mp4": [300, 301],
    }


def test_a_default_id_follows_any_edit_unless_it_is_made_the_rows_own(old, tmp_path):
    whole, first, _ = read_rows(path := export(old, tmp_path / "clips.csv"))
    rows = [whole | {"video": "in/a.mp4"}, whole, whole, first | {"id": "typed"}]
    rows += [first | {"end": 0.08, "default_id": ""}]
    found = numbers_by_id(rebuild(write_manifest(path, rows), old))
    assert {name: (each[0], len(each)) for name, each in found.items()} == {
        "in/a.mp4": (0, 10),
        "b.mp4": (100, 10),
        "b.mp4#2": (100, 10),
        "typed": (0, 5),
        "in/a.mp4@0-200000": (0, 2),
    }


def test_another_column_may_give_the_ids(old, tmp_path):
    rows = read_rows(path := export(old, tmp_path / "clips.csv"))
    write_manifest(path, [row | {"name": f"c{n}"} for n, row in enumerate(rows)])
    manifest = read_manifest(path, Options(column={"id": "name"}))
    assert [row.id for row in manifest.rows] == ["c0", "c1", "c2"]


def test_a_repeated_clip_keeps_its_number_until_it_is_edited_or_copied(tmp_path):
    old = build(tmp_path, [{"video": "b.mp4"}] * 3)
    _, second, third = read_rows(path := export(old, tmp_path / "clips.csv"))
    rows = [third | {"end": 0.08}, third, third, second | {"end": 0.04}]
    assert set(numbers_by_id(rebuild(write_manifest(path, rows), old))) == {
        "b.mp4@0-80000",
        "b.mp4#3",
        "b.mp4",
        "b.mp4@0-40000",
    }


def test_split_says_that_it_divided_only_train(tmp_path):
    old = build(tmp_path, [{"video": "b.mp4", "split": "val"}, {"video": "in/a.mp4"}])
    path = export(old, tmp_path / "clips.csv")
    result = pipeline.build(path, tmp_path / "new", reuse=old, split="train=0.8,val=0.2", workers=1)
    assert any("did not divide the rows that say val" in note for note in result.notes)


@pytest.mark.parametrize("is_first_release", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_export_takes_no_frames_from_another_dataset_with_its_names(tmp_path, is_first_release):
    olds = [build(tmp_path / str(first), ROWS[:1], first) for first in (0, 500)]
    for old in olds:
        shutil.rmtree(old.with_name("videos"))
        if is_first_release:
            forget_provenance(old)
    with pytest.raises(pipeline.ManifestError, match="--reuse lacks the row's dataset"):
        rebuild(export(olds[1], tmp_path / "clips.csv"), olds[0])


@pytest.mark.slow
def test_a_copied_row_that_keeps_its_own_id_is_listed(old, tmp_path):
    rows = read_rows(path := export(old, tmp_path / "clips.csv"))
    write_manifest(path, [*rows, rows[2] | {"end": 0.28}])
    pipeline.build(path, tmp_path / "new", reuse=old, workers=1)
    (rejected,) = rejected_rows(tmp_path / "new")
    assert "give each row its own id" in rejected["reason"]


def test_video_root_wins_over_the_column(old, tmp_path):
    moved = shutil.copytree(old.with_name("videos"), tmp_path / "moved")
    path = export(old, tmp_path / "clips.csv")
    manifest = read_manifest(path, Options(video_root=str(moved)))
    assert {row.file.path for row in manifest.rows} == {f"{moved}/b.mp4", f"{moved}/in/a.mp4"}


def test_paths_that_climb_are_absolute_or_were_mended_lead_to_their_files(tmp_path):
    videos = [write_video(tmp_path / "v" / f"{n}.mp4", 2, height=16, width=48) for n in range(3)]
    written = ["../../v/0.mp4", str(videos[1]), "was/here/2.mp4"]
    mended = {"video": str(videos[2]), "video_as_written": written[2]}
    (tmp_path / "x" / "y").mkdir(parents=True)
    rejected = tmp_path / "rejected.jsonl"
    rejected.write_text(json.dumps(mended | {"source": "", "reason": "", "reason_kind": ""}))
    listed = write_manifest(tmp_path / "x/y/list.csv", [{"video": each} for each in written[:2]])
    pipeline.build([listed, rejected], tmp_path / "old", workers=1)
    rows = read_manifest(export(tmp_path / "old", tmp_path / "far/clips.csv"), Options()).rows
    assert [(row.video, row.file.path) for row in rows] == [
        (name, str(path)) for name, path in zip(written, videos, strict=True)
    ]


def test_only_an_export_is_unescaped(old, tmp_path):
    path = write_manifest(tmp_path / "own.csv", [{"video": "b.mp4", "label": "'007"}])
    (row,) = read_manifest(path, Options(video_root=str(old.with_name("videos")))).rows
    assert row.labels == ("'007",)


def test_a_timeline_is_spans_at_its_frames_times_and_takes_a_new_one(tmp_path):
    old = build(tmp_path, TIMELINE, timeline=True, background="rest", feature="take")
    rows = read_rows(path := export(old, tmp_path / "clips.csv"))
    assert [list(row.values())[:-2] for row in rows] == [
        ["b.mp4", "trial", "walk", "0.08", "0.2", "train", "1"],
        ["b.mp4", "trial", "run", "0.32", "", "train", "1"],
    ]
    added = {"video": "b.mp4", "label": "run", "start": 0, "end": 0.04}
    (record,) = records_of(rebuild(write_manifest(path, [*rows, added]), old))
    rest, run, walk = (0,), (1,), (2,)
    assert record.id == "trial"
    assert record.values["frame_labels"] == [run, rest, *[walk] * 3, *[rest] * 3, run, run]


def forget_provenance(folder):
    """Makes it a dataset as the first release wrote them, built beside its manifest."""
    shutil.rmtree(folder / "sources")
    info = json.loads((folder / "dataset.json").read_text())
    del info["history"]
    info["options"]["video_root"] = None
    (folder / "dataset.json").write_text(json.dumps(info))


@pytest.mark.parametrize("is_first_release", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.parametrize("options", [{}, pytest.param({"timeline": True}, marks=pytest.mark.slow)])
def test_two_exports_join_though_their_videos_and_ids_have_the_same_names(
    tmp_path, is_first_release, options
):
    sources, olds, expected = [], [], []
    for first in (0, 500):
        rows = [row | {"label": f"{row['label']}{first}"} for row in ROWS[:2]]
        olds.append(old := build(tmp_path / str(first), rows, first, **options))
        if is_first_release:
            forget_provenance(old)
        sources.append(export(old, tmp_path / f"{first}.csv"))
        expected += [(name + "#2" * bool(first), each) for name, each in numbers_by_id(old).items()]
    pipeline.build(sources, tmp_path / "new", reuse=olds, max_rejected=0, workers=1)
    assert numbers_by_id(tmp_path / "new") == dict(expected)


@pytest.mark.slow
def test_two_exports_without_video_each_keep_their_own_tensors(tmp_path):
    olds = [tmp_path / "a", tmp_path / "b"]
    for n, old in enumerate(olds):
        pipeline.build([{"pose": [n]}], old, tensor="pose", workers=1)
    sources = [export(old, old.with_suffix(".csv")) for old in olds]
    pipeline.build(sources, tmp_path / "new", reuse=olds, workers=1)
    poses = {each.id: each.values["pose"].tolist() for each in records_of(tmp_path / "new")}
    assert poses == {"rows:1": [0], "rows:1#2": [1]}
    with pytest.raises(pipeline.ManifestError, match="may mean another clip by that name"):
        rebuild(sources[1], olds[0])


@pytest.mark.slow
def test_timelines_of_one_name_in_a_dataset_of_the_first_release_stay_apart(tmp_path):
    sources = []
    for first in (0, 500):
        write_video(tmp_path / str(first) / "b.mp4", first=first, height=16, width=48)
        sources.append(write_manifest(tmp_path / f"{first}/l.csv", [ROWS[0] | {"label": first}]))
    pipeline.build(sources, old := tmp_path / "old", timeline=True, workers=1)
    forget_provenance(old)
    assert contents(rebuild(export(old, tmp_path / "clips.csv"), old)) == contents(old)


def test_a_feature_takes_a_wider_type_when_an_edit_needs_one(tmp_path):
    old = build(tmp_path, [{"video": "b.mp4", "take": 1}], feature="take")
    (row,) = read_rows(path := export(old, tmp_path / "clips.csv"))
    (record,) = records_of(rebuild(write_manifest(path, [row | {"take": 1.5}]), old))
    assert record.values["take"] == 1.5


def test_a_class_that_is_merged_away_gives_up_its_index(old, tmp_path):
    rows = read_rows(path := export(old, tmp_path / "clips.csv"))
    rows = [row | {"label": "cat"} if row["id"] == "mine" else row for row in rows]
    new = rebuild(write_manifest(path, rows), old)
    assert json.loads((new / "dataset.json").read_text())["classes"] == ["cat", "dog"]
