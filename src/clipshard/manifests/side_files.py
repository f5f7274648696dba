"""The files that rows name beside their video. A bad one raises `FaultError`."""

import math
import tokenize
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from clipshard import storage
from clipshard.errors import FaultError, ManifestError
from clipshard.storage.filesystem import FILE_FAULTS, File

from . import cells
from .finder import suffix_of
from .text import read_text

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 16
_LARGEST_GAP = 2**16  # bytes between wanted slices that cost less to read than to skip


def map_threaded(load: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """In order, and with few results waiting at a time."""
    with ThreadPoolExecutor(_THREADS) as pool:
        for first in range(0, len(items), 8 * _THREADS):
            yield from pool.map(load, items[first : first + 8 * _THREADS])


@dataclass(frozen=True)
class ArrayFile:
    """An `.npy` file of numbers, of which only the header has been read. Nothing is unpickled."""

    path: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    is_fortran: bool
    offset: int

    @classmethod
    def open(cls, file: File) -> Self:
        try:
            with storage.open_read(file.path, file.size) as stream:
                is_first = npy.read_magic(stream) == (1, 0)
                read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                shape, is_fortran, dtype = read(stream)
                offset = stream.tell()
        except FILE_FAULTS as error:
            raise _unopened(file.path, error) from None
        except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
            reason = f"{file.path} is not a .npy file; save the array with numpy.save"
            raise FaultError("unreadable", reason) from None
        if dtype.kind not in "biufc" or dtype.char in "gG" or min(shape, default=0) < 0:
            reason = f"{file.path} holds {dtype} values; save an array of plain numbers or bools"
            raise FaultError("unreadable", reason)
        if offset + math.prod(shape) * dtype.itemsize > file.size:
            raise FaultError("truncated", f"{file.path} is too short for its shape {shape}")
        return cls(file.path, dtype, shape, is_fortran, offset)

    def read(self) -> NDArray[Any]:
        values = self._values(0, math.prod(self.shape))
        return values.reshape(self.shape, order="F" if self.is_fortran else "C")

    def take(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        """`array[indices]`, reading little else."""
        step = math.prod(self.shape[1:])
        if self.is_fortran or not step or not len(indices):  # no slice lies in one piece
            return self.read()[indices]
        wanted, order = np.unique(indices, return_inverse=True)
        gaps = (np.diff(wanted) - 1) * step * self.dtype.itemsize
        pieces = []
        for run in np.split(wanted, np.flatnonzero(gaps > _LARGEST_GAP) + 1):
            first, count = int(run[0]), int(run[-1] - run[0]) + 1
            block = self._values(first * step, count * step).reshape(count, *self.shape[1:])
            pieces.append(block[run - first])
        return np.concatenate(pieces)[order]

    def _values(self, first: int, count: int) -> NDArray[Any]:
        size = self.dtype.itemsize
        try:
            data = storage.read_bytes(self.path, self.offset + first * size, count * size)
        except FILE_FAULTS as error:
            raise _unopened(self.path, error) from None
        if len(data) < count * size:
            raise FaultError("truncated", f"{self.path} is too short for its shape {self.shape}")
        return np.frombuffer(data, self.dtype)


def read_frame_labels(file: File) -> tuple[str, ...]:
    """A label a line, where an empty line is no label; or a one-dimensional `.npy`."""
    try:
        if suffix_of(file.path) == ".npy":
            return cells.frame_labels(ArrayFile.open(file).read().tolist())
        text = read_text(file.path).removesuffix("\n")
        is_list = text.startswith("[") and suffix_of(file.path) == ".json"
        return cells.frame_labels(text if is_list else text.split("\n") if text else [])
    except ManifestError as error:
        raise FaultError("unreadable", str(error)) from None
    except ValueError as error:
        raise FaultError("unreadable", f"{file.path} is no list of labels; {error}") from None


def _unopened(path: str, error: OSError) -> FaultError:
    if isinstance(error, FileNotFoundError):
        return FaultError("missing", f"there is no file at {path}")
    return FaultError("unreadable", f"cannot read {path}: {error.strerror}")
