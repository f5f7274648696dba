"""Numbers and arrays from a manifest, in a field's own type, and arrays as a record's bytes.

A value that does not fit raises `FaultError`. None is ever changed to make it fit.
"""

import contextlib
import math
import re
import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError, OptionError
from clipshard.lazy import tf
from clipshard.storage import File
from clipshard.storage.npy import ArrayFile
from clipshard.text import quote
from .example import Feature

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]*)")
_REAL = re.compile(
    r"[-+]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)", re.IGNORECASE
)


def required(name: str, value: Any) -> Any:
    if value is None:
        raise FaultError("bad_row", f"{name} is empty; give every row a value")
    return value


def as_number(value: Any) -> int | float | None:
    """`007` is a code and not a number, and so are digits too many for int64."""
    if isinstance(value, str) and _WHOLE.fullmatch(value):
        value = int(value) if len(value) < 21 else None
    elif isinstance(value, str):
        return float(value) if _REAL.fullmatch(value) else None
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else None
    return value if isinstance(value, float) else None


def survives_float32(number: float) -> bool:
    """Whether float32 holds it exactly, or prints it as it was typed."""
    if not math.isfinite(number) or abs(number) > 3.4e38:
        return not math.isfinite(number)
    narrow = np.float32(number)
    return float(narrow) == number or (isinstance(number, float) and float(str(narrow)) == number)


def fit_number(name: str, value: Any, dtype: str) -> int | float:
    number = as_number(value)
    if number is None:
        raise FaultError("bad_row", f"{name} is {quote(value)}; give a number")
    if dtype == "int64" and (
        isinstance(number, int) or (number.is_integer() and abs(number) < 2**53)
    ):
        return int(number)
    is_exact = float(number) == number or math.isnan(number)
    if (dtype == "float64" and is_exact) or (dtype == "float32" and survives_float32(number)):
        return float(number)
    raise FaultError("mismatch", f"{name} is {number}, which the column's {dtype} cannot hold")


def array_type(values: list[Any]) -> tuple[str, tuple[int, ...]]:
    """The dtype and shape of the first file; else a dtype that holds all, and the usual shape."""
    for value in values:
        if isinstance(value, File):
            with contextlib.suppress(FaultError):  # its row is rejected when it is loaded
                header = ArrayFile.open(value)
                return header.dtype.name, header.shape
    arrays = [np.asarray(value) for value in values if not isinstance(value, File)]
    arrays = [array for array in arrays if array.size] or arrays or [np.zeros(0)]
    shapes = Counter((0, *array.shape[1:]) if array.ndim else () for array in arrays)
    return np.result_type(*{array.dtype for array in arrays}).name, shapes.most_common(1)[0][0]


def fit_array(
    name: str, value: Any, dtype: str, shape: tuple[int | None, ...]
) -> ArrayFile | NDArray[Any]:
    """An array of any first dimension. Of a file, only the header is read."""
    found: ArrayFile | NDArray[Any]
    if isinstance(value, File):
        found, name = ArrayFile.open(value), f"{name} ({value.path})"
    else:
        found = np.asarray(required(name, value))
        if found.shape == (0,) and shape:
            found = found.reshape(0, *(side or 0 for side in shape[1:]))
        found = _cast_exactly(found, dtype)
    if found.dtype.name != dtype:
        reason = f"{name} is {found.dtype.name}, and the column is {dtype}; save all alike"
        raise FaultError("mismatch", reason)
    if len(found.shape) != len(shape) or found.shape[1:] != shape[1:]:
        wanted = ", ".join("any" if side is None else str(side) for side in shape)
        reason = f"{name} has the shape {list(found.shape)}, and the column has [{wanted}]"
        raise FaultError("mismatch", f"{reason}; only the first dimension may vary")
    return found


def fits_shape(shape: tuple[int, ...], expected: tuple[int | None, ...]) -> bool:
    return len(shape) == len(expected) and all(
        wanted in (None, size) for size, wanted in zip(shape, expected, strict=True)
    )


def pack_array(array: NDArray[Any], dtype: str) -> Feature:
    """Little-endian, in C order."""
    return Feature("bytes", [np.asarray(array, np.dtype(dtype).newbyteorder("<")).tobytes()])


def unpack_array(data: bytes, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).astype(dtype).reshape(shape)


def graph_unpack(name: str, data: Any, dtype: str) -> Any:
    """The flat values of a tensor of packed arrays."""
    try:
        wanted = tf.as_dtype(np.dtype(dtype))
    except TypeError:
        raise OptionError(
            f"{name} is {dtype}, which TensorFlow lacks; leave it out with keys=, "
            "or read it through clipshard.open(...).arrays"
        ) from None
    signed = {tf.uint32: tf.int32, tf.uint64: tf.int64}.get(wanted)  # decode_raw lacks these two
    if signed is None:
        return tf.io.decode_raw(data, wanted)
    return tf.bitcast(tf.io.decode_raw(data, signed), wanted)


def _cast_exactly(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """The array in `dtype` if every value survives that, and otherwise as it is."""
    if array.dtype.name == dtype:
        return array
    with warnings.catch_warnings(action="ignore"):
        cast = array.astype(dtype)
        is_same = np.array_equal(cast.astype(array.dtype), array, equal_nan=True)
    return cast if is_same and np.array_equal(cast, array, equal_nan=True) else array
