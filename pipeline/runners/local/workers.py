"""The two kinds of worker: a thread, and a process."""

import traceback

from clipshard.beam_internals.engine import Bundle, BundleProcessor, Outcome, ReadState
from clipshard.errors import BuildError
from clipshard.media.worker.process import Child, ChildEndedError, is_verbose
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
        self._child = Child(f"{__package__}.child", {}, is_quiet=False)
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
