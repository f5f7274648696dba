"""What counts as a clip in a folder that holds more than videos."""

import numpy as np
import pytest
from PIL import Image

from clipshard.errors import ManifestError
from tests.manifests.helpers import catalog, has_note, labels_by_id, read, touch, write
from tests.support.builds import records_of

FRAMES = [f"cat/clip/{n}.jpg" for n in range(3)]


def videos_in(folder):
    return [row.video for row in read(folder).rows]


def save_pages(path, count):
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = (Image.new("L", (8, 8), 40 * n) for n in range(count))
    first.save(path, save_all=True, append_images=rest)


@pytest.mark.parametrize(("name", "lengths"), [("suffix", None), ("side", [3] * 4)])
def test_camcorder_files_and_frames_with_side_files_build(shared, tmp_path, command, name, lengths):
    folder = shared / "misreads/folders" / name
    assert command("build", folder, "--output", tmp_path).status == 0
    assert catalog(folder).names.classes == ("a", "b")
    found = [len(record.streams["video"].decode()) for record in records_of(tmp_path)]
    assert found == lengths if lengths else len(found) == 2


def test_the_summary_names_the_suffixes_that_were_ignored(tmp_path):
    touch(tmp_path, "cat/a.mp4", "cat/b.XYZ", "cat/c.xyz", "cat/README", *FRAMES, "cat/clip/1.txt")
    assert has_note(read(tmp_path), "Ignored 4 files (2 .xyz, 1 with no suffix, 1 .txt)")


def test_a_folder_with_no_videos_says_what_it_holds(tmp_path):
    touch(tmp_path, "1.jpg", "2.jpg")
    with pytest.raises(ManifestError, match=r"only 2 files \(2 \.jpg\)"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("extras", "note"),
    [
        (["preview.gif"], "1 .gif"),
        (["0.npy", "1.npy", "2.npy"], "3 .npy"),
        (["depth/0.npy", "depth/1.npy", "depth/2.npy"], "3 .npy"),
        (["masks/0.png", "masks/1.png", "masks/2.png", "masks/about.txt"], "3 .png, 1 .txt"),
    ],
)
def test_frames_stay_the_clip_beside_their_extras(tmp_path, extras, note):
    touch(tmp_path, *FRAMES, *(f"cat/clip/{name}" for name in extras))
    assert videos_in(tmp_path) == ["cat/clip"]
    assert has_note(read(tmp_path), f"({note})")


def test_frames_stay_the_clip_beside_a_cube_of_masks_or_an_animation(tmp_path):
    touch(tmp_path, *FRAMES)
    np.save(tmp_path / "cat/clip/masks.npy", np.zeros((3, 8, 8), np.uint8))
    save_pages(tmp_path / "cat/clip/preview.webp", 3)
    assert videos_in(tmp_path) == ["cat/clip"]


def test_thumbnails_and_stray_pictures_are_no_frames(tmp_path):
    touch(tmp_path, "a/1.jpg", "a/2.jpg", "b/v.mp4", "b/1.jpg", "b/2.jpg", "c/p1.png", "c/p2.png")
    touch(tmp_path, *(f"c/clip/{n}.jpg" for n in range(10)))
    for number in (1, 2):
        np.save(tmp_path / f"a/{number}.npy", np.zeros((3, 8, 8), np.uint8))
    assert videos_in(tmp_path) == ["a/1.npy", "a/2.npy", "b/v.mp4", "c/clip"]


@pytest.mark.parametrize("suffix", ["tif", "png", "webp"])
def test_files_of_many_pages_are_videos_and_single_pages_are_frames(tmp_path, suffix):
    for name, pages in [("a/x", 2), ("a/y", 2), ("b/1", 3), ("b/logo", 1), ("c/clip/1", 1)]:
        save_pages(tmp_path / f"{name}.{suffix}", pages)
    assert videos_in(tmp_path) == [f"a/x.{suffix}", f"a/y.{suffix}", f"b/1.{suffix}", "c/clip"]


def test_a_list_names_a_stack_with_or_without_its_suffix(tmp_path):
    touch(tmp_path, "a b.tif", "c.tiff")
    found = catalog(write(tmp_path / "m.txt", "a b.tif 0 1\nc 1\n"))
    assert labels_by_id(found) == {"a b.tif": ("0", "1"), "c": ("1",)}


def test_a_video_that_git_annex_has_not_fetched_is_rejected_as_that(tmp_path):
    touch(tmp_path, "cat/a.mp4")
    (tmp_path / "cat/b.mp4").symlink_to("../.git/annex/objects/Xk/9v/SHA256E-s9--00.mp4")
    (rejection,) = read(tmp_path).rejections
    assert (rejection.kind, "run git annex get" in rejection.reason) == ("missing", True)


@pytest.mark.parametrize(
    ("clips", "pictures"),
    [
        (["x7Kq", "b2Zt"], ["x7Kq_first", "x7Kq_last", "b2Zt_first", "b2Zt_last"]),
        (["take1", "take2"], ["plot1", "plot2", "plot3"]),
    ],
)
def test_a_class_with_more_pictures_than_clips_is_not_one_clip(tmp_path, clips, pictures):
    touch(tmp_path, *(f"cat/{clip}/{n}.jpg" for clip in clips for n in range(5)))
    touch(tmp_path, *(f"cat/{name}.jpg" for name in pictures))
    assert videos_in(tmp_path) == [f"cat/{clip}" for clip in sorted(clips)]


def test_an_animation_of_a_folder_of_frames_is_no_second_clip(tmp_path):
    touch(tmp_path, *FRAMES)
    save_pages(tmp_path / "cat/clip.webp", 3)
    assert videos_in(tmp_path) == ["cat/clip"]


def test_a_recorders_file_gives_way_to_its_converted_copy(tmp_path):
    touch(tmp_path, "cat/a.MOD", "cat/a.mp4", "cat/b.dav", "cat/b.gif")
    assert videos_in(tmp_path) == ["cat/a.mp4", "cat/b.dav"]
    rows = read([{"video": "cat/a"}, {"video": "cat/b"}], video_root=tmp_path).rows
    assert [row.file.path[-5:] for row in rows] == ["a.mp4", "b.dav"]
