"""`.npy` files, read in pieces and never unpickled. A bad one raises `FaultError`."""

import io
import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from clipshard import storage
from clipshard.errors import FaultError
from .filesystem import FILE_FAULTS, File
from .pointers import describe_pointer

HEADER_BYTES = 16384  # at most; NumPy refuses a longer one
LARGEST_READ = 2**30  # bytes; a record cannot pass 2 GB
_BLOCK_BYTES = 2**22  # read at once, unless one slice is larger
_LARGEST_GAP = 2**16  # bytes between wanted slices that cost less to read than to skip


def parse_header(head: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any], int] | None:
    """The shape, whether it is in Fortran order, the dtype and where the values start."""
    stream = io.BytesIO(head)
    try:
        is_first = npy.read_magic(stream)[0] == 1
        read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        return *read(stream), stream.tell()
    except Exception:  # NumPy lets the errors of Python's own parser through
        return None


@dataclass(frozen=True)
class ArrayFile:
    """An `.npy` file of numbers, of which only the header has been read."""

    path: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    is_fortran: bool
    offset: int

    @classmethod
    def open(cls, file: File) -> Self:
        if pointer := describe_pointer(head := _read(file.path, 0, HEADER_BYTES)):
            raise FaultError("unreadable", f"{file.path} is {pointer}")
        if (header := parse_header(head)) is None:
            reason = f"{file.path} is not a .npy file; save the array with numpy.save"
            raise FaultError("unreadable", reason)
        shape, is_fortran, dtype, offset = header
        if dtype.kind not in "biufc" or dtype.char in "gG" or min(shape, default=0) < 0:
            reason = f"{file.path} holds {dtype} values; save an array of plain numbers or bools"
            raise FaultError("unreadable", reason)
        if offset + math.prod(shape) * dtype.itemsize > file.size:
            raise FaultError("truncated", f"{file.path} is too short for its shape {shape}")
        return cls(file.path, dtype, shape, is_fortran, offset)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> NDArray[Any]:
        if self.nbytes > LARGEST_READ:
            raise FaultError("too_large", f"{self.path} is over 1 GiB, too much to read at once")
        values = self._values(0, math.prod(self.shape))
        return values.reshape(self.shape, order="F" if self.is_fortran else "C")

    def __getitem__(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        """The slices at `indices`, holding little else in memory."""
        order: Literal["F", "C"] = "F" if self.is_fortran else "C"
        rows = np.empty((len(indices), math.prod(self.shape[1:])), self.dtype, order)
        if rows.size:
            (self._read_columns if self.is_fortran else self._read_rows)(indices, rows)
        return rows.reshape((len(indices), *self.shape[1:]), order=order)

    def _read_rows(self, indices: NDArray[np.int64], rows: NDArray[Any]) -> None:
        width, size = rows.shape[1], rows[0].nbytes
        places = np.argsort(indices, kind="stable")
        wanted, most = indices[places], max(1, _BLOCK_BYTES // size)
        is_apart = ((np.diff(wanted) - 1) * size > _LARGEST_GAP) | (np.diff(wanted // most) > 0)
        for run in np.split(places, np.flatnonzero(is_apart) + 1):
            first, stop = int(indices[run[0]]), int(indices[run[-1]]) + 1
            block = self._values(first * width, (stop - first) * width).reshape(-1, width)
            rows[run] = block[indices[run] - first]

    def _read_columns(self, indices: NDArray[np.int64], rows: NDArray[Any]) -> None:
        """In Fortran order each slice is spread over the whole file."""
        length, width = self.shape[0], rows.shape[1]
        most = max(1, _BLOCK_BYTES // (length * self.dtype.itemsize))
        for first in range(0, width, most):
            count = min(most, width - first)
            block = self._values(first * length, count * length).reshape(count, length)
            rows[:, first : first + count] = block[:, indices].T

    def _values(self, first: int, count: int) -> NDArray[Any]:
        size = self.dtype.itemsize
        data = _read(self.path, self.offset + first * size, count * size)
        if len(data) < count * size:
            raise FaultError("truncated", f"{self.path} is too short for its shape {self.shape}")
        return np.frombuffer(data, self.dtype)


def _read(path: str, offset: int, length: int) -> bytes:
    try:
        return storage.read_bytes(path, offset, length)
    except FileNotFoundError:
        raise FaultError("missing", f"there is no file at {path}") from None
    except FILE_FAULTS as error:
        raise FaultError("unreadable", f"cannot read {path}: {error.strerror}") from None
