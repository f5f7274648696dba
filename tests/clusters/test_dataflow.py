"""Submissions to a stand-in for Dataflow on localhost. Nothing here reaches the real service."""

import json
import re
import signal
import traceback
import zipfile
from types import SimpleNamespace

import pytest

from clipshard.pipeline.runners.dataflow.record import JobRecord
from .builds import CLIPSHARD, assert_same_dataset, build_command, files_in, run
from .dataflow import DROP, PROJECT, REGION, Job, StandIn, counts, says
from .servers import running, serving, wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("no_google_credentials")]


NO_PIP_FREEZE = "--experiments=disable_logging_submission_environment"  # which takes seconds
FIRST = "2030-01-01_00_00_00-1"
LINK = f"https://console.cloud.google.com/dataflow/jobs/{REGION}/{FIRST}?project={PROJECT}"
QUOTA = "Autoscaling: Unable to reach resize target. QUOTA_EXCEEDED: Quota 'CPUS' exceeded."
TRACEBACK = (
    'Traceback (most recent call last):\n  File "step.py", line 3, in crop\n'
    "ValueError: too small [while running 'Transform-ptransform-7']"
)
FOUR_TIMES = "Workflow failed. Causes: S02 failed., The job failed because a work item has failed."


@pytest.fixture
def dataflow(tmp_path):
    with serving(StandIn) as server:
        server.jobs, server.submissions, server.script, server.failing = [], [], [], {}
        server.finish = (lambda job: run_staged_graph(server), "DONE")
        server.staging = tmp_path / "staging"
        server.staging.mkdir()
        server.flags = [
            "--runner=DataflowRunner",
            f"--project={PROJECT}",
            f"--region={REGION}",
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
    return FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))


def test_the_submitted_graph_builds_the_dataset_with_the_package_staged(
    dataflow, bucket, inputs, local_dataset
):
    from .s3 import KEY_ID, SECRET

    dataflow.script.append(dataflow.finish)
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


def test_the_request_stays_small_for_many_rows(dataflow, inputs, tmp_path):
    manifest, video = tmp_path / "many.csv", next(inputs.glob("videos/take*"))
    rows = (f"{video},{row},class {row % 400}\n" for row in range(200_000))
    manifest.write_text("video,id,label\n" + "".join(rows))
    command = [CLIPSHARD, "build", manifest, "--output", tmp_path / "out", *dataflow.flags]
    dataflow.script.append("CANCELLED")
    assert "was cancelled" in run(*command, status=1)
    (request,) = dataflow.submissions
    assert len(request) < 50_000
    assert staged_graph(dataflow).ByteSize() < 200_000


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in the launcher's naps. `clock.naps` are functions to call in the next."""

    def sleep(seconds):
        clock.now += seconds
        assert clock.now < 900, "the launcher would wait for ever"
        if clock.naps:
            clock.naps.pop(0)()

    clock = SimpleNamespace(now=0, naps=[], sleep=sleep, monotonic=lambda: clock.now)
    for module in ("following", "service"):
        monkeypatch.setattr(f"clipshard.pipeline.runners.dataflow.{module}.time", clock)
    monkeypatch.setattr("apache_beam.utils.retry.Clock.sleep", lambda self, seconds: None)
    return clock


def ctrl_c():
    raise KeyboardInterrupt


@pytest.fixture
def out(tmp_path):
    return tmp_path / "My Clips"


@pytest.fixture
def build(dataflow, clock, command, inputs, out, monkeypatch):
    """Runs the command in this process, while the job follows `script`."""
    # A new decoder for each build would take longer than the rest of a test.
    monkeypatch.setattr("clipshard.media.worker.pool.close_idle", lambda: None)
    dataflow.flags.append(NO_PIP_FREEZE)

    def build(*flags, script=(), runner=dataflow.flags):
        dataflow.script[:] = script
        return command(*build_command(inputs, out, *runner, *flags)[1:])

    return build


@pytest.fixture
def abandoned(build, dataflow, out):
    """The files in the output of a running job, whose command has gone."""
    assert build(script=["RUNNING", 401]).status == 1
    return stamped_files(out)


def stamped_files(folder):
    return {
        name: (data, (folder / name).stat().st_mtime_ns) for name, data in files_in(folder).items()
    }


