"""Text files as people save them: any usual encoding, any line ends, gzipped or not."""

import gzip
import io
import json
import re
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from charset_normalizer import from_bytes

from clipshard import storage
from clipshard.errors import ManifestError
from clipshard.storage.pointers import HEAD_BYTES, describe_pointer
from clipshard.text import format_bytes
from . import limits
from .columns import list_names

_CHUNK_BYTES = 2**20
_BINARY = (b"PAR1", b"PK")  # Parquet and Excel
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")
# Bytes in another encoding seldom spell these in UTF-8 by chance.
_UTF8 = re.compile("[\xa0-\u017f\u2010-\u2026\ufeff]|[^\0-\x7f\udc80-\udcff]{3}")
_BRACKET_FIRST = re.compile(rb"[\xef\xbb\xbf\xff\xfe\0\s]*[\[{]")
_JSON_START = re.compile(r"""\s*+(//.*+\s*+)*+(\{\s*["'}]|\[\s*(["'{\[\]]|\d+\s*,))""")
_OPENING_FENCE = re.compile(r"\s*```\w*[ \t]*(?=\n)")
_LONG_LINE = (
    f"a line of over {limits.LINE_CHARACTERS:,} characters; keep large arrays in .npy files"
)
_MEND = "give --text-encoding NAME, or save the file as UTF-8"
TOO_DEEP = f"it is nested too deeply; the limit is {limits.NESTING} levels"


