"""The parent's side of decoding: a child that crashes, hangs or swells costs only its video."""

import contextlib
import dataclasses
import time
from collections.abc import Generator, Iterator
from typing import Any, Self

import psutil

from clipshard import storage
from clipshard.errors import BuildError, ClipshardError, Fault, FaultError
from clipshard.media import limits
from clipshard.media.messages import (
    Answer,
    DecodeRequest,
    Heartbeat,
    ListFolder,
    ProbeRequest,
    Question,
    ReadRange,
    StatFile,
    VideoFacts,
    is_final,
)
from clipshard.media.streams import describe_stream
from clipshard.options import Options
from clipshard.records.codecs.base import Tick
from clipshard.text import format_bytes
from .process import Child, ChildEndedError, is_verbose

_TICK_SECONDS = 0.2
_START_SECONDS = 120  # a busy machine's imports are no fault of the video
_CHILD_MODULE = f"{__package__}.child"
_CHILD_ENVIRONMENT = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")},
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPENCV_IO_MAX_IMAGE_PIXELS": str(limits.MAX_PIXELS),
    # glibc would hand each frame's memory back to the kernel, and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class Decoder:
    """Decodes videos in a child process, which it starts and restarts as needed.

    For one thread at a time. `tick` is called about five times a second while it waits, and may
    raise to cancel. Trouble with storage raises `StorageError`, and a bug `BuildError`.
    """

    def __init__(self) -> None:
        self._child: Child | None = None
        self._is_ready = False
        self._is_busy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Starts the child ahead of its first video. Does not block."""
        if self._child is not None and not self._is_busy and self._child.is_alive():
            return
        self.close()
        try:
            self._child = Child(_CHILD_MODULE, _CHILD_ENVIRONMENT)
        except OSError as error:
            raise BuildError(f"cannot start a decoder process: {error}") from error

    def close(self) -> None:
        """Ends the child. A later call starts another."""
        child, self._child, self._is_ready, self._is_busy = self._child, None, False, False
        if child is not None:
            child.kill()

    def decode(self, request: DecodeRequest, tick: Tick = lambda: None) -> Iterator[Answer]:
        """Ends every span with one last part or one fault, in the order of their ends."""
        legs = map(request.leg_of, range(len(request.spans)))
        parts_had = {span: leg.first_part if leg else 0 for span, leg in enumerate(legs)}
        try:
            for is_retry in (False, True):
                with self._surviving(is_retry):
                    yield from self._decode_rest(request, parts_had, tick)
        except FaultError as error:
            fault = _with_suspects(error.fault, request)
            yield from ((span, fault) for span in request.in_order_of_end(parts_had))

    def probe(
        self, file: storage.File, options: Options, tick: Tick = lambda: None
    ) -> VideoFacts | Fault:
        """A quick look at a video, which decodes only its first frame."""
        facts: VideoFacts | Fault = self.ask(ProbeRequest(file, options), tick)
        return facts

    def ask(self, question: Question, tick: Tick = lambda: None) -> Any:
        """What the question asks for, or the video's `Fault`."""
        try:
            for is_retry in (False, True):
                with self._surviving(is_retry), self._asking(question, tick) as answers:
                    answer = next(answers)
                    self._is_busy = False
                    return answer
        except FaultError as error:
            return error.fault

    def _decode_rest(
        self, request: DecodeRequest, parts_had: dict[int, int], tick: Tick
    ) -> Iterator[Answer]:
        """Decodes the spans in `parts_had`, from the parts that it counts, and updates it."""
        if not (spans := list(parts_had)):
            return
        video = None  # which the child sends only once
        with self._asking(request.only(spans), tick) as answers:
            while parts_had:
                index, result = next(answers)
                if not isinstance(result, Fault):
                    result = dataclasses.replace(result, video=(video := video or result.video))
                span = spans[index]
                if is_final(result):
                    del parts_had[span]
                elif result.number == parts_had[span]:
                    parts_had[span] += 1
                else:
                    continue
                self._is_busy = bool(parts_had)
                yield span, result
                del result  # or two parts would be held while the next arrives

    @contextlib.contextmanager
    def _surviving(self, is_retry: bool) -> Iterator[None]:
        """Forgives a child's first death, since it may have been killed from outside."""
        try:
            yield
        except ChildEndedError as error:
            if is_retry:
                raise FaultError("crashed", f"it crashed the decoder twice ({error})") from None
        except _StartError as error:
            if is_retry:
                raise BuildError(f"the decoder process does not start: {error}") from None

    @contextlib.contextmanager
    def _asking(self, work: DecodeRequest | Question, tick: Tick) -> Iterator[Iterator[Any]]:
        """The child's answers. A child that is left in the middle of its work is killed."""
        self.start()
        child = self._child
        assert child is not None
        self._is_busy = True
        try:
            if not self._is_ready:
                _await_start(child, tick)
                self._is_ready = True
            child.send((work, is_verbose()))
            yield _answers(child, work.options, tick)
        finally:
            if self._is_busy and self._child is child:
                self.close()


def _with_suspects(fault: Fault, request: DecodeRequest) -> Fault:
    """A child that dies or hangs cannot say which of its streams it was reading."""
    streams = [describe_stream(name, each.file) for name, each in request.streams.items()]
    if not streams:
        return fault
    return Fault(fault.kind, f"{fault.reason}; the cause may instead be {', or '.join(streams)}")


class _StartError(Exception):
    """The child ended or stalled before it saw any video."""


def _await_start(child: Child, tick: Tick) -> None:
    try:
        for _ in range(round(_START_SECONDS / _TICK_SECONDS)):
            if child.receive(_TICK_SECONDS) is not None:
                return
            tick()
    except ChildEndedError as error:
        raise _StartError(f"{error}\n{child.last_words()}".strip()) from None
    raise _StartError(f"no answer in {_START_SECONDS} s")


def _answers(child: Child, options: Options, tick: Tick) -> Generator[Any, None, None]:
    # Counted in fruitless waits, so that the time taken by the consumer, by remote storage or by
    # a suspended machine is no part of it.
    silence, next_tick = 0.0, time.monotonic() + _TICK_SECONDS
    while True:
        message = child.receive(_TICK_SECONDS)
        silence = silence + _TICK_SECONDS if message is None else 0.0
        if time.monotonic() >= next_tick:
            tick()
            _check_health(child, options, silence)
            next_tick = time.monotonic() + 0.9 * _TICK_SECONDS
        if isinstance(message, ClipshardError):
            raise message
        if isinstance(message, ReadRange | StatFile | ListFolder):
            child.send(_fetch(message))
        elif message is not None and not isinstance(message, Heartbeat):
            yield message
        del message


def _check_health(child: Child, options: Options, silence: float) -> None:
    if silence > options.timeout:
        raise FaultError(
            "timeout", f"nothing was decoded from it for {float(options.timeout):g} s (--timeout)"
        )
    allowed = limits.MAX_MEMORY_BYTES + 2 * options.part_bytes
    with contextlib.suppress(psutil.Error):
        if psutil.Process(child.pid).memory_info().rss > allowed:
            raise FaultError(
                "too_large", f"decoding it takes more than {format_bytes(allowed)} of memory"
            )


def _fetch(request: ReadRange | StatFile | ListFolder) -> object:
    try:
        if isinstance(request, StatFile):
            return storage.stat(request.path)
        if isinstance(request, ListFolder):
            return storage.list_folder(request.path)
        return storage.read_bytes(request.path, request.offset, request.length)
    except storage.FILE_FAULTS as error:
        return error
