import os
import subprocess
import sys
import textwrap
import time

import apache_beam as beam
import numpy as np
import pytest

from clipshard import pipeline
from clipshard.records.dataset import load_info
from tests.support.builds import numbers_by_id, records_of, rejected_rows, shard_digests
from tests.support.marks import slow


def build(corpus, output, step, **options):
    return pipeline.build(corpus, output, transform=step, **{"workers": 1} | options)


def test_a_step_changes_pixels_and_size_and_may_drop_clips(corpus, tmp_path):
    def crop(clip, height):
        assert clip.frames.shape == (len(clip.timestamps), 48, 96, 3)
        return clip.replace(frames=clip.frames[:, :height, :, 0])

    class Step(beam.PTransform):
        def expand(self, clips):
            height = beam.pvalue.AsSingleton(clips.pipeline | beam.Create([30]))
            kept = clips | beam.Filter(lambda clip: clip.id != "v0" and clip.part < 2)
            return kept | beam.Map(crop, height)

    result = build(corpus, tmp_path, Step(), part_size=0.1, max_rejected=0, workers=2)
    video = load_info(str(tmp_path)).schema.streams[0]
    assert (video.height, video.width, video.channels) == (30, 96, 1)
    assert numbers_by_id(tmp_path)["v1"] == list(range(100, 111))
    assert result.clips == 4  # v5 has a third part, and lost it
    assert {(row["id"], row["reason_kind"]) for row in rejected_rows(tmp_path)} == {
        ("v0", "filtered"),
        ("v5", "filtered"),
    }


def test_a_step_that_leaves_the_frames_alone_changes_no_byte(corpus, tmp_path):
    pipeline.build(corpus, tmp_path / "plain")
    build(corpus, tmp_path / "step", beam.Map(lambda clip: clip))
    assert shard_digests(tmp_path / "step") == shard_digests(tmp_path / "plain")


def test_no_bundle_waits_for_beams_timer_of_steps(corpus, tmp_path):
    def look(clip):
        from apache_beam.runners.worker import statesampler

        time.sleep(0.05)
        assert statesampler.get_current_tracker().current_state().nsecs == 0
        return clip

    assert build(corpus, tmp_path, beam.Map(look)).clips == 6


def test_frames_changed_in_place_are_the_ones_stored(corpus, tmp_path):
    def blank(clip):
        clip.frames[:] = 7
        return clip

    build(corpus, tmp_path, beam.Map(blank), encoding="raw")
    assert all(np.all(r.streams["video"].decode() == 7) for r in records_of(tmp_path))


def by_part(clip):
    return clip.replace(frames=clip.frames[:, : 20 + clip.part])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda clip: 1 / 0, "Transform failed: ZeroDivisionError"),
        (lambda clip: os._exit(9), "a worker died"),
        slow(lambda clip: clip.fields["box"], "KeyError: box"),
        slow(lambda clip: clip.frames, "gave a ndarray; return the Clip"),
        slow(lambda clip: clip.replace(frames=clip.frames[1:]), "not the number of frames"),
        slow(by_part, "different shapes"),
    ],
)
def test_a_faulty_step_fails_the_job(corpus, tmp_path, step, message):
    with pytest.raises(pipeline.BuildError, match=message):
        build(corpus, tmp_path, beam.Map(step), part_size=0.1)
    assert not (tmp_path / "dataset.json").exists()


@pytest.mark.slow
def test_work_is_kept_only_under_the_same_resume_key(corpus, tmp_path):
    def fail_on_third(clip, seen=[]):  # noqa: B006
        seen.append(clip.id)
        assert len(seen) < 3
        return clip

    with pytest.raises(pipeline.BuildError):
        build(corpus, tmp_path, beam.Map(fail_on_third), resume_key="one")
    same = beam.Map(lambda clip: clip)
    for key, message in ((None, "was 'one' and is now None"), ("two", "is now 'two'")):
        with pytest.raises(pipeline.OutputError, match=message):
            build(corpus, tmp_path, same, resume_key=key)
    with pytest.raises(pipeline.OutputError, match="built with a transform"):
        pipeline.build(corpus, tmp_path)
    assert build(corpus, tmp_path, same, resume_key="one").resumed == 2


SCRIPT = """
import multiprocessing, sys
import apache_beam as beam
from clipshard import pipeline
from beside import HEIGHT, top

def crop(clip):
    print("steps may print")
    return clip.replace(frames=top(clip.frames))

def job():
    print(pipeline.build(sys.argv[1], sys.argv[2], transform=beam.Map(crop), workers=1).clips)
"""
DAEMON = """
if __name__ == "__main__":
    process = multiprocessing.Process(target=job, daemon=True)
    process.start()
    process.join()
"""


@pytest.mark.parametrize("how", ["script with no guard", "notebook", "daemonic process"])
@pytest.mark.slow
def test_build_works_wherever_it_is_called_from(corpus, tmp_path, how):
    (tmp_path / "beside.py").write_text("HEIGHT = 30\ndef top(f): return f[:, :HEIGHT]")
    code = textwrap.dedent(SCRIPT + (DAEMON if how == "daemonic process" else "job()"))
    (tmp_path / "script.py").write_text(code)
    source = ["-c", code] if how == "notebook" else ["script.py"]  # a notebook's code has no file
    done = subprocess.run(
        [sys.executable, *source, corpus, "out"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split()[-1:] == ["6"], done.stderr
    assert load_info(str(tmp_path / "out")).schema.streams[0].height == 30
