"""TFRecord framing: a length, its checksum, the payload and its checksum."""

import functools
import struct
from collections.abc import Iterator
from typing import Any, Protocol

import google_crc32c
import numpy as np

from clipshard.errors import DatasetError

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_MAX_PAYLOAD = 2**31  # protobuf's limit on a message
_COSTLY_COPY = 1 << 16  # bytes

HEADER_BYTES = _HEADER.size
FOOTER_BYTES = _FOOTER.size
OVERHEAD_BYTES = HEADER_BYTES + FOOTER_BYTES


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class DamagedRecordError(DatasetError):
    """A file stops being a TFRecord at record number `record` (from 0), which is at `offset`."""

    def __init__(self, path: str, record: int, offset: int, problem: str) -> None:
        super().__init__(path, record, offset, problem)
        self.path, self.record, self.offset, self.problem = path, record, offset, problem

    def __str__(self) -> str:
        return f"{self.path}: record {self.record}, at byte {self.offset}: {self.problem}"


class Checksum:
    """The CRC-32C of a whole file, as `dataset.json` spells it."""

    def __init__(self, data: bytes = b"") -> None:
        self._crc: int = google_crc32c.value(data)

    def update(self, data: bytes) -> None:
        self._crc = google_crc32c.extend(self._crc, data)

    def __str__(self) -> str:
        return f"crc32c:{self._crc:08x}"


def frame(*payload: bytes) -> tuple[bytes, ...]:
    """The chunks to write for one record. They are not joined, since a payload can be large."""
    return _header(sum(map(len, payload))), *payload, _FOOTER.pack(_masked_crc(*payload))


def is_header(data: bytes) -> bool:
    """Whether `data` starts with a record's length and the right checksum of it."""
    return len(data) >= _HEADER.size and _HEADER.unpack_from(data)[1] == _masked_crc(data[:8])


def check_header(data: bytes, size: int) -> None:
    """Raises `ValueError` unless `data` starts as a record of `size` bytes does."""
    if data[:HEADER_BYTES] == _header(max(size - OVERHEAD_BYTES, 0)):
        return
    if len(data) < HEADER_BYTES:
        raise ValueError("the file ends inside its header" if data else "the file ends first")
    if not is_header(data):
        raise ValueError("its length fails its checksum")
    raise ValueError("it is not the size that the index gives")


def check_whole(data: bytes, size: int) -> None:
    """Raises `ValueError` unless `data` is all of a record of `size` bytes."""
    check_header(data, size)
    if len(data) < size:
        raise ValueError("the file ends inside it")
    # An array spares a copy of the payload, and the library takes no memoryview.
    view: Any = data if size < _COSTLY_COPY else np.frombuffer(data, np.uint8)
    crc = google_crc32c.value(view[HEADER_BYTES:-FOOTER_BYTES])
    if data[-FOOTER_BYTES:] != _FOOTER.pack(_mask(crc)):
        raise ValueError("its bytes fail their checksum")


def unframe(data: bytes, size: int) -> bytes:
    """The payload, once it has passed `check_whole`."""
    check_whole(data, size)
    return data[HEADER_BYTES:-FOOTER_BYTES]


def read_records(stream: Readable, path: str, offset: int = 0, first: int = 0) -> Iterator[bytes]:
    """The checked payloads from the stream's position to its end.

    `path`, and the `offset` and number of the `first` record, go into `DamagedRecordError`.
    """
    record = first
    while header := stream.read(_HEADER.size):
        if len(header) < _HEADER.size:
            raise DamagedRecordError(path, record, offset, "the file ends inside its header")
        length, _ = _HEADER.unpack(header)
        if not is_header(header) or length > _MAX_PAYLOAD:
            raise DamagedRecordError(path, record, offset, "its length fails its checksum")
        payload, footer = stream.read(length), stream.read(_FOOTER.size)
        if len(footer) < _FOOTER.size:
            raise DamagedRecordError(path, record, offset, "the file ends inside it")
        if _FOOTER.unpack(footer)[0] != _masked_crc(payload):
            raise DamagedRecordError(path, record, offset, "its bytes fail their checksum")
        yield payload
        record, offset = record + 1, offset + length + OVERHEAD_BYTES


@functools.lru_cache(1024)  # small records have few sizes
def _header(length: int) -> bytes:
    return _HEADER.pack(length, _masked_crc(struct.pack("<Q", length)))


def _masked_crc(*chunks: bytes) -> int:
    return _mask(functools.reduce(google_crc32c.extend, chunks, 0))


def _mask(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
