"""Submissions to a stand-in for Dataflow on localhost. Nothing here reaches the real service."""

import json
import zipfile

import pytest

from .builds import CLIPSHARD, assert_same_dataset, build_command, files_in, run
from .servers import QuietHandler, serving

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("no_google_credentials")]


class StandIn(QuietHandler):
    """Keeps each submission, and ends its job in the state that `server.perform()` returns."""

    def do_POST(self):  # noqa: N802
        self.server.submissions.append(self.read_body())
        self.server.state = self.server.perform()
        self.do_GET()

    def do_GET(self):  # noqa: N802
        job = {"id": "job-1", "currentState": self.server.state}
        is_job = not any(part in self.path for part in ("/messages", "/metrics"))
        self.answer(200, json.dumps(job if is_job else {}).encode())


@pytest.fixture
def dataflow(tmp_path):
    with serving(StandIn) as server:
        server.submissions, server.perform = [], lambda: "JOB_STATE_CANCELLED"
        server.staging = tmp_path / "staging"
        server.staging.mkdir()
        server.flags = [
            "--runner=DataflowRunner",
            "--project=some-project",
            "--region=europe-west4",
            # With any other spelling of the host, Beam signs in and makes a bucket.
            f"--dataflow_endpoint=http://localhost:{server.server_port}",
            "--no_auth",
            f"--temp_location={tmp_path}",
            f"--staging_location={server.staging}",
        ]
        yield server


def staged_graph(dataflow):
    from apache_beam.portability.api import beam_runner_api_pb2

    return beam_runner_api_pb2.Pipeline.FromString((dataflow.staging / "pipeline.pb").read_bytes())


def run_staged_graph(dataflow):
    """Runs what Dataflow was given, in this process instead of in containers."""
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.portability import python_urns
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    graph = staged_graph(dataflow)
    for environment in graph.components.environments.values():
        environment.urn, environment.payload = python_urns.EMBEDDED_PYTHON, b""
    FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))
    return "JOB_STATE_DONE"


def test_the_submitted_graph_builds_the_dataset_with_the_package_staged(
    dataflow, bucket, inputs, local_dataset
):
    from .s3 import KEY_ID, SECRET

    dataflow.perform = lambda: run_staged_graph(dataflow)
    source, flags = bucket.upload(inputs, "in"), ["--verbose", *bucket.flags, *dataflow.flags]
    printed = run(*build_command(source, f"{bucket.url}/out", *flags))
    assert_same_dataset(bucket.contents("out"), local_dataset)

    (request,) = dataflow.submissions
    job = json.loads(request)
    (pool,) = job["environment"]["workerPools"]
    assert job["name"].startswith("clipshard-")
    assert (pool["machineType"], pool["diskSizeGb"]) == ("n2-standard-4", 50)
    (wheel,) = dataflow.staging.glob("clipshard-*.whl")
    assert wheel.name in [package["name"] for package in pool["packages"]]
    with zipfile.ZipFile(wheel) as package:
        assert "clipshard/transforms/decode.py" in package.namelist()
    for text in (printed, request.decode()):
        assert SECRET not in text
        assert KEY_ID not in text


def test_a_template_with_an_image_stages_no_package_and_submits_nothing(dataflow, inputs, tmp_path):
    template, image = tmp_path / "template.json", "registry.example/clipshard:1"
    flags = [f"--template_location={template}", f"--sdk_container_image={image}"]
    run(*build_command(inputs, tmp_path / "out", *dataflow.flags, *flags, "--machine_type=mine"))
    assert image in template.read_text()
    assert '"mine"' in template.read_text()
    assert "n2-standard-4" not in template.read_text()
    assert not list(dataflow.staging.glob("*.whl"))
    assert dataflow.submissions == []
    assert "dataset.json" not in files_in(tmp_path / "out")


def test_the_request_stays_small_for_a_million_rows(dataflow, inputs, tmp_path):
    manifest, video = tmp_path / "million.csv", next(inputs.glob("videos/take*"))
    rows = (f"{video},{row},class {row % 400}\n" for row in range(1_000_000))
    manifest.write_text("video,id,label\n" + "".join(rows))
    command = [CLIPSHARD, "build", manifest, "--output", tmp_path / "out", *dataflow.flags]
    assert "CANCELLED" in run(*command, status=1)
    (request,) = dataflow.submissions
    assert len(request) < 50_000
    assert staged_graph(dataflow).ByteSize() < 200_000
