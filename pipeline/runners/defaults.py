"""Flags that suit this job on each runner. They go before the user's, which so override them."""

import math
import os
import time
import uuid
from collections.abc import Mapping
from typing import Any

from apache_beam.options.pipeline_options import FlinkRunnerOptions
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES

from .flink import Overview, ask_overview

_ELASTIC_PARALLELISM = 16  # for a cluster that starts task managers only when a job asks


def common_defaults() -> list[str]:
    # Dataflow refuses the name of a job that is still running.
    name = f"clipshard-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:4]}"
    # A user's step is pickled with what it refers to, and the rest of their script may be huge.
    return [f"--job_name={name}", "--no_save_main_session"]


def flink_defaults(given: Mapping[str, Any]) -> list[str]:
    """Fills every slot of the cluster, which is asked how many it has."""
    # Stages then run one after another, in however many slots a lost task manager leaves.
    flags = ["--execution_mode_for_batch=BATCH_FORCED"]
    if not has_flink_cluster(given):
        if "job_endpoint" in given:  # the job server knows its cluster, and cannot be asked
            return [*flags, f"--parallelism={_ELASTIC_PARALLELISM}", "--sdk_worker_parallelism=0"]
        return [*flags, f"--parallelism={os.cpu_count() or 1}"]
    if "parallelism" in given:
        return [*flags, "--sdk_worker_parallelism=0"]  # Beam's word for "by the cores"
    return flags + _fitted_flags(ask_overview(given["flink_master"]))


def has_flink_cluster(given: Mapping[str, Any]) -> bool:
    """Whether the job goes to a running cluster, and not to one inside the job server."""
    return given.get("flink_master", MAGIC_HOST_NAMES[0]) not in MAGIC_HOST_NAMES


def dataflow_defaults(given: Mapping[str, Any]) -> list[str]:
    """Whole cores with 4 GB each, and a disk for the shards that are being uploaded."""
    flags = ["--sdk_location=container"] if has_own_image(given) else []
    switches = [*given.get("dataflow_service_options", ()), *given.get("experiments", ())]
    if "enable_prime" in switches or "resource_hints" in given or "flexrs_goal" in given:
        return flags  # these choose machines themselves
    return [*flags, "--machine_type=n2-standard-4", "--disk_size_gb=50"]


def has_own_image(given: Mapping[str, Any]) -> bool:
    """Whether workers run an image of the user's, which is taken to have clipshard in it."""
    if "prebuild_sdk_container_engine" in given:  # the image is only a base to install on
        return False
    names = ("sdk_container_image", "worker_harness_container_image")
    return any(name in given for name in (*names, "environment_config", "environment_options"))


def _fitted_flags(overview: Overview) -> list[str]:
    slots, managers = overview.slots, overview.task_managers
    flags = [
        f"--parallelism={slots or _ELASTIC_PARALLELISM}",
        f"--sdk_worker_parallelism={math.ceil(slots / managers) if managers else 0}",
    ]
    series = ".".join(overview.version.split(".")[:2])
    if series in FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS:  # picks the job server to download
        flags.append(f"--flink_version={series}")
    return flags
