"""DAVIS, YouTube-VOS and their like, as a SOURCE."""

import json

import numpy as np
import pytest

import clipshard
from clipshard.errors import ManifestError
from clipshard.manifests.read import read_manifest
from clipshard.options import Options
from tests.manifests.helpers import touch
from tests.support.builds import records_of
from tests.support.masks import decoded, save_frames, save_mask
from tests.support.objects import corners


def by_id(folder):
    return {record.id: record.values for record in records_of(folder)}


def add_video(root, name, within="", masks="Annotations", values=(1,)):
    save_frames(root / "JPEGImages" / within / name, ["00000", "00005"])
    mask = np.zeros((16, 24))
    mask[0, : len(values)] = values
    save_mask(root / masks / within / name / "00005.png", mask)


def read(source):
    found = read_manifest(source, Options())
    assert not found.rejections
    return {row.video: row.split for row in found.rows}, " ".join(found.notes)


def test_the_real_sample_gives_its_values(shared, tmp_path):
    result = clipshard.build(shared / "annotations/davis", tmp_path, size="source")
    clips = by_id(tmp_path)
    assert sorted(clips) == ["images/bike", "images/judo"]
    bike, judo = (decoded(clips[name]["masks"]) for name in sorted(clips))
    assert bike.shape == (4, 480, 854)
    assert [(bike[0] == value).sum() for value in (1, 2)] == [6466, 7971]
    assert (bike[1:] == 255).all()
    assert (len(judo), np.flatnonzero(judo.min((1, 2)) < 255).tolist()) == (16, [0, 5, 8, 13])
    regions = clips["images/judo"]["boxes"]
    assert np.flatnonzero(regions.is_annotated).tolist() == [0, 5, 8, 13]
    assert regions.ids.tolist() == regions.mask_values.tolist() == [1, 2, 3, 4]
    rows, columns = np.nonzero(judo[0])
    around = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert corners(regions, (480, 854))[0] == pytest.approx(around, abs=0.01)
    assert "1 clip had masks of another size" in " ".join(result.notes)
    assert clipshard.open(tmp_path).classes == []


def test_davis_has_its_usual_resolution_and_its_latest_splits(tmp_path):
    for name in ("bear", "dog", "spare"):
        add_video(tmp_path, name, "480p")
        add_video(tmp_path, name, "Full-Resolution")
    for name, text in {"2016/val": "bear", "2017/train": "bear\r\n\r\n", "2017/val": "dog"}.items():
        (tmp_path / "ImageSets" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"ImageSets/{name}.txt").write_text(text, "utf-8-sig")
    splits, notes = read(tmp_path)
    assert splits == {"JPEGImages/480p/bear": "train", "JPEGImages/480p/dog": "val"}
    assert "Did not read the masks in Annotations/Full-Resolution" in notes
    assert "Left out 1 video that no list in ImageSets names" in notes
    rows = read_manifest(tmp_path / "Annotations/Full-Resolution", Options()).rows
    assert [row.file.path for row in rows] == [
        str(tmp_path / "JPEGImages/Full-Resolution" / name) for name in ("bear", "dog")
    ]
    (tmp_path / "ImageSets/2017/val.txt").write_text("bear")
    with pytest.raises(ManifestError, match="both list bear"):
        read(tmp_path)


def test_davis_2016_lists_each_frame(tmp_path):
    add_video(tmp_path, "bear", "480p")
    (tmp_path / "ImageSets/480p").mkdir(parents=True)
    line = "/JPEGImages/480p/bear/00000.jpg /Annotations/480p/bear/00000.png \n"
    for name in ("train", "trainval"):
        (tmp_path / f"ImageSets/480p/{name}.txt").write_text(line * 2)
    assert read(tmp_path)[0] == {"JPEGImages/480p/bear": "train"}


def test_youtube_vos_has_splits_in_folders_and_categories_by_value(tmp_path):
    source = tmp_path / "vos"
    add_video(source / "train", "a1", values=(2, 1))
    add_video(source / "valid", "b2")
    objects = {"1": {"category": "panda"}, "2": {"category": "ape"}}
    for split, video in {"train": {"a1": objects}, "valid": {"b2": {"1": {}}}}.items():
        videos = {name: {"objects": each} for name, each in video.items()}
        (source / split / "meta.json").write_text(json.dumps({"videos": videos}))
    clipshard.build(source, tmp_path / "out")
    (train,), (valid,) = (records_of(tmp_path / "out", split) for split in ("train", "valid"))
    regions = train.values["boxes"]
    assert regions.is_annotated.tolist() == [False, True]
    assert (regions.label_names.tolist(), regions.labels.tolist()) == (["panda", "ape"], [1, 0])
    assert valid.values["boxes"].labels.tolist() == [-1]


def test_classes_that_are_called_images_and_masks_stay_classes(tmp_path):
    for name in ("images/a.mp4", "masks/a.mp4"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(b"video")
    assert [row.labels for row in read_manifest(tmp_path, Options()).rows] == [
        ("images",),
        ("masks",),
    ]


@pytest.mark.parametrize(
    ("files", "classes"),
    [
        (["cat/a.mp4", "images/x/1.jpg", "masks/x/1.png"], ["cat", "images", "masks"]),
        (["images/cat/a/1.jpg", "annotations/cat/a/1.xml"], ["images"]),
    ],
)
def test_folders_that_only_resemble_the_plain_layout_stay_classes(tmp_path, files, classes):
    touch(tmp_path, *files)
    assert [row.labels[0] for row in read_manifest(tmp_path, Options()).rows] == classes


def test_masks_by_class_may_be_the_videos_themselves(tmp_path):
    touch(tmp_path, *(f"{a}/{b}/x/1.png" for a in ("images", "masks") for b in ("cat", "dog")))
    assert list(read(tmp_path / "masks")[0]) == ["cat/x", "dog/x"]
