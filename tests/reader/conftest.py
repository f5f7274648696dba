import pytest

from clipshard import reader
from tests.reader.numbered import numbered_clips, write_numbered


@pytest.fixture(scope="session")
def clips():
    return numbered_clips([3, 23, 6, 1, 14, 5])


@pytest.fixture(scope="session")
def data(clips, tmp_path_factory):
    """Short clips and long ones in parts, with empty shards, in a folder named like a glob."""
    folder = tmp_path_factory.mktemp("reader") / "set [1]*"
    return reader.open_dataset(write_numbered(folder, clips, part_frames=6, shards=8))
