import pytest

from .helpers import catalog, touch


@pytest.fixture
def plan(tmp_path):
    """The catalog of some rows. Their videos are there, unless they are called `gone`."""

    def make(rows, **options):
        touch(tmp_path, *{row["video"] for row in rows if "gone" not in row.get("video", "gone")})
        return catalog(rows, video_root=tmp_path, **options)

    return make
