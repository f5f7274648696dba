"""The decoder's process: takes one job after another from its parent."""

import gc
import logging
import time
import traceback
from collections.abc import Iterator
from typing import Any

import av
import cv2

from clipshard.errors import BuildError, StorageError
from clipshard.media.decode.runs import decode_run, probe_video
from clipshard.media.files import Files
from clipshard.media.messages import Command, Heartbeat, Probe
from clipshard.storage import redact
from .process import Link

_HEARTBEAT_SECONDS = 0.1


class _Parent:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._next_beat = 0.0

    def ask(self, request: object) -> Any:
        self._link.send(request)
        return self._link.receive()

    def beat(self) -> None:
        if (now := time.monotonic()) >= self._next_beat:
            self._next_beat = now + _HEARTBEAT_SECONDS
            self._link.send(Heartbeat())


def main(link: Link) -> None:
    cv2.setNumThreads(0)
    gc.freeze()
    parent = _Parent(link)
    link.send(Heartbeat())
    while True:
        job: Command = link.receive()
        _set_logging(job.is_verbose)
        for answer in _answers(job, Files(ask=parent.ask, beat=parent.beat)):
            link.send(answer)
            del answer  # or it would be held while the next part is made
        # A finished video's objects refer to each other, and hold its decoder's frames.
        gc.collect()


def _answers(job: Command, files: Files) -> Iterator[object]:
    work = job.work
    try:
        if isinstance(work, Probe):
            yield probe_video(work.video, work.options, files)
        else:
            yield from decode_run(work, files)
    except StorageError as error:
        yield StorageError(str(error))
    except Exception:
        report = f"a bug in clipshard stopped it on {work.video.path}:\n{traceback.format_exc()}"
        yield BuildError(redact(report))


def _set_logging(is_verbose: bool) -> None:
    logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")
    av.logging.set_level(av.logging.INFO if is_verbose else av.logging.PANIC)
