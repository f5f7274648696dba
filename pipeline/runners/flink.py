"""What Beam leaves undone on Flink: asking a cluster its size, and cancelling a job."""

import contextlib
import json
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any

from apache_beam.runners.portability.flink_runner import FlinkRunner

from clipshard.errors import OptionError
from clipshard.storage import redact

_ANSWER_SECONDS = 20
_BAD_ANSWERS = (OSError, HTTPException, ValueError, LookupError, TypeError)
_ENDED = ("FINISHED", "FAILED", "CANCELED")


@dataclass(frozen=True)
class Overview:
    slots: int
    task_managers: int
    version: str


def ask_overview(master: str) -> Overview:
    """Raises `OptionError` if nothing at `master` answers as Flink does."""
    try:
        answer = _ask(master, "overview")
        return Overview(answer["slots-total"], answer["taskmanagers"], answer["flink-version"])
    except _BAD_ANSWERS as error:
        raise OptionError(
            redact(
                f"no Flink cluster answers at {master} ({getattr(error, 'reason', error)}); "
                "set --flink_master to its web address, or give --parallelism to skip this question"
            )
        ) from None


@contextlib.contextmanager
def cancelled_on_error(master: str, job_name: str) -> Iterator[None]:
    """Cancels the job if the block raises, as on Ctrl-C, which also kills the job server."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(*_BAD_ANSWERS):  # the first error is what the caller must see
            for job in _ask(master, "jobs/overview")["jobs"]:
                if job["name"] == job_name and job["state"] not in _ENDED:
                    _ask(master, f"jobs/{job['jid']}?mode=cancel", method="PATCH")
        raise


def _ask(master: str, path: str, method: str = "GET") -> Any:
    address = f"{FlinkRunner.add_http_scheme(master).rstrip('/')}/{path}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # as Flink's client goes
    request = urllib.request.Request(address, method=method)
    with direct.open(request, timeout=_ANSWER_SECONDS) as answer:
        return json.load(answer)
