import apache_beam as beam
import pytest

import clipshard
from tests.support.builds import write_corpus
from tests.support.videos import write_video


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("videos"), videos=4)


def test_the_estimate_is_of_what_the_step_leaves(manifest, tmp_path):
    crop = beam.Map(lambda clip: clip.replace(frames=clip.frames[:, :8, :8]))
    options = {"transform": crop | beam.Filter(lambda clip: clip.id != "v1"), "encoding": "raw"}
    before = set(manifest.parent.iterdir())
    report = clipshard.check(manifest, **options)
    assert set(manifest.parent.iterdir()) == before
    assert (report.ok, report.notes) == (True, ["The step dropped 1 of a sample of 4 clips"])
    built = clipshard.build(manifest, tmp_path / "out", **options)
    assert report.estimated_bytes == pytest.approx(built.bytes, rel=0.05)
    assert "The build would succeed" in repr(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "said"),
    [
        (beam.Map(lambda clip: 1 / 0), "ZeroDivisionError"),
        (beam.Filter(lambda clip: False), "dropped 4 of a sample of 4"),
    ],
)
def test_a_step_that_would_fail_the_build_fails_the_check(manifest, step, said):
    report = clipshard.check(manifest, transform=step)
    assert (report.ok, report.estimated_bytes) == (False, None)
    assert said in report.notes[-1]
    assert str(report).endswith("would fail in its step.")


def test_a_plain_function_is_no_step(manifest):
    with pytest.raises(ValueError, match=r"beam\.Map"):
        clipshard.check(manifest, transform=print)


@pytest.mark.slow
def test_a_step_sees_long_clips_whole(tmp_path):
    write_video(tmp_path / "a" / "long.mp4", 750)
    options = {"transform": beam.Filter(lambda clip: len(clip.frames) == 60), "resume_key": "1"}
    report = clipshard.check(tmp_path / "a", fps=2, **options)
    built = clipshard.build(tmp_path / "a", tmp_path / "out", fps=2, **options)
    assert (report.ok, built.clips) == (True, 1)
    assert report.estimated_bytes == pytest.approx(built.bytes, rel=0.1)