def test_a_job_is_followed_through_its_states_warnings_and_outages(
    build, dataflow, out, local_dataset, monkeypatch
):
    monkeypatch.setattr("clipshard.cli.progress._MOST_SECONDS_A_LINE", 0)
    script = [
        404,
        (),
        "QUEUED",
        "STOPPED",
        "PENDING",
        ("RUNNING", says("BASIC", "Starting 20 workers")),
    ]
    script += [(says("WARNING", QUOTA), says("WARNING", QUOTA), says("ERROR", TRACEBACK))]
    script += [counts(clips=5, frames=200, rejected_missing=1, rejected_unreadable=1)]
    script += [503, DROP, 429, (counts(clips=11), says("WARNING", "Slow\x1b[2J"))]
    done = build("--num_workers=20", script=[*script, dataflow.finish])
    assert done.status == 0, done.err
    assert_same_dataset(files_in(out), local_dataset)
    job = json.loads(dataflow.submissions[0])
    assert re.fullmatch("clipshard-my-clips-[0-9a-f]{12}", job["name"])
    lines = done.err.splitlines()
    assert [line for line in lines if not line[0].isdigit()] == [
        f"Submitted Dataflow job {FIRST}, named {job['name']}:",
        LINK,
        "warning: cannot reach Dataflow (HTTP 404: Information about the job could not be found); "
        "trying for 10 minutes",
        "Dataflow answers again.",
        "The job is queued.",
        "The job is pending.",
        "The job is running.",
        f"warning: Dataflow: {QUOTA}",
        "warning: Dataflow: the step Transform-ptransform-7 failed: ValueError: too small",
        "warning: cannot reach Dataflow (HTTP 503: The service is currently unavailable); "
        "trying for 10 minutes",
        "Dataflow answers again.",
        "warning: Dataflow: Slow\\x1b[2J",
        "The job is done.",
    ]
    shown = [line for line in lines if line[0].isdigit()]
    assert [int(line.split("/")[0]) for line in shown] == [0, 0, 5, 11, 17]
    assert re.fullmatch(r"5/17 clips, [\d,]+ frames/s, 2 rejected, .* left", shown[2])
    (pool,) = job["environment"]["workerPools"]
    assert pool["numWorkers"] == 20
    # Beam's newer client sends the value's number.
    assert pool["autoscalingSettings"]["algorithm"] in (1, "AUTOSCALING_ALGORITHM_NONE")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (["CANCELLING", "CANCELLED"], "was cancelled, from the console"),
        (["DRAINING", "DRAINED"], "was drained, from the console"),
        (["FAILED"], f"failed: the service has given no reason\nIts logs are at {LINK}"),
        (
            [("FAILED", says("ERROR", TRACEBACK), says("ERROR", FOUR_TIMES))],
            "the step Transform-ptransform-7 failed: ValueError: too small",
        ),
        (
            [says("ERROR", TRACEBACK), ("FAILED", says("ERROR", "Workflow failed. Causes: Quota"))],
            "\nWorkflow failed. Causes: Quota\n",
        ),
    ],
)
def test_a_job_that_ends_early_says_how_and_frees_the_folder(build, dataflow, out, script, said):
    done = build(script=["RUNNING", *script])
    assert done.status == 1
    assert said in done.err.partition("error: ")[2]
    assert "may still be" not in done.err
    assert not (out / ".clipshard/dataflow.json").exists()


def test_the_graphs_own_error_and_counters_reach_the_launcher(build, dataflow):
    def fail(job):
        try:
            run_staged_graph(dataflow)
        except Exception:
            says("ERROR", traceback.format_exc())(job)

    def count(job):
        found = run_staged_graph(dataflow).metrics().query()["counters"]
        counts(**{each.key.metric.name: each.committed for each in found})(job)

    failed = build("--max-rejected=1", script=[fail, ("FAILED", says("ERROR", FOUR_TIMES))])
    assert "error: 2 rows rejected, and --max-rejected allows 1" in failed.err
    resumed = build(script=[("RUNNING", count), "DONE"])
    assert "\n16/17 clips" in resumed.err
    assert "nothing had to be written again" in resumed.out


def test_the_reason_for_a_failure_is_waited_for(build, dataflow, clock):
    late = says("ERROR", "Workflow failed. Causes: no such network")
    clock.naps = [lambda: None] * 6 + [lambda: late(dataflow.jobs[-1])]
    assert "failed: Workflow failed. Causes: no such network" in build(script=["FAILED"]).err


