"""The stored plan."""

import pickle
from pathlib import Path

import pytest

from clipshard.errors import BuildError
from clipshard.options import Options
from clipshard.planning.job import Job
from clipshard.planning.plan import store_plan


@pytest.fixture
def stored(plan, tmp_path):
    catalog = plan([{"id": f"clip{n}", "weight": n} for n in range(3000)], feature="weight")
    return store_plan(catalog, Job(Options.parse({"shards": 3}), str(tmp_path / "out")))


def test_each_shard_has_a_file_and_its_element_only_names_it(stored, tmp_path):
    shards = stored.load().shards
    assert len(list((tmp_path / "out" / ".clipshard").glob("train-*.plan"))) == len(shards) == 3
    assert max(len(pickle.dumps(shard)) for shard in shards) < 1000
    ids = [clip.id for shard in shards for clip in shard.plan.load().clips]
    assert sorted(ids) == sorted(f"clip{n}" for n in range(3000))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(Path.unlink, "a worker cannot find"), (lambda path: path.write_text("x"), "has changed")],
)
def test_a_plan_that_is_not_the_jobs_own_is_never_unpickled(stored, spoil, message):
    spoil(Path(stored.path))
    with pytest.raises(BuildError, match=message):
        stored.load()
