"""The look at a few videos, by which shards and legs are planned."""

import pytest

from clipshard.planning.config import resolve_options
from clipshard.planning.job import Job
from clipshard.planning.sizes import take_sample
from tests.manifests.helpers import catalog, touch
from tests.support.videos import write_video


@pytest.mark.parametrize(("names", "later"), [(["a.mp4"], ["a.mp4"]), (["a.mp4", "b.mp4"], [])])
def test_a_resumed_job_looks_again_only_if_that_cannot_change_its_shards(tmp_path, names, later):
    touch(tmp_path, *names)
    found = catalog([{"video": name} for name in names], video_root=tmp_path)
    job = Job(resolve_options({}), str(tmp_path / "out"), is_resumable=True)
    assert take_sample(found, job) == {}
    for name in names:
        write_video(tmp_path / name, 5)
    found = catalog([{"video": name} for name in names], video_root=tmp_path)
    assert list(take_sample(found, job)) == later
