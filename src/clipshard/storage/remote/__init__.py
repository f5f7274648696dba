"""Files at `scheme://` addresses: the `storage` interface over any store that Beam knows.

One client serves each scheme in a process, from any number of threads.
"""

import contextlib
import errno
import functools
import io
import os
import random
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, BinaryIO, TypeVar

from clipshard.errors import StorageError
from clipshard.storage.filesystem import File, Upload
from clipshard.storage.paths import redact
from .store import Diagnosis, Store
from .stream import RangeReader

T = TypeVar("T")

# Beam's options, by the names that its parser stores them under.
_S3_SECRETS = ("access_key_id", "secret_access_key", "session_token")
SECRET_OPTIONS = [f"{prefix}_{name}" for prefix in ("aws", "s3") for name in _S3_SECRETS]
SECRET_OPTIONS += ["azure_connection_string"]
_STORAGE_PREFIXES = ("aws_", "s3_", "azure_", "blob_service_", "hdfs_", "gcs_", "gcp_oauth_")
_EXTRAS = {"s3": "aws", "gs": "gcp"}
_RETRY_DELAYS = (0.2, 0.5, 1.0, 2.0, 4.0, 8.0)
_PAGE_SIZE = 1000
_HELD_IN_MEMORY = 4 << 20

_lock = threading.Lock()
_options: dict[str, object] = {}
_systems: dict[tuple[int, str], "RemoteFileSystem"] = {}


def _renew_lock() -> None:
    """A loader may fork its workers while a thread that reads ahead holds the lock."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # which Windows lacks
    os.register_at_fork(after_in_child=_renew_lock)


def select_options(pipeline_options: Mapping[str, object]) -> dict[str, object]:
    """Those of Beam's options that are set and say how to reach storage."""
    names = (n for n in pipeline_options if n.startswith(_STORAGE_PREFIXES) or n == "project")
    return {name: pipeline_options[name] for name in names if pipeline_options[name]}


def configure(storage_options: Mapping[str, object]) -> None:
    """Makes this process reach storage with these Beam options. Clients last until they change."""
    with _lock:
        if storage_options != _options:
            _options.clear()
            _options.update(storage_options)
            _systems.clear()


def configured_options() -> dict[str, object]:
    """What `configure` was last given, for a graph to carry to its workers."""
    with _lock:
        return dict(_options)


def file_system(path: str) -> "RemoteFileSystem":
    """The file system of `path`, or `StorageError` if there is none or it cannot be set up."""
    scheme = path.partition("://")[0]
    key = (os.getpid(), scheme)  # a forked process must not share its parent's connections
    with _lock:
        if key not in _systems:
            _systems[key] = RemoteFileSystem(_connect(scheme, path))
        return _systems[key]


def without_secrets(text: str) -> str:
    """`text` without the credentials of this process, or any that an address in it carries."""
    for name in SECRET_OPTIONS:
        for secret in (_options.get(name), os.environ.get(name.upper())):
            if hidden := str(secret or "").strip():
                text = text.replace(hidden, "***")
    return redact(text)


class RemoteFileSystem:
    """Folders, retries and errors, over the single requests of a `Store`."""

    cheap_gap = 128 << 10  # bytes that cost less to read than another request does

    def __init__(self, store: Store) -> None:
        self._store = store

    def stat(self, path: str) -> File | None:
        path = path.rstrip("/")
        with contextlib.suppress(FileNotFoundError):
            if file := self._retried("read", path, lambda: self._store.head(path)):
                return file
        # A listing also fails on a missing bucket, which `head` takes for a missing file.
        with contextlib.suppress(FileNotFoundError):
            if self._retried("read", path, lambda: next(self._store.children(path, 2), None)):
                return File(path, 0, 0.0, is_folder=True)
        return None

    def list_folder(self, folder: str) -> list[File]:
        folder = folder.rstrip("/")
        try:
            return self._retried(
                "read", folder, lambda: list(self._store.children(folder, _PAGE_SIZE))
            )
        except FileNotFoundError:
            return []

    def open_read(self, path: str, size: int | None) -> BinaryIO:
        if size is None:
            size = self._size(path)
        return io.BufferedReader(RangeReader(path, size, functools.partial(self.read_bytes, path)))

    def read_bytes(self, path: str, offset: int, length: int | None) -> bytes:
        if length == 0:  # an HTTP range cannot be empty
            self._size(path)
            return b""
        return self._retried("read", path, lambda: self._store.get(path, offset, length))

    def read_each(self, path: str, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        return [self.read_bytes(path, offset, length) for offset, length in ranges]

    def create(self, path: str) -> Upload:
        return _SpooledUpload(path, functools.partial(self._send, path))

    def rename(self, source: str, target: str) -> None:
        if source != target:
            self._retried("write", target, lambda: self._store.move(source, target))
            self.delete([source])

    def delete(self, paths: Sequence[str]) -> None:
        self._retried("write", paths[0], lambda: self._store.remove(paths))

    def _send(self, path: str, content: IO[bytes]) -> None:
        size = content.seek(0, io.SEEK_END)

        def put() -> None:
            content.seek(0)
            self._store.put(path, content, size)

        self._retried("write", path, put)

    def _size(self, path: str) -> int:
        file = self.stat(path)
        if file is None or file.is_folder:
            raise _absent(path)
        return file.size

    def _retried(self, verb: str, path: str, request: Callable[[], T]) -> T:
        # Raised outside `except`, since a client's own exception may quote credentials.
        for delay in (*_RETRY_DELAYS, None):
            try:
                return request()
            except FileNotFoundError:
                trouble = Diagnosis("absent", "there is no such file")
            except Exception as error:
                trouble = self._store.diagnose(error)
            if trouble.kind != "transient" or delay is None:
                break
            time.sleep(delay * random.SystemRandom().uniform(0.5, 1))
        if trouble.kind == "absent" and verb == "read":
            raise _absent(path)
        raise StorageError(without_secrets(f"cannot {verb} {path}: {trouble.reason}"))


class _SpooledUpload:
    """Spools a file on the local disk, and uploads it once it is complete.

    So nothing of an abandoned file, or of a worker that dies, reaches the store, and a failed
    upload can start again.
    """

    def __init__(self, path: str, send: Callable[[IO[bytes]], None]) -> None:
        self._path = path
        self._send = send
        self._spool = tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY)  # noqa: SIM115

    def write(self, data: bytes) -> None:
        with self._spooling():
            self._spool.write(data)

    def finish(self) -> None:
        with self._spooling(), self._spool:
            self._send(self._spool)

    def abandon(self) -> None:
        with contextlib.suppress(OSError):
            self._spool.close()

    @contextlib.contextmanager
    def _spooling(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"cannot gather {redact(self._path)} in {tempfile.gettempdir()}: "
                f"{error.strerror or error}; set TMPDIR to a folder with room for a shard a worker"
            ) from error


def _connect(scheme: str, path: str) -> Store:
    try:
        if scheme == "s3":
            from .s3 import S3Store

            return S3Store(_options)
        if scheme == "gs":
            from .gcs import GcsStore

            return GcsStore(_options)
        from .beam import BeamStore

        return BeamStore(scheme, _options)
    except ImportError as error:
        reason = f"{error.name} is not installed"
        if extra := _EXTRAS.get(scheme):
            reason += (
                f'; install the {extra} extra: pip install ".[{extra}]" in clipshard\'s folder'
            )
    except Exception as error:
        reason = str(error)
    raise StorageError(without_secrets(f"cannot reach {path}: {reason}"))


def _absent(path: str) -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), redact(path))
