"""The two kinds of worker: a thread, and a process, whose `main` is here too."""

import io
import logging
import os
import sys
import traceback

from clipshard.beam_internals import Bundle, BundleProcessor, Outcome, ReadState
from clipshard.errors import BuildError
from clipshard.media.worker.process import Child, ChildEndedError, Link, is_verbose
from clipshard.records.writing.events import Observer, ProgressEvent, observed_by

_WAIT_SECONDS = 0.2


Failure = str  # a traceback


class ThreadWorker:
    def __init__(self) -> None:
        self._processor = BundleProcessor()

    def run(self, bundle: Bundle, read_state: ReadState, observer: Observer) -> Outcome | Failure:
        try:
            with observed_by(observer):
                return self._processor.process(bundle, read_state)
        except BaseException:
            return traceback.format_exc()

    def interrupt(self) -> None:
        """A thread stops when its observer next raises."""

    def close(self) -> None:
        self._processor.close()


class ProcessWorker:
    def __init__(self) -> None:
        self._child = Child(__name__, {}, is_quiet=False)
        self._child.send(is_verbose())

    def run(self, bundle: Bundle, read_state: ReadState, observer: Observer) -> Outcome | Failure:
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
            if isinstance(message, tuple):  # it asks for a page of a side input
                self._child.send(read_state(*message))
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


def main(link: Link) -> None:
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)  # or what a step prints would show only at the end
    is_loud = link.receive()
    logging.basicConfig(level=logging.INFO if is_loud else logging.WARNING)
    logging.getLogger("apache_beam").setLevel(logging.INFO if is_loud else logging.CRITICAL)
    logging.getLogger("clipshard").setLevel(logging.DEBUG if is_loud else logging.WARNING)
    worker = ThreadWorker()
    while bundle := link.receive():
        link.send(worker.run(bundle, lambda *page: link.ask(page), link.send))
    worker.close()
    sys.stdout.flush()
    os._exit(0)  # nothing is left to save, and a step's threads must not keep the process alive
