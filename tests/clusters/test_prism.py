"""Builds on Prism, which listens on every interface, and so runs where there is only loopback."""

import re
import sys
from pathlib import Path

import pytest

from .builds import CLIPS, FRAMES, assert_same_dataset, build_command, files_in, run
from .servers import ISOLATED, run_script

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(1200)]  # the first also builds Prism

HERE = Path(__file__).parent

# Runs "$@" against a Prism of its own, and then saves that Prism's page for the job.
WITH_WEB_PAGE = """
"$0" >prism.log 2>&1 &
trap "kill $!" EXIT
"$@" && curl --silent --fail --noproxy '*' --output job.html http://127.0.0.1:8074/job/job-001
"""


@pytest.fixture(scope="module")
def prism():
    return run_script("prism.sh")


def test_the_command_line_gives_the_same_bytes(prism, inputs, local_dataset, tmp_path):
    flags = ["--runner=PrismRunner", f"--prism_location={prism}"]
    run(*ISOLATED, *build_command(inputs, tmp_path / "out", *flags))
    assert_same_dataset(files_in(tmp_path / "out"), local_dataset)


def test_a_plain_pipeline_gets_prism_and_the_same_bytes(
    prism, inputs, local_inverted_dataset, tmp_path
):
    script = [sys.executable, HERE / "with_transforms.py", inputs / "labels.csv", tmp_path / "out"]
    printed = run(*ISOLATED, *script, f"--prism_location={prism}")
    # Beam falls back on another runner, without an error, if Prism cannot run a graph.
    assert "The result is from apache_beam.runners.portability.portable_runner" in printed
    assert_same_dataset(files_in(tmp_path / "out"), local_inverted_dataset)


def test_the_web_page_shows_steps_and_counters(prism, inputs, tmp_path):
    flags = ["--runner=PrismRunner", "--job_endpoint=localhost:8073"]
    run(
        *ISOLATED,
        "sh",
        "-c",
        WITH_WEB_PAGE,
        prism,
        *build_command(inputs, "out", *flags),
        cwd=tmp_path,
    )
    page = (tmp_path / "job.html").read_text()
    for step in ("NamePlan", "PlanShards", "DecodeClips", "SerializeClips", "WriteShards"):
        assert step in page
    counters = {name: int(n) for name, n in re.findall(r"clipshard\.(\w+): (\d+)", page)}
    assert counters == {
        "clips": CLIPS,
        "frames": FRAMES,
        "bytes": sum(shard.stat().st_size for shard in tmp_path.glob("out/*.tfrecord")),
        "rejected_missing": 1,
        "rejected_unreadable": 1,
    }


def test_a_failed_job_is_explained_and_another_runner_resumes_it(
    prism, inputs, local_dataset, tmp_path
):
    # With the missing video allowed, it takes a worker to find the row that is one too many.
    flags = ["--runner=PrismRunner", f"--prism_location={prism}", "--max-rejected=1"]
    printed = run(*ISOLATED, *build_command(inputs, tmp_path / "out", *flags), status=1)
    assert "\nerror: 2 rows rejected, and --max-rejected allows 1" in f"\n{printed}"
    run(*build_command(inputs, tmp_path / "out"))
    assert_same_dataset(files_in(tmp_path / "out"), local_dataset)