@pytest.mark.parametrize(
    ("outage", "said", "seconds"),
    [([DROP] * 200, "no answer from", 605), ([401], "gcloud auth application-default login", 5)],
)
def test_after_polling_dies_the_same_command_attaches(
    build, dataflow, clock, out, local_dataset, outage, said, seconds
):
    lost = build(script=["RUNNING", *outage])
    error = lost.err.partition("error: ")[2]
    assert (lost.status, clock.now) == (1, seconds)
    assert all(text in error for text in (said, "may still be running", LINK))
    assert "failed" not in error
    before, meanwhile = stamped_files(out), []
    script = [counts(clips=3, resumed_clips=4), (), lambda _: meanwhile.append(stamped_files(out))]
    done = build(script=[*script, dataflow.finish])
    assert done.status == 0, done.err
    assert f"Attached to Dataflow job {FIRST}" in done.err
    assert "\n7/17 clips, 0 rejected\n" in done.err  # with no speed made up from unwatched work
    assert "keeping 4 from an earlier run" in done.out
    assert (meanwhile, len(dataflow.submissions)) == ([before], 1)
    assert_same_dataset(files_in(out), local_dataset)


def test_another_command_neither_attaches_nor_touches_the_folder(build, dataflow, abandoned, out):
    template = f"--template_location={out.parent}/template.json"
    for flags, runner, said in [
        (["--fps=5"], dataflow.flags, "--fps was not given and is now 5"),
        (["--overwrite"], dataflow.flags, "--overwrite asks for a fresh start"),
        (["--overwrite", "--job_name=b", "--region=us-east1"], dataflow.flags, "still writing"),
        ([template], dataflow.flags, "may still be writing"),
        (["--overwrite"], [], "may still be writing"),
        ([], [], "if it has ended, delete"),
    ]:
        refused = build(*flags, runner=runner)
        assert refused.status == 2
        assert said in refused.err
        assert LINK in refused.err
    dataflow.failing["get"] = 503
    assert "Nothing was changed or submitted" in build("--overwrite").err
    assert (stamped_files(out), len(dataflow.submissions)) == (abandoned, 1)


@pytest.mark.parametrize("fate", ["failed", "forgotten", "cancelling"])
def test_a_job_that_is_over_or_stopping_makes_way_for_the_next(build, dataflow, abandoned, fate):
    if fate == "forgotten":
        dataflow.jobs.pop()
    script = {"failed": ["FAILED"], "cancelling": ["CANCELLING", (), "CANCELLED"]}.get(fate, [])
    assert build(script=[*script, dataflow.finish]).status == 0
    assert len(dataflow.submissions) == 2


def test_a_name_of_the_users_wins_and_is_not_taken_for_another_folders_job(build, dataflow, out):
    dataflow.jobs += [Job("1", "other", state="RUNNING"), Job("2", "mine", state="PENDING")]
    refused = build("--job_name=mine")
    assert (refused.status, dataflow.submissions, out.exists()) == (2, [], False)
    assert "Dataflow job 2 is running under the name mine" in refused.err
    dataflow.jobs[-1].state = "DONE"
    build("--job_name=mine", script=["CANCELLED"])
    assert json.loads(dataflow.submissions[0])["name"] == "mine"


def test_a_job_that_has_published_and_not_ended_is_not_called_another_folders(build, dataflow, out):
    assert "Leave out any --overwrite" in build("--overwrite", script=["RUNNING", 401]).err
    run_staged_graph(dataflow)
    before, refused = stamped_files(out), build("--overwrite")
    assert (refused.status, stamped_files(out), len(dataflow.submissions)) == (2, before, 1)
    assert f"was started for {out}, and has not ended" in refused.err
    assert "--job_name" not in refused.err


def test_a_job_that_has_since_taken_the_users_name_is_not_attached_to(build, dataflow):
    assert build("--job_name=mine", script=["RUNNING", 401]).status == 1
    dataflow.jobs[:] = [Job("2", "mine", state="RUNNING")]
    refused = build("--job_name=mine", script=["RUNNING", "DONE"])
    assert refused.status == 2
    assert "Dataflow job 2 is running under the name mine" in refused.err
    assert "Attached" not in refused.err


