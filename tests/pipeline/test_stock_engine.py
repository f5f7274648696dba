"""A build on a Beam whose private names have changed."""

import subprocess
import sys

import apache_beam as beam
import pytest

from clipshard import pipeline
from clipshard.beam_internals import engine
from clipshard.errors import ClipshardWarning
from clipshard.pipeline.runners.local import engines
from tests.support.builds import rejected_rows, shard_digests, write_corpus

MOVED = """
import apache_beam.runners.portability.fn_api_runner.worker_handlers as handlers
class Moved(type(handlers)):
    def __getattribute__(self, name):
        if name == "StateServicer":
            raise AttributeError("no StateServicer")
        return super().__getattribute__(name)
import apache_beam.runners.portability.fn_api_runner.fn_runner
handlers.__class__ = Moved
from clipshard.cli.main import main
raise SystemExit(main("build labels.csv -o stock --workers 2 --runner DirectRunner".split()))
"""


@pytest.fixture
def changed(monkeypatch):
    engines._misfit.cache_clear()
    yield monkeypatch
    engines._misfit.cache_clear()


def test_this_beam_takes_our_workers():
    assert engines._misfit() is None


def test_a_name_that_is_gone_costs_a_warning_and_no_byte(tmp_path):
    manifest = write_corpus(tmp_path)
    (tmp_path / "v3.mp4").write_text("broken")
    pipeline.build(manifest, tmp_path / "ours")
    done = subprocess.run(
        [sys.executable, "-c", MOVED], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "warning: clipshard's local workers do not fit Beam" in done.stderr
    assert "shows no progress" in done.stderr
    assert shard_digests(tmp_path / "stock") == shard_digests(tmp_path / "ours")
    assert rejected_rows(tmp_path / "stock") == rejected_rows(tmp_path / "ours")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda patch: patch.delattr(engine.LocalRunner, "_get_bundle_manager"), "no work"),
        (lambda patch: patch.setattr(engine._Stage, "process_bundle", lambda _: 0), "TypeError"),
        (lambda patch: patch.setattr(engine, "data_plane", object()), "AttributeError"),
    ],
    ids=["a hook is no longer called", "other arguments", "a name moved"],
)
def test_a_step_runs_whatever_has_changed(tmp_path, changed, change, reason):
    change(changed)
    step = beam.Filter(lambda clip: clip.id != "v1")
    with pytest.warns(ClipshardWarning, match=reason):
        result = pipeline.build(write_corpus(tmp_path, videos=3), tmp_path / "out", transform=step)
    assert (result.clips, [each.kind for each in result.rejections]) == (2, ["filtered"])


def test_failures_keep_their_types(tmp_path, changed):
    changed.setattr(engine, "data_plane", object())
    manifest = write_corpus(tmp_path, videos=2)
    with pytest.warns(ClipshardWarning), pytest.raises(pipeline.BuildError, match="ZeroDivision"):
        pipeline.build(manifest, tmp_path / "a", transform=beam.Map(lambda clip: 1 / 0))
    (tmp_path / "v1.mp4").write_text("broken")
    with pytest.warns(ClipshardWarning), pytest.raises(pipeline.TooManyRejectedError):
        pipeline.build(manifest, tmp_path / "b", max_rejected=0)
