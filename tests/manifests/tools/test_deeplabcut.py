import cv2
import numpy as np
import pytest

from clipshard.errors import ManifestError, TooManyRejectedError
from clipshard.records.dataset import load_info
from tests.manifests.helpers import has_note, read, touch, write
from tests.support.videos import write_video
from .annotated import built_regions, ids_of, link, lone_tracks

HEADER = "scorer,me,me\nbodyparts,Nose,Nose\ncoords,x,y\n"
LABELS = "labeled-data/m4s1/CollectedData_Pranav.csv"
NETWORK = "DLC_resnet50_reachMay1shuffle1_500"


def labelled(project, video, image="img0002.png"):
    touch(project, f"labeled-data/{video}/{image}", f"videos/{video}.mp4")
    rows = f"{HEADER}labeled-data/{video}/{image},10,20\n"
    return write(project / "labeled-data" / video / "CollectedData_me.csv", rows)


def test_openfield_lies_on_its_video(shared, tmp_path):
    source = link(tmp_path / LABELS, shared / "annotations/deeplabcut/openfield" / LABELS)
    write_video(tmp_path / "videos/m4s1.mp4", 118, height=480, width=640)
    (regions,) = built_regions(source, tmp_path / "out").values()
    assert regions.is_annotated.tolist() == [True] * 116 + [False] * 2
    assert regions.points.shape == (116, 4, 2)
    np.testing.assert_allclose(regions.points[1, 0] * (640, 480), [10.248, 288.487], atol=1e-3)
    names = load_info(str(tmp_path / "out")).names.keypoint_names
    assert tuple(names) == ("snout", "leftear", "rightear", "tailbase")


def test_montblanc_lies_on_its_images(shared, tmp_path):
    real = shared / "annotations/deeplabcut/montblanc_multi_animal/CollectedData_Daniel.csv"
    image = write(
        tmp_path / "a.png", cv2.imencode(".png", np.zeros((1080, 1920), "u1"))[1].tobytes()
    )
    for line in real.read_text().splitlines()[4:]:
        link(tmp_path / line.partition(",")[0], image)
    source = link(tmp_path / "labeled-data/montblanc" / real.name, real)
    (regions,) = built_regions(source, tmp_path / "out", source_fps=1).values()
    assert (regions.is_annotated.sum(), len(set(regions.ids))) == (30, 8)
    assert 30 * 8 * 4 - np.isfinite(regions.points[..., 0]).sum() == 502
    second = regions.points[regions.frames == 1][0, 0] * (1920, 1080)
    np.testing.assert_allclose(second, [399.102, 386.141], atol=1e-2)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "labeled-data\\a\\img048.png,10.5,20\n",
        "scorer,,,me,me\nbodyparts,,,Nose,Nose\ncoords,,,x,y\nlabeled-data,a,img048.png,10.5,20",
        "\ufeff" + HEADER.replace(",", ";") + "labeled-data/a/img048.png;10,5;20\r\n;;\r\n",
    ],
)
def test_each_spelling_of_the_path_gives_the_frame(tmp_path, text):
    touch(tmp_path, "a.avi")
    tracks = lone_tracks("deeplabcut", write(tmp_path / "b.csv", text))
    assert (tracks.at.tolist(), tracks.points.tolist()) == ([48], [[[10.5, 20]]])
    assert (tracks.setting.keypoint_names, tracks.setting.images) == (("Nose",), {48: "img048"})
    assert read(tmp_path / "b.csv").rows[0].file.path.endswith("a.avi")


def test_individuals_keep_the_order_of_the_header_and_single_has_its_own_points(tmp_path):
    text = (
        "scorer,me,me,me,me,me,me\nindividuals,ann,ann,bob,bob,single,single\n"
        "bodyparts,nose,nose,nose,nose,corner,corner\ncoords,x,y,x,y,x,y\n"
        "labeled-data/a/img0.png,,,3,4,5,6\nlabeled-data/a/img1.png,1,2\n"
    )
    tracks = lone_tracks("deeplabcut", write(tmp_path / "a.csv", text))
    assert (list(tracks.track_names), ids_of(tracks)) == (["ann", "bob", "single"], [0, 1, 2])
    np.testing.assert_equal(tracks.points[2], [[np.nan, np.nan], [5, 6]])


def test_predictions_have_scores_and_find_their_video_by_name(tmp_path):
    touch(tmp_path, "my_DLC_trial.mp4", f"my_DLC_trial{NETWORK}_labeled.mp4")
    header = f"scorer{f',{NETWORK}' * 3}\nbodyparts,nose,nose,nose\ncoords,x,y,likelihood\n"
    source = tmp_path / f"my_DLC_trial{NETWORK}_filtered.csv"
    tracks = lone_tracks("deeplabcut", write(source, header + "0,1,2,0.5\n1,-1,-1,-1\n2,,,\n"))
    assert (tracks.point_scores.tolist(), list(tracks.setting.annotated)) == ([[0.5]], [1, 2])
    assert read(source).rows[0].file.path.endswith("my_DLC_trial.mp4")


def test_a_project_gives_each_video_or_else_the_images_that_were_labelled(tmp_path):
    for video in ("cropped", "gone", "plain"):
        labelled(tmp_path, video)
    labelled(tmp_path, "renamed", "photo3.png")
    (tmp_path / "videos/gone.mp4").unlink()
    crops = {"cropped": "40, 600, 0, 480", "plain": "0, 640, 0, 480"}
    sets = "".join(f"  C:\\lab\\{name}.mp4:\n    crop: {crop}\n" for name, crop in crops.items())
    write(tmp_path / "config.yaml", f"video_sets:\n{sets}")
    found = read(tmp_path)
    assert [row.video for row in found.rows] == [
        "labeled-data/cropped",
        "labeled-data/gone",
        "videos/plain",
        "labeled-data/renamed",
    ]
    assert has_note(found, "1 video that config.yaml crops")


def test_images_without_frame_numbers_are_never_put_on_a_video(tmp_path):
    write_video(tmp_path / "a.mp4", 2)
    source = write(tmp_path / "b.csv", HEADER + "labeled-data/a/photo.png,10,20\n")
    with pytest.raises(TooManyRejectedError, match="give the folder of those images"):
        built_regions(source, tmp_path / "out")


@pytest.mark.parametrize(
    ("row", "message"),
    [("10,", "only one of Nose x and y"), ("a,1", "its Nose x is 'a'"), ("1,2,3", "4 values")],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    path = write(tmp_path / "a.csv", f"{HEADER}labeled-data/a/img1.png,{row}\n")
    assert lone_tracks("deeplabcut", path).startswith("a.csv:4")
    assert message in lone_tracks("deeplabcut", path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89HDF\r\n\x1a\n" + bytes(100), r"give CollectedData_me\.csv"),
        ("scorer,me,me,me\nbodyparts,a,a,a\ncoords,x,y,z\n", "has the coords z"),
        ("scorer,me,me\nbodyparts,a,b\ncoords,x,y\n", "one column x and one y"),
        ("scorer,me,me\nbodyparts,a,\ncoords,x,y\n", "an empty cell in its header"),
    ],
)
def test_a_file_that_cannot_be_read_says_what_to_give(tmp_path, content, message):
    with pytest.raises(ManifestError, match=message):
        read(write(tmp_path / "CollectedData_me.h5", content))
