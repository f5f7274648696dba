"""A codec and a kind of field are each one file, added to a copy of the package."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.builds import write_manifest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
STARTS = {"a": (40, 66), "b": (56, 84)}


def moving_square(y, x):
    """Sixteen frames of 96 x 160, with a square about (y, x) that goes right by a pixel a frame."""
    frames = np.zeros((16, 96, 160, 3), np.uint8)
    for number, frame in enumerate(frames):
        frame[y - 4 : y + 4, x + number - 4 : x + number + 4] = 255
    return frames


def centres(video):
    light = video[..., 0].astype(float)
    places = np.indices(light.shape[1:]) + 0.5
    return np.einsum("thw,ahw->ta", light, places) / light.sum((1, 2))[:, None]


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    package = shutil.copytree(ROOT / "src/clipshard", folder / "site/clipshard")
    for name in ("pipeline", "transforms"):
        shutil.copytree(ROOT / name, package / name)
    shutil.copy(HERE / "toys/zipped.py", package / "records/codecs")
    shutil.copy(HERE / "toys/spot.py", package / "records/fields")
    for name, start in STARTS.items():
        np.save(folder / f"{name}.npy", moving_square(*start))
    rows = [{"video": f"{n}.npy", "spot": f"{y}@{x}", "take": 7} for n, (y, x) in STARTS.items()]
    write_manifest(folder / "labels.csv", rows)
    done = subprocess.run(
        [sys.executable, "-P", HERE / "use_toys.py"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    read = pickle.loads((folder / "read.pickle").read_bytes())
    return SimpleNamespace(folder=folder, said=done.stdout, read=read)


def test_the_commands_know_them(used):
    assert "cropped is sound: 2 shards, 2 clips, 16 frames decoded" in used.said
    assert "48 x 48, rgb, zipped" in used.said
    assert "spot: spot, for each frame" in used.said
    assert "float32 [8, 2]" in (used.folder / "cropped.html").read_text()


def test_both_readers_give_the_same(used):
    np.testing.assert_equal(used.read["arrays"], used.read["videos"])
    first = next(clip for clip in used.read["arrays"] if clip["id"] == b"a.npy")
    assert first["spot"].tolist() == [[20, 17 + n] for n in range(8)]
    assert first["take"] == 7


@pytest.mark.parametrize(
    ("view", "count"), [("videos", 2), ("padded", 2), ("windows", 12), ("clips", 16)]
)
def test_a_point_stays_on_its_pixels(used, view, count):
    assert len(used.read[view]) == count
    for sample in used.read[view]:
        np.testing.assert_allclose(sample["spot"], centres(sample["video"]), atol=0.15)


def test_a_point_is_moved_even_if_the_frames_are_not_asked_for(used):
    spots = [[sample["spot"] for sample in used.read[view]] for view in ("spots alone", "clips")]
    np.testing.assert_equal(*spots)
    assert {bool(spot[0, 1] < spot[-1, 1]) for spot in spots[0]} == {True, False}  # some flipped


def test_a_clipshard_without_them_asks_for_a_newer_one(used, command):
    assert "needs a newer clipshard" in command("info", used.folder / "cropped").err
