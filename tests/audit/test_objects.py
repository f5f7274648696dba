"""`verify`, `info` and `preview` on objects and masks."""

import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from clipshard.audit.preview.page import write_preview
from clipshard.audit.verify.dataset import verify_dataset
from clipshard.records.dataset import load_info
from clipshard.records.describing import describe_dataset
from tests.audit.objects import write_objects


def problems_of(folder):
    return " ".join(verify_dataset(folder, load_info(folder), decode=True))


def test_sound_objects_pass_and_are_described(tmp_path):
    folder = write_objects(tmp_path)
    assert problems_of(folder) == ""
    assert re.search(r"object classes +2: cat, ~crowd", describe_dataset(load_info(folder)))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"change": lambda r: replace(r, labels=r.labels + 1)}, "object class 1 as 'cat'"),
        ({"change": lambda r: replace(r, boxes=r.boxes * 2)}, "outside the picture"),
        ({"change": lambda r: replace(r, points=-r.points)}, "outside the picture"),
        ({"change": lambda r: replace(r, boxes=r.boxes[:, [2, 1, 0, 3]])}, "ends before"),
        (
            {"change": lambda r: replace(r, points=r.points[:, :0])},
            "does not match its numbers",
        ),
        ({"mask_size": (16, 40)}, "a mask of the size (16, 40)"),
    ],
)
def test_verify_names_wrong_objects(tmp_path, changes, words):
    assert words in problems_of(write_objects(tmp_path, **changes))


def test_the_page_has_each_frames_objects_in_their_tracks_colour(tmp_path):
    write_preview(write_objects(tmp_path), str(page := tmp_path / "page.html"), clips=1)
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])
    frames = data["clips"][0]["frames"]
    assert [each["annotated"] for each in frames] == [True, True, True, False]
    assert "mask" not in frames[3]
    cat, crowd = frames[1]["objects"]
    assert (cat["box"], cat["points"]) == ([25, 8.33, 75, 33.33], [[0, 20.83, 50]])
    assert (cat["labels"], cat["track"], crowd["ignored"]) == (["cat"], "7", True)
    assert cat["color"] == frames[2]["objects"][0]["color"] != crowd["color"]
    tint = np.asarray(Image.open(io.BytesIO(base64.b64decode(frames[1]["mask"]))).convert("RGBA"))
    assert np.argwhere(tint[..., 3])[[0, -1]].tolist() == [[4, 4], [11, 15]]
    assert "#" + bytes(tint[8, 8, :3]).hex() == cat["color"]
    (chart,) = (each for each in data["charts"] if each["title"] == "Object classes")
    assert {bar["name"]: bar["values"] for bar in chart["bars"]} == {"cat": [3], "~crowd": [1]}