def read_file(path: str) -> bytes:
    """The file's content, with gzip undone. Raises `ManifestError`."""
    try:
        with storage.open_read(path) as stream:
            return _unpack(
                storage.redact(path), stream if stream.seekable() else _held(path, stream)
            )
    except storage.FILE_FAULTS as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise ManifestError(f"cannot read {storage.redact(path)}: {cause}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ManifestError(f"{path} is a damaged gzip file ({error}); copy it again") from None


def _unpack(path: str, stream: BinaryIO) -> bytes:
    """What is past a limit is refused before it is held in memory."""
    size = stream.seek(0, io.SEEK_END)
    check_expansion(path, size, size)
    stream.seek(0)
    if pointer := describe_pointer(head := stream.read(HEAD_BYTES)):
        raise ManifestError(f"{path} is {pointer}")
    stream.seek(0)
    content = stream
    if head.startswith(b"\x1f\x8b"):
        content = cast(BinaryIO, gzip.GzipFile(fileobj=stream))
        deque(_chunks(path, content, stream), maxlen=0)
        content.seek(0)
    return _held(path, content).getvalue()


def _held(path: str, stream: BinaryIO) -> io.BytesIO:
    held = io.BytesIO()
    held.writelines(_chunks(path, stream))
    return held


class TextReader:
    """Reads Unicode as it is, and any other text in `encoding`. `notes` names the latter files."""

    def __init__(self, encoding: str | None = None) -> None:
        self._encoding = encoding or "cp1252"
        self._is_chosen = encoding is not None
        self._not_unicode: set[str] = set()

    def read(self, path: str) -> str:
        return self.decode(path, read_file(path))

    def decode(self, where: str, data: bytes) -> str:
        """The text, with `\\n` for every line end. A code fence around it becomes blank lines."""
        unicode = json.detect_encoding(data).removesuffix("-sig")
        even, odd = data[:2000:2].count(0), data[1:2000:2].count(0)  # UTF-16 has zeros on one side
        is_lopsided = max(even, odd) > max(len(data[:2000]) / 8, min(even, odd) + 1)
        if is_lopsided and unicode.startswith(("utf-8", "utf-16-")):
            unicode = "utf-16-be" if even > odd else "utf-16-le"
        # With no sample to score, Unicode wins whenever it is valid. Scoring takes UTF-8 that is
        # short, or full of symbols, for something else.
        match = from_bytes(
            data,
            steps=1,
            chunk_size=0,
            cp_isolation=[unicode, self._encoding],
            preemptive_behaviour=False,
        ).best()
        if match is None:
            line = data.decode(self._encoding, "replace").partition("\ufffd")[0].count("\n") + 1
            raise ManifestError(f"{where}:{line} is neither Unicode nor {self._encoding}; {_MEND}")
        if not match.encoding.startswith("utf"):
            if not self._is_chosen and _UTF8.search(text := data.decode(errors="surrogateescape")):
                line = re.split("[\udc80-\udcff]", text, maxsplit=1)[0].count("\n") + 1
                raise ManifestError(f"{where}:{line} is not UTF-8, yet parts seem so; {_MEND}")
            self._not_unicode.add(storage.name_of(storage.redact(where)))
        text = str(match).lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
        if _CONTROL.match(text) or len(_CONTROL.findall(text[:1000])) > 10:
            raise ManifestError(
                f"{where} is not a text file; give a manifest or a folder of videos"
            )
        if fence := _OPENING_FENCE.match(text):
            text = text[fence.end() :].rstrip().removesuffix("```")
        return text

    def notes(self) -> list[str]:
        names = list_names(sorted(self._not_unicode), 4)
        note = f"Not Unicode, and read as {self._encoding}: {names}. --text-encoding names another"
        return [note] if names else []


def split_lines(where: str, text: str) -> list[str]:
    lines = text.split("\n")
    if len(longest := max(lines, key=len)) > limits.LINE_CHARACTERS:
        raise ManifestError(f"{where}:{lines.index(longest) + 1} is {_LONG_LINE}")
    return lines


def is_json(text: str) -> bool:
    """Whether it starts as JSON does, and not as a path such as `[2020] trip.mp4`."""
    return _JSON_START.match(text) is not None


class RepeatedKeyError(Exception):
    """An object gives one key two values, of which `json` would keep the last."""


def _to_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        key = next((key for key, value in pairs if found[key] != value), None)
        if key is not None:
            raise RepeatedKeyError(f"has the key {key!r} twice in one object; keep one")
    return found


decode_json = json.JSONDecoder(object_pairs_hook=_to_dict).decode


def parse_json(where: str, text: str) -> Any:
    """Raises `ManifestError`."""
    try:
        return decode_json(text)
    except RepeatedKeyError as error:
        raise ManifestError(f"{where} {error}") from None
    except json.JSONDecodeError as error:
        near = text[max(0, error.pos - 20) : error.pos + 20].strip()
        raise ManifestError(
            f"{where}:{error.lineno} is not valid JSON: {error.msg} at column {error.colno}, near "
            f"{near!r}. JSON allows no comments, single quotes or comma after the last item"
        ) from None
    except (RecursionError, ValueError) as error:
        cause = TOO_DEEP if isinstance(error, RecursionError) else "a number is too long"
        raise ManifestError(f"cannot read {where}: {cause}") from None


def check_expansion(
    where: str, packed: int, unpacked: int, ratio: int = limits.COMPRESSION_RATIO
) -> None:
    """Raises `ManifestError` if `packed` bytes of a file unpack to more than the limits allow."""
    if unpacked > limits.FILE_BYTES:
        raise ManifestError(
            f"{where} holds over {format_bytes(limits.FILE_BYTES)}; divide it into several files"
        )
    if unpacked > max(limits.SMALL_BYTES, ratio * packed):
        raise ManifestError(
            f"{where} unpacks to over {ratio} times its size; "
            "if it is what you meant, save it without compression, such as in plain CSV"
        )


def _chunks(path: str, content: BinaryIO, packed: BinaryIO | None = None) -> Iterator[bytes]:
    """The bytes of `content`, which may come out of `packed`, while they keep the limits."""
    size = line = lines = 0
    may_be_one_line = False
    while chunk := content.read(_CHUNK_BYTES):
        if not size:
            may_be_one_line = bool(_BRACKET_FIRST.match(chunk)) or chunk.startswith(_BINARY)
        size += len(chunk)
        line = 0 if may_be_one_line or b"\n" in chunk or b"\r" in chunk else line + len(chunk)
        if line > 4 * limits.LINE_CHARACTERS:  # a character has up to four bytes
            raise ManifestError(f"{path} has {_LONG_LINE}")
        check_expansion(path, packed.tell() if packed else size, size, limits.GZIP_RATIO)
        if packed:
            lines += _count_rows(chunk)
            if lines > max(limits.SMALL_LINES, packed.tell()):
                raise ManifestError(
                    f"{path} unpacks to over {limits.SMALL_LINES:,} lines that are nearly all "
                    "alike; if it is what you meant, unzip it first"
                )
        yield chunk


def _count_rows(chunk: bytes) -> int:
    """The lines that are not indented, as those within a row of JSON are."""
    end = b"\n" if b"\n" in chunk else b"\r"
    return chunk.count(end) - chunk.count(end + b" ") - chunk.count(end + b"\t")
