"""The few requests that `remote` needs of a store. Each is tried once: `remote` retries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Literal, Protocol

from clipshard.storage.filesystem import File

CONNECTIONS = 64  # kept open by a client: one for each thread of a reader, and to spare
_LONGEST_KEY = 1024  # bytes, on both S3 and Cloud Storage


@dataclass(frozen=True)
class Diagnosis:
    """What a store's exception means: no such file, worth another try, or neither."""

    kind: Literal["absent", "transient", "permanent"]
    reason: str


class Store(Protocol):
    """Paths are whole, literal addresses with no slash at their end."""

    def head(self, path: str) -> File | None:
        """The file at `path`. For anything else: `None`, or an exception that means "absent"."""

    def children(self, folder: str, page_size: int) -> Iterator[File]:
        """What is directly in `folder`, fetched as it is consumed; nothing if it is absent."""

    def get(self, path: str, offset: int, length: int | None) -> bytes:
        """A range, short or empty if the file ends first. `length` is never 0."""

    def put(self, path: str, content: IO[bytes], size: int) -> None:
        """Stores the `size` bytes of `content`, and leaves it open."""

    def move(self, source: str, target: str) -> None:
        """Replaces `target`. It may leave `source`, which the caller then removes."""

    def remove(self, paths: Sequence[str]) -> None:
        """Removes files and empty folders, and passes over anything else."""

    def diagnose(self, error: Exception) -> Diagnosis:
        """The meaning of an exception from one of the methods above."""


def bucket_and_key(path: str) -> tuple[str, str]:
    """The parts of `scheme://bucket/key`; `FileNotFoundError` if no object can have that name."""
    bucket, _, key = path.partition("://")[2].partition("/")
    encoded = key.encode(errors="replace")
    if len(encoded) > _LONGEST_KEY or encoded.decode() != key or "\0" in key:
        raise FileNotFoundError(path)
    return bucket, key


def bucket_and_prefix(folder: str) -> tuple[str, str]:
    """The bucket, and what the keys of a folder's contents start with."""
    bucket, key = bucket_and_key(folder)
    return bucket, key and f"{key}/"


def is_transient_status(status: int) -> bool:
    """Whether an HTTP status says that the same request may work later."""
    return status in (408, 429) or (status >= 500 and status != 501)
