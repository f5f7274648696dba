"""A Python child process that swaps pickled messages with its parent, and dies with it."""

import contextlib
import importlib
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, Any

_PIPE_BYTES = 1 << 20
_READ_BYTES = 1 << 16  # the unpickler copies all that is buffered whenever it looks ahead
_BOOTSTRAP = (
    "import sys; _, module, parent, *sys.path[:] = sys.argv; import importlib; "
    f"importlib.import_module('{__name__}')._serve(module, int(parent))"
)
_ENDED = object()


class ChildEndedError(Exception):
    """The child is gone. The message says how: `SIGSEGV`, or `exit status 1`."""


class Child:
    """Runs `main(link: Link)` of the named module in a new interpreter. Does not block.

    The child sees the parent's `sys.path`, and no Ctrl-C. If it `is_quiet`, and clipshard's
    logger is not at DEBUG, what it prints is only kept for `last_words`.
    """

    def __init__(
        self, module: str, environment: Mapping[str, str], *, is_quiet: bool = True
    ) -> None:
        is_quiet = is_quiet and not is_verbose()
        self._output = tempfile.TemporaryFile() if is_quiet else None  # noqa: SIM115
        self._process = _launch(module, environment, self._output)
        self._received: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._may_read = threading.Semaphore(0)
        self._is_reading = self._is_killed = False
        threading.Thread(target=self._read, name="clipshard-pipe", daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: object) -> None:
        """If the child is gone, the next `receive` says so."""
        assert self._process.stdin is not None
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with contextlib.suppress(OSError, ValueError):  # ValueError: `kill` closed the pipe
            # Length-prefixed, so that the child's reader thread never unpickles or imports.
            self._process.stdin.writelines([len(data).to_bytes(8), data])
            self._process.stdin.flush()

    def receive(self, seconds: float) -> Any:
        """The next message, or `None` if that takes longer. Raises `ChildEndedError`."""
        if not self._is_reading:
            self._is_reading = True
            self._may_read.release()
        try:
            message = self._received.get(timeout=seconds)
        except queue.Empty:
            return None
        self._is_reading = False
        if message is _ENDED:
            self._received.put(_ENDED)
            raise ChildEndedError(self._describe_end())
        return message

    def last_words(self) -> str:
        """The end of what the child printed."""
        if self._output is None or self._output.closed:
            return ""
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - 4000))
        return self._output.read().decode(errors="replace").strip()

    def kill(self) -> None:
        """Ends the child and, on POSIX, all that it started. Safe to repeat, from any thread."""
        if not self._is_killed:  # after the first kill, its pid may be reused
            self._is_killed = True
            _kill_group(self.pid)
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in a read of a dead mount
            self._process.wait(5)
        self._may_read.release()
        for stream in filter(None, (self._process.stdin, self._output)):
            with contextlib.suppress(OSError):
                stream.close()

    def _read(self) -> None:
        # Windows cannot wait on a pipe with a timeout, hence a thread. It reads only on demand, so
        # that a slow consumer holds the child back and messages never pile up here.
        assert self._process.stdout is not None
        with self._process.stdout as pipe, contextlib.suppress(Exception):
            while self._may_read.acquire() and not self._is_killed:
                self._received.put(pickle.load(pipe))
        self._received.put(_ENDED)

    def _describe_end(self) -> str:
        try:
            status = self._process.wait(5)
        except subprocess.TimeoutExpired:
            return "a garbled answer"
        with contextlib.suppress(ValueError):
            return signal.Signals(-status).name
        return f"exit status {status}"


class Link:
    """The child's end of the pipes. The process exits as soon as its parent is gone."""

    def __init__(self, parent: int) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb", _PIPE_BYTES)
        self._outgoing = os.fdopen(os.dup(1), "wb")
        # Whatever else prints or reads in this process must stay out of the messages.
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        self._received: queue.SimpleQueue[Any] = queue.SimpleQueue()
        _run_then_exit(self._read)
        if os.name == "posix":
            # A fork of the parent would keep the pipe open after the parent's death.
            _run_then_exit(lambda: _wait_until_orphaned(parent))

    def send(self, message: object) -> None:
        try:
            pickle.dump(message, self._outgoing, pickle.HIGHEST_PROTOCOL)
            self._outgoing.flush()
        except OSError:
            _exit()

    def receive(self) -> Any:
        return pickle.loads(self._received.get())

    def ask(self, message: object) -> Any:
        self.send(message)
        return self.receive()

    def _read(self) -> None:
        while size := int.from_bytes(self._incoming.read(8)):
            self._received.put(self._incoming.read(size))


def is_verbose() -> bool:
    return logging.getLogger("clipshard").isEnabledFor(logging.DEBUG)


def _serve(module: str, parent: int) -> None:
    link = Link(parent)
    importlib.import_module(module).main(link)


def _launch(
    module: str, environment: Mapping[str, str], output: IO[bytes] | None
) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-c", _BOOTSTRAP, module, str(os.getpid()), *_import_path()]

    def launch(pipe_bytes: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            bufsize=_READ_BYTES,
            pipesize=pipe_bytes,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env={**os.environ, **environment},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    try:
        return launch(_PIPE_BYTES)
    except PermissionError:  # the user's quota of pipe buffers is used up
        return launch(-1)


def _import_path() -> list[str]:
    """`sys.path` with the working folder last, where a stray `random.py` shadows nothing."""
    here = {"", "."}
    with contextlib.suppress(OSError):
        here.add(os.getcwd())
    return sorted(map(str, sys.path), key=here.__contains__)


def _run_then_exit(wait: Callable[[], None]) -> None:
    def run() -> None:
        try:
            wait()
        finally:
            _exit()

    threading.Thread(target=run, daemon=True).start()


def _exit() -> None:
    _kill_group(os.getpid())
    os._exit(0)


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _wait_until_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
