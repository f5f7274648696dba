import shutil

import pytest

from .helpers import build, write_noisy


@pytest.fixture(scope="package")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    write_noisy(folder / "a.mp4")
    write_noisy(folder / "b.mp4", first=100)
    return folder


@pytest.fixture(scope="package")
def plain(videos):
    """The dataset of the usual rows. Its manifest is beside it."""
    build(videos, "plain")
    return videos / "plain"


@pytest.fixture
def home(videos, tmp_path):
    """A folder with the videos, which a test may change."""
    for video in videos.glob("*.mp4"):
        shutil.copy2(video, tmp_path)
    return tmp_path
