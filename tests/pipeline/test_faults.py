"""Real processes, killed at seeded moments. Each story ends with the bytes of a clean run."""

import hashlib
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from clipshard import pipeline
from tests.support.builds import rejected_rows, shard_digests, write_manifest
from tests.support.videos import write_video

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")

SHARDS = 12
WITH_A_STEP = """
import sys, apache_beam as beam
from clipshard import pipeline
step = beam.Map(lambda clip: clip)
pipeline.build(*sys.argv[1:], transform=step, resume_key="same", shards=12, part_size=1, workers=2)
"""


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    first = write_video(folder / "0.mp4", 400)
    for n in range(1, 36):
        shutil.copy(first, folder / f"{n}.mp4")
    (folder / "7.mp4").write_text("not a video")
    return write_manifest(folder / "labels.csv", [{"video": f"{n}.mp4"} for n in range(36)])


@pytest.fixture(scope="module")
def clean(manifest):
    pipeline.build(manifest, manifest.parent / "clean", shards=SHARDS, part_size=1)
    return shard_digests(manifest.parent / "clean")


def command(manifest, out):
    flags = ["--output", out, "--shards", str(SHARDS), "--part-size", "1", "--workers", "2"]
    return [sys.executable, "-m", "clipshard.cli", "build", manifest, *flags]


def start(words, **how):
    return subprocess.Popen(
        words,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **how,
    )


def wait_for(job, has_happened):
    while not has_happened():
        assert job.poll() is None, job.communicate()
        time.sleep(0.002)


def written(out):
    """The pieces that have a receipt, by the name of the shard that each will become."""
    receipts = out.glob(".clipshard/*.receipt")
    return {path.name.rsplit(".", 2)[0]: path.with_suffix(".piece") for path in receipts}


def wait_for_shards(job, out, count):
    wait_for(job, lambda: len(written(out)) >= count)
    return psutil.Process(job.pid).children(recursive=True)


def assert_gone(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while running := list(filter(is_running, processes)):
        assert time.monotonic() < deadline, f"{running} outlived the job"
        time.sleep(0.05)


def assert_finishes_as_clean(words, out, clean):
    kept = {name: piece.stat().st_ino for name, piece in written(out).items()}
    for name, piece in written(out).items():
        assert hashlib.sha256(piece.read_bytes()).hexdigest() == clean[name]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert shard_digests(out) == clean
    assert {name: (out / name).stat().st_ino for name in kept} == kept
    assert [row["reason_kind"] for row in rejected_rows(out)] == ["unreadable"]
    assert len(list(out.iterdir())) == SHARDS + 4


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_a_build_that_is_killed_again_and_again(manifest, clean, tmp_path, seed):
    moments = random.Random(seed)
    for shards in sorted(moments.sample(range(SHARDS - 4), 2)):
        job = start(command(manifest, tmp_path))
        wait_for(job, (tmp_path / ".clipshard").exists)
        children = wait_for_shards(job, tmp_path, shards)
        time.sleep(moments.uniform(0, 0.05))
        job.kill()
        job.communicate()
        assert_gone(children)
    assert_finishes_as_clean(command(manifest, tmp_path), tmp_path, clean)


@pytest.mark.slow
def test_a_build_of_several_streams_that_is_killed_resumes(manifest, tmp_path):
    write_video(tmp_path / "left.mp4", 200, rate=10, first=1000)
    rows = [
        {"video": manifest.with_name(f"{n}.mp4"), "left": "left.mp4", "left_offset": n / 10}
        for n in range(SHARDS)
    ]
    rows.append(rows[0] | {"left_offset": 1 / 20})
    source, out = write_manifest(tmp_path / "clips.csv", rows), tmp_path / "out"
    pipeline.build(source, tmp_path / "clean", stream="left", shards=SHARDS, part_size=1, workers=1)
    job = start(words := [*command(source, out), "--stream", "left"])
    children = wait_for_shards(job, out, 3)
    job.kill()
    job.communicate()
    assert_gone(children)
    assert_finishes_as_clean(words, out, shard_digests(tmp_path / "clean"))


def test_ctrl_c_stops_everything_with_one_line(manifest, clean, tmp_path):
    job = start(command(manifest, tmp_path), preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    children = wait_for_shards(job, tmp_path, 2)
    os.killpg(job.pid, signal.SIGINT)  # as a terminal does
    _, errors = job.communicate()
    assert job.returncode == 130
    assert "Traceback" not in errors
    assert "run the same command" in errors.splitlines()[-1]
    assert 2 <= len(written(tmp_path)) < SHARDS
    assert_gone(children)
    assert_finishes_as_clean(command(manifest, tmp_path), tmp_path, clean)


@pytest.mark.slow
def test_a_decoder_that_is_killed_from_outside_costs_nothing(manifest, clean, tmp_path):
    job = start(command(manifest, tmp_path))
    for decoder in wait_for_shards(job, tmp_path, 2):
        decoder.kill()
    _, errors = job.communicate()
    assert job.returncode == 0, errors
    assert shard_digests(tmp_path) == clean


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "driver"])
def test_a_job_with_a_step_whose_process_dies(manifest, clean, tmp_path, victim):
    words = [sys.executable, "-c", WITH_A_STEP, manifest, tmp_path]
    job = start(words)
    children = wait_for_shards(job, tmp_path, 2)
    (job if victim == "driver" else psutil.Process(job.pid).children()[0]).kill()
    _, errors = job.communicate()
    assert victim == "driver" or "BuildError: a worker died" in errors
    assert_gone(children)
    assert_finishes_as_clean(words, tmp_path, clean)


@pytest.mark.slow
def test_a_failed_write_fails_the_job_and_leaves_no_short_shard(manifest, clean, tmp_path):
    def limit_file_size():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    job = start(command(manifest, tmp_path), preexec_fn=limit_file_size)
    _, errors = job.communicate()
    assert job.returncode == 1
    assert errors.splitlines()[-1].startswith("error: cannot write")
    assert "File too large" in errors
    assert [path.name for path in tmp_path.iterdir()] == [".clipshard"]
    assert_finishes_as_clean(command(manifest, tmp_path), tmp_path, clean)


@pytest.mark.slow
def test_a_second_build_into_a_folder_in_use_is_refused(manifest, clean, tmp_path):
    job = start(command(manifest, tmp_path))
    wait_for_shards(job, tmp_path, 1)
    job.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(pipeline.OutputError, match="another build is using"):
            pipeline.build(manifest, tmp_path, overwrite=True)
    finally:
        job.send_signal(signal.SIGCONT)
    job.communicate()
    assert shard_digests(tmp_path) == clean
