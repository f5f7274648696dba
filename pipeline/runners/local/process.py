"""A worker in a process of its own: the parent's end, and the child's `main`."""

import io
import logging
import os
import sys
from dataclasses import dataclass
from typing import Any

from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner.worker_handlers import StateServicer

from clipshard.errors import BuildError
from clipshard.media.worker.process import Child, ChildEndedError, Link, is_verbose
from clipshard.records.writing.events import Observer, ProgressEvent

from .bundles import Bundle, Failure, Outcome, ThreadWorker

_WAIT_SECONDS = 0.2


@dataclass(frozen=True)
class _ReadState:
    """The child wants a page of a side input. `key` is a serialized `StateKey`."""

    key: bytes
    token: bytes | None


class ProcessWorker:
    def __init__(self) -> None:
        self._child = Child(__name__, {}, is_quiet=False)
        self._child.send(is_verbose())

    def run(self, bundle: Bundle, state: Any, observer: Observer) -> Outcome | Failure:
        self._child.send(bundle)
        while True:
            try:
                message = self._child.receive(_WAIT_SECONDS)
            except ChildEndedError as error:
                raise BuildError(
                    f"a worker died ({error}): the transform crashed it, or it was killed, perhaps "
                    "for lack of memory, which a lower --part-size or --workers saves"
                ) from None
            if isinstance(message, Outcome | Failure):
                return message
            if isinstance(message, _ReadState):
                key = fn_api.StateKey.FromString(message.key)
                self._child.send(state.get_raw(key, message.token))
            else:
                observer(message or ProgressEvent())

    def interrupt(self) -> None:
        self._child.kill()

    def close(self) -> None:
        """Lets the steps tear down."""
        self._child.send(None)
        try:
            while True:
                self._child.receive(_WAIT_SECONDS)
        except ChildEndedError:
            self._child.kill()


class _ParentState(StateServicer):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link

    def get_raw(self, state_key: fn_api.StateKey, continuation_token: bytes | None = None) -> Any:
        self._link.send(_ReadState(state_key.SerializeToString(), continuation_token))
        return self._link.receive()


def main(link: Link) -> None:
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)  # or what a step prints would show only at the end
    is_loud = link.receive()
    logging.basicConfig(level=logging.INFO if is_loud else logging.WARNING)
    logging.getLogger("apache_beam").setLevel(logging.INFO if is_loud else logging.CRITICAL)
    logging.getLogger("clipshard").setLevel(logging.DEBUG if is_loud else logging.WARNING)
    worker, state = ThreadWorker(), _ParentState(link)
    while bundle := link.receive():
        link.send(worker.run(bundle, state, link.send))
    worker.close()
    sys.stdout.flush()
    os._exit(0)  # nothing is left to save, and a step's threads must not keep the process alive
