"""Builds on the cluster of `scripts/flink.sh`."""

import json
import os
import shutil
import signal

import cv2
import numpy as np
import psutil
import pytest

import clipshard
from tests.support.guides import ROOT, follow
from tests.support.videos import frame_numbers, write_video
from .builds import (
    CLIPS,
    FRAMES,
    assert_same_dataset,
    build_command,
    files_in,
    run,
    step_command,
)
from .flink import Flink, assert_survives_a_lost_task_manager, counters_in, started
from .servers import listening_hosts, running, wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(1500)]  # the first also sets Flink up


@pytest.fixture(scope="module")
def flink(tmp_path_factory):
    with started(tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


def test_the_cluster_has_two_task_managers_and_is_on_loopback(flink):
    assert flink.ask("overview")["taskmanagers"] == 2
    for service in ("jobmanager", "taskmanager-1", "taskmanager-2", "workers"):
        assert listening_hosts(flink.pid(service)) == {"127.0.0.1"}


def test_a_cut_build_scans_on_the_cluster_and_gives_the_same_bytes(flink, inputs, tmp_path):
    run(*build_command(inputs, tmp_path / "local", "--cut=shots"))
    before = len(flink.ask("jobs/overview")["jobs"])
    run(*build_command(inputs, tmp_path / "flink", "--cut=shots", *flink.flags))
    assert_same_dataset(files_in(tmp_path / "flink"), files_in(tmp_path / "local"))
    assert len(flink.ask("jobs/overview")["jobs"]) == before + 2


def test_a_long_recording_is_shared_between_the_task_managers(flink, tmp_path):
    write_video(tmp_path / "a.mp4", 300, rate=5)
    (tmp_path / "labels.csv").write_text("video,weight\na.mp4,1\n")
    run(*build_command(tmp_path, tmp_path / "local", "--workers=1"))
    run(*build_command(tmp_path, tmp_path / "flink", *flink.flags))
    assert_same_dataset(files_in(tmp_path / "flink"), files_in(tmp_path / "local"))
    steps = flink.ask(flink.last_job())["vertices"]
    (decoding,) = [step for step in steps if "SerializeClips" in step["name"]]
    assert decoding["metrics"]["read-records"] > 1  # the legs of its one shard


def test_workers_read_objects_and_masks_from_a_bucket(flink, bucket, tmp_path):
    folder = tmp_path / "in"
    write_video(folder / "a.mp4", 30)
    (folder / "a.csv").write_text("frame,track,xmin,ymin,xmax,ymax\n0,1,0,0,9,9\n29,1,58,0,67,9\n")
    (folder / "masks").mkdir()
    for frame in (0, 20):
        cv2.imwrite(str(folder / f"masks/{frame}.png"), np.eye(48, 96, frame, np.uint8))
    (folder / "labels.csv").write_text("video,weight,tracks,masks\na.mp4,1,a.csv,masks\n")
    flags = ["--objects=tracks", "--masks=masks", "--interpolate", "--cut=0.4"]
    run(*build_command(folder, tmp_path / "local", *flags))
    flags += [*bucket.flags, *flink.flags]
    run(*build_command(bucket.upload(folder, "in"), f"{bucket.url}/out", *flags))
    assert_same_dataset(bucket.contents("out"), files_in(tmp_path / "local"))
    clips = list(clipshard.open(tmp_path / "local").arrays.videos())
    assert [clip["object_mask"].sum() for clip in clips] == [10] * 3
    assert sum((clip["masks"] == 1).sum() for clip in clips) == 2 * 48


def test_cameras_depth_flow_a_signal_and_a_steps_fields_give_the_same_bytes(
    flink, bucket, tmp_path
):
    folder = tmp_path / "in"
    write_video(folder / "a.mp4", 100)
    write_video(folder / "left.mp4", 250, rate=50, first=1000, height=24)
    write_video(folder / "top.mp4", 40, rate=10, first=2000)
    np.save(folder / "range.npy", np.arange(100 * 8 * 16, dtype=np.uint16).reshape(100, 8, 16))
    (folder / "imu.csv").write_text("time,x\n0,0\n4,100\n")
    rows = [f"a.mp4,{span},1,left.mp4,1,top.mp4,range.npy,imu.csv" for span in ("0,1", "1,4")]
    header = "video,start,end,weight,left,left_offset,top,range,imu"
    (folder / "labels.csv").write_text("\n".join([header, *rows]))
    run(*step_command("rig", folder, tmp_path / "local"))
    flags = [*bucket.flags, *flink.flags]
    run(*step_command("rig", bucket.upload(folder, "in"), f"{bucket.url}/out", *flags))
    assert_same_dataset(bucket.contents("out"), files_in(tmp_path / "local"))
    clip = max(clipshard.open(tmp_path / "local").arrays.videos(), key=lambda clip: clip["length"])
    assert frame_numbers(clip["left"]) == list(range(1100, 1250, 2))
    assert clip["range"][:, 0, 0, 0].tolist() == list(range(25 * 128, 100 * 128, 128))
    assert clip["imu"][:, 0].round(3).tolist() == list(range(25, 100))
    assert clip["corner"].tolist() == clip["range"][:, 0, 0, 0].tolist()
    assert clip["flow"][:-1].any()


def test_s3_to_s3_gives_the_same_bytes_shows_counters_and_hides_credentials(
    flink, bucket, inputs, local_dataset
):
    from .s3 import KEY_ID, SECRET

    source, output = bucket.upload(inputs, "in"), f"{bucket.url}/out"
    printed = run(*build_command(source, output, "--verbose", *bucket.flags, *flink.flags))
    assert_same_dataset(bucket.contents("out"), local_dataset)

    job = flink.last_job()
    steps = flink.ask(job)["vertices"]
    (decoding,) = [step for step in steps if "DecodeClips" in step["name"]]
    assert decoding["parallelism"] == 2
    stored = sum(len(data) for name, data in local_dataset.items() if name.endswith(".tfrecord"))
    assert sum(step["metrics"]["write-bytes"] for step in steps) < stored / 4  # no pixels

    assert counters_in(flink.ask(f"{job}/accumulators")) == {
        "clips": CLIPS,
        "frames": FRAMES,
        "bytes": stored,
        "rejected_missing": 1,
        "rejected_unreadable": 1,
    }

    logs = [log.read_text() for log in flink.folder.glob("*.log")]
    for text in (printed, json.dumps(flink.ask(f"{job}/config")), *logs):
        assert SECRET not in text
        assert KEY_ID not in text


def test_a_dataset_in_a_bucket_is_reused_on_the_cluster_without_its_videos(
    flink, bucket, inputs, local_dataset, tmp_path
):
    old = tmp_path / "old"
    videos = shutil.copytree(inputs, tmp_path / "in") / "videos"
    run(*build_command(videos.parent, old))
    for video in videos.glob("take*"):
        video.unlink()
    flags = ["--reuse", bucket.upload(old, "old"), *bucket.flags, *flink.flags]
    printed = run(*build_command(videos.parent, f"{bucket.url}/out", *flags))
    assert f"{CLIPS} clips copied, 0 decoded" in printed
    assert_same_dataset(bucket.contents("out"), local_dataset)


def test_ctrl_c_cancels_the_job_and_stops_the_job_server(flink, inputs, tmp_path):
    (tmp_path / "closed").touch()
    before = flink.ask("overview")["jobs-cancelled"]
    with running(step_command(tmp_path, inputs, "out", *flink.flags), tmp_path / "log") as build:
        wait_for("the job to start", lambda: flink.ask("overview")["jobs-running"])
        job_server = psutil.Process(build.pid).children()
        os.killpg(build.pid, signal.SIGINT)
        build.wait(timeout=120)
        wait_for("the job to end", lambda: flink.ask("overview")["jobs-cancelled"] > before)
        assert [process.is_running() for process in job_server] == [False]


# Last, since it leaves the cluster with one task manager.
def test_a_task_manager_killed_mid_job_changes_no_byte(
    flink, inputs, local_inverted_dataset, tmp_path
):
    assert_survives_a_lost_task_manager(flink, inputs, local_inverted_dataset, tmp_path)


def test_the_guide_builds_on_a_cluster_of_its_own(tmp_path):
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (tmp_path / "few.csv").write_text("video,label\nvideos/1.mp4,wave\n")
    cluster = Flink(tmp_path / "flink")
    try:
        printed = follow("cluster.md", tmp_path, DATA=str(tmp_path), CLUSTER="", **cluster.env)
    finally:
        cluster.script("stop")
    assert "Wrote 1 clip (42 frames" in printed
    assert "Wrote 2 clips (84 frames" in printed
    assert "DecodeClips" in (cluster.folder / "jobmanager.log").read_text()