def test_a_damaged_record_is_not_taken_for_no_job(build, abandoned, out):
    for text in ("", "[]", '{"project": 1, "region": "r", "name": "n"}'):
        (out / ".clipshard/dataflow.json").write_text(text)
        assert "is damaged" in build("--overwrite").err


def test_the_build_goes_on_after_attaching_to_its_scan(build, dataflow):
    assert build("--cut=1", script=["RUNNING", 401]).status == 1
    done = build("--cut=1", script=[(), counts(scanned_videos=3), *[dataflow.finish] * 2])
    assert done.status == 0, done.err
    assert re.search(r"(?s)Attached to.*\n3/\d+ videos scanned.*Submitted", done.err)
    assert len(dataflow.submissions) == 2


def test_a_job_whose_submission_lost_its_answer_is_found_by_its_name(build, dataflow):
    dataflow.failing["answer to create"] = 503
    assert "may still be running" in build().err
    assert build(script=["RUNNING", dataflow.finish]).status == 0
    assert len(dataflow.submissions) == 1


def test_a_refused_submission_gives_the_reason_and_leaves_no_job(build, dataflow, out):
    dataflow.failing["create"] = 403
    refused = build()
    assert re.search("could not be submitted.*Permission denied on the project", refused.err)
    assert not (out / ".clipshard/dataflow.json").exists()


def test_a_job_is_followed_without_leave_to_read_its_metrics(build, dataflow):
    dataflow.failing |= {"metrics": 403, "messages": 503}
    done = build(script=["RUNNING", (), dataflow.finish])
    assert (done.status, done.err.count("progress cannot be shown (HTTP 403")) == (0, 1)


@pytest.mark.parametrize(
    ("failing", "presses", "said"),
    [
        ({"update": DROP}, 1, "was not confirmed (no answer from"),
        ({"update": 403}, 1, "was not confirmed (HTTP 403"),
        ({"update": 400}, 1, "was not confirmed (HTTP 400"),
        ({}, 2, "has not been seen to stop"),
    ],
)
def test_a_cancel_that_is_not_seen_to_work_is_not_called_stopped(
    build, dataflow, clock, out, failing, presses, said
):
    dataflow.failing, clock.naps = failing, [ctrl_c] * presses
    done = build(script=["RUNNING"])
    assert done.status == 130
    assert all(text in done.err for text in (said, "may still be running"))
    assert "Stopped" not in done.err
    assert (out / ".clipshard/dataflow.json").exists()


def test_ctrl_c_cancels_the_job_and_waits_for_it_to_stop(dataflow, inputs, out, tmp_path):
    dataflow.script[:], log = ["RUNNING"], tmp_path / "log"
    with running(build_command(inputs, out, *dataflow.flags, NO_PIP_FREEZE), log) as launcher:
        wait_for("the job to run", lambda: "The job is running." in log.read_text())
        launcher.send_signal(signal.SIGINT)
        assert launcher.wait(60) == 130
    assert "The job is cancelling.\nThe job is cancelled.\nStopped." in log.read_text()
    assert not (out / ".clipshard/dataflow.json").exists()


def test_requests_are_signed_as_beams_are_until_the_sign_in_expires(dataflow, monkeypatch):
    from apache_beam.internal.gcp import auth
    from apache_beam.options.pipeline_options import PipelineOptions
    from google.auth.credentials import Credentials
    from google.auth.exceptions import RefreshError

    from clipshard.pipeline.runners.dataflow.service import DataflowService, ServiceError

    class Expiring(Credentials):
        def refresh(self, request):
            raise RefreshError("Reauthentication is needed.")

    (credentials := Expiring()).token = "made-up"
    found = auth._ApitoolsCredentialsAdapter(credentials)
    monkeypatch.setattr(auth, "get_service_credentials", lambda options: found)
    service = DataflowService(PipelineOptions([f for f in dataflow.flags if f != "--no_auth"]))
    job = JobRecord(project=PROJECT, region=REGION, name="absent")
    assert (service.active_id(job), dataflow.authorization) == (None, "Bearer made-up")
    credentials.token = None
    with pytest.raises(ServiceError, match="Reauthentication is needed; sign in again") as raised:
        service.active_id(job)
    assert raised.value.is_lasting
