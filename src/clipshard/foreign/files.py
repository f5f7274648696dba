"""TFRecord files, whoever wrote them: finding them, and reading them compressed or not."""

import fnmatch
import glob
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, Literal

from clipshard import storage
from clipshard.errors import DatasetError
from clipshard.records import framing
from clipshard.records.framing import DamagedRecordError, Readable
from clipshard.storage import pointers

# As `tf.data.TFRecordDataset` spells them.
Compression = Literal["", "GZIP", "ZLIB"]

_SIDE_FILE = re.compile(
    r"(.+)[._](idx|index|tfindex|crc|md5|sha1|sha256|json|txt|csv|ya?ml|lock|dvc)"
)
_CHUNK_BYTES = 1 << 16


def find_files(
    patterns: Iterable[str | os.PathLike[str]], match: Callable[[str], list[str]] | None = None
) -> list[str]:
    """The files that paths, globs and folders name, each once; those of one pattern by name.

    `match` replaces `match_files`. Raises `DatasetError` for a pattern that names no file.
    """
    found: list[str] = []
    for given in patterns:
        pattern = os.fspath(given)
        if not (paths := (match or match_files)(pattern)):
            raise DatasetError(f"no TFRecord file matches {storage.redact(pattern)}")
        found += sorted(paths)
    # A glob such as `train.tfrecord*`, the shell's too, also takes in the files about the records.
    named = set(found)
    found = [path for path in found if not _is_side_file(path, named)]
    return list({storage.absolute(path): path for path in found}.values())


def match_files(pattern: str) -> list[str]:
    """A file with just that name, else a folder's TFRecord files, else a glob's matches."""
    if not storage.is_remote(pattern):
        pattern = os.path.expanduser(pattern.removeprefix("file://"))
    if file := storage.stat(pattern):
        return _record_files(pattern) if file.is_folder else [pattern]
    if not storage.is_remote(pattern):
        return [path for path in glob.glob(pattern, recursive=True) if os.path.isfile(path)]
    files = storage.list_folder(storage.parent(pattern))
    return [f.path for f in files if not f.is_folder and fnmatch.fnmatchcase(f.path, pattern)]


def compression_of(start: bytes) -> Compression | None:
    """How a file with these first bytes is compressed; `None` if it cannot be a TFRecord file."""
    if not start or framing.is_header(start):
        return ""
    if start.startswith(b"\x1f\x8b"):
        return "GZIP"
    if start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0:
        return "ZLIB"
    return None


def detect_compression(stream: BinaryIO, path: str) -> Compression:
    """Leaves the stream at its start. Raises `DamagedRecordError` if it holds something else."""
    compression = compression_of(stream.read(framing.HEADER_BYTES))
    if compression is None:
        stream.seek(0)
        pointer = pointers.describe_pointer(stream.read(pointers.HEAD_BYTES))
        problem = f"this is {pointer or 'not a TFRecord file, or its start is damaged'}"
        raise DamagedRecordError(path, 0, 0, problem)
    stream.seek(0)
    return compression


def read_payloads(
    stream: Readable, path: str, compression: Compression
) -> Iterator[tuple[int, bytes]]:
    """Each record's offset and checked payload. Offsets count bytes after decompression."""
    record = offset = 0
    try:
        for payload in framing.read_records(_Inflated(stream) if compression else stream, path):
            yield offset, payload
            record, offset = record + 1, offset + len(payload) + framing.OVERHEAD_BYTES
    except zlib.error as error:
        problem = f"the {compression} stream is damaged ({error})"
        raise DamagedRecordError(path, record, offset, problem) from None


def _is_side_file(path: str, paths: set[str]) -> bool:
    """Whether it is the index or checksum of one of `paths`, and named after it."""
    found = _SIDE_FILE.fullmatch(path)
    return found is not None and any(found[1] + end in paths for end in ("", ".tfrecord"))


def _record_files(folder: str) -> list[str]:
    files = (file for file in storage.list_folder(folder) if not file.is_folder)
    return [file.path for file in files if _holds_records(file.path, file.size)]


def _holds_records(path: str, size: int) -> bool:
    """A `.tfrec` in the name is enough, so that a damaged file is reported and not skipped."""
    name = storage.name_of(path).lower()
    if name.startswith("."):
        return False
    if ".tfrec" in name and not _SIDE_FILE.fullmatch(name):
        return True
    try:
        with storage.open_read(path, size) as stream:
            return any(True for _ in read_payloads(stream, path, detect_compression(stream, path)))
    except DamagedRecordError:
        return False
    except PermissionError:
        return True


class _Inflated:
    """The bytes of one or more GZIP or ZLIB streams in a row.

    It inflates no more than is asked for, so damage is blamed on the record that it is in.
    """

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self._inflater = _new_inflater()

    def read(self, size: int, /) -> bytes:
        chunks = []
        while size:
            pending = self._inflater.unconsumed_tail
            if self._inflater.eof:
                if not (pending := self._inflater.unused_data or self._stream.read(_CHUNK_BYTES)):
                    break
                self._inflater = _new_inflater()
            pending = pending or self._stream.read(_CHUNK_BYTES)
            chunk = self._inflater.decompress(pending, size)
            if not (chunk or pending or self._inflater.eof):
                raise zlib.error("it is cut short")
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)


def _new_inflater() -> "zlib._Decompress":
    return zlib.decompressobj(zlib.MAX_WBITS | 32)  # takes either kind of header
