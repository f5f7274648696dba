"""Starting and stopping what the tests run against. All of it listens on loopback only."""

import contextlib
import fcntl
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
# Runs the command after it in a network of its own, which has only loopback.
ISOLATED = ["unshare", "--net", "--map-root-user", sys.executable, "-P"]
ISOLATED += [Path(__file__).with_name("isolated.py")]


def run_script(name, *args, env=None):
    """The output of one of `scripts/`. A script that fails, fails the test.

    Test processes take turns at each, since it may be installing its program.
    """
    script = ROOT / "scripts" / name
    with script.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = subprocess.run(
            [script, *args],
            env={**os.environ, "PYTHON": sys.executable, **(env or {})},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        pytest.fail(f"scripts/{name} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


def free_ports(count):
    """Consecutive ports, from below the range that the system deals out to clients."""
    for first in random.SystemRandom().sample(range(12000, 22000), 100):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return range(first, first + count)
    pytest.fail(f"found no {count} free ports in a row")


def wait_for(what, condition, seconds=180):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what}")
        time.sleep(0.1)
    return value


@contextlib.contextmanager
def running(command, log, env=None):
    """A process that is killed, with all that it started, when the block ends."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env={**os.environ, **(env or {})},
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            # A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def listening_hosts(pid):
    """The addresses on which a process takes connections."""
    return {
        connection.laddr.ip.removeprefix("::ffff:")
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


class QuietHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # a reader opens many connections at once


@contextlib.contextmanager
def serving(handler):
    """An HTTP server in a thread, on which the handler may keep its state."""
    with _Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
