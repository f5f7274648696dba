"""Features and tensors: the one type of each column, and each value in that type.

A value that does not fit raises `FaultError`. None is ever changed to make it fit.
"""

import contextlib
import math
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.manifests import cells
from clipshard.manifests.columns import extra_names
from clipshard.manifests.side_files import ArrayFile
from clipshard.options import Options
from clipshard.records.fields import Field, FrameTensor, Scalar, Tensor
from clipshard.records.schema import Schema
from clipshard.storage.filesystem import File

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]*)")
_REAL = re.compile(
    r"[-+]?(((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)", re.IGNORECASE
)
_WITH_COMMAS = re.compile(r"[-+]?\d[\d.\s]*,[\d.,]+")
_PLACEHOLDERS = frozenset({"na", "n/a", "null", "none", "-", "?"})


def choose_fields(
    values: Sequence[Any], options: Options, earlier: Schema | None, notes: list[str]
) -> list[Field]:
    """A field for each feature and tensor. `values` are the rows' `extras`."""
    fields = []
    for name in extra_names(options):
        column = [value for extras in values if (value := extras.get(name)) is not None]
        known = earlier.field(name) if earlier else None
        if isinstance(known, Tensor) and known.shape:
            known = replace(known, shape=(None, *known.shape[1:]))
        if name in options.feature:
            fields.append(known or _feature_field(name, column, notes))
        else:
            fields.append(known or _tensor_field(name, column, name in options.frame_tensor))
    return fields


def fit(field: Field, value: Any) -> Any:
    """The value to store. A file comes back as an `ArrayFile`, with only its header read."""
    if isinstance(field, Scalar) and field.dtype == "string":
        return "" if value is None else cells.text(value)
    if value is None:
        raise FaultError("bad_row", f"{field.name} is empty; give every row a value")
    if isinstance(field, Scalar):
        return _fit_number(field.name, value, field.dtype)
    assert isinstance(field, Tensor | FrameTensor)
    if isinstance(value, str | int | float) and field.shape == () and field.dtype == "float64":
        return np.array(_fit_number(field.name, value, "float64"))
    return _fit_array(
        field, ArrayFile.open(value) if isinstance(value, File) else np.asarray(value)
    )


def _feature_field(name: str, column: list[Any], notes: list[str]) -> Field:
    numbers, texts = [], []
    for value in column:
        number = _as_number(value) if type(value) is not str else None
        if number is None:
            texts.append(str(value))
        else:
            numbers.append(number)
    words = [text for text in texts if text.lower() not in _PLACEHOLDERS and text[:1] != "#"]
    if words or not numbers:
        if len(numbers) > len(texts) or (words and all(map(_WITH_COMMAS.fullmatch, words))):
            odd = cells.show(words[0])
            notes.append(f"The feature {name} is kept as text: {odd} is no number like 1234.5")
        return Scalar(name=name, dtype="string")
    if all(isinstance(number, int) for number in numbers):
        return Scalar(name=name, dtype="int64")
    if all(map(_survives_float32, set(numbers))):
        return Scalar(name=name, dtype="float32")
    return Tensor(name=name, dtype="float64", shape=())


def _as_number(value: Any) -> int | float | None:
    """`007` is a code and not a number, and so are digits too many for int64."""
    if isinstance(value, str) and _WHOLE.fullmatch(value):
        value = int(value) if len(value) < 21 else None
    elif isinstance(value, str):
        return float(value) if _REAL.fullmatch(value) else None
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else None
    return value if isinstance(value, float) else None


def _survives_float32(number: float) -> bool:
    """Whether float32 holds it exactly, or prints it as it was typed."""
    if not math.isfinite(number) or abs(number) > 3.4e38:
        return not math.isfinite(number)
    narrow = np.float32(number)
    return float(narrow) == number or (isinstance(number, float) and float(str(narrow)) == number)


def _fit_number(name: str, value: Any, dtype: str) -> int | float:
    number = _as_number(value)
    if number is None:
        raise FaultError("bad_row", f"{name} is {cells.show(value)}; give a number")
    if dtype == "int64" and (
        isinstance(number, int) or (number.is_integer() and abs(number) < 2**53)
    ):
        return int(number)
    is_exact = float(number) == number or math.isnan(number)
    if (dtype == "float64" and is_exact) or (dtype == "float32" and _survives_float32(number)):
        return float(number)
    raise FaultError("mismatch", f"{name} is {number}, which the column's {dtype} cannot hold")


def _tensor_field(name: str, column: list[Any], is_per_frame: bool) -> Field:
    dtype, shape = _first_header(column) or _common_type(column)
    if is_per_frame:
        return FrameTensor(name=name, dtype=dtype.name, shape=shape[1:])
    return Tensor(name=name, dtype=dtype.name, shape=(None, *shape[1:]) if shape else ())


def _first_header(column: list[Any]) -> tuple[np.dtype[Any], tuple[int, ...]] | None:
    for value in column:
        if isinstance(value, File):
            with contextlib.suppress(FaultError):  # its row is rejected when it is loaded
                header = ArrayFile.open(value)
                return header.dtype, header.shape
    return None


def _common_type(column: list[Any]) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The dtype that holds them all, and the most usual shape. An empty list shows neither."""
    arrays = [np.asarray(value) for value in column if not isinstance(value, File)]
    arrays = [array for array in arrays if array.size] or arrays or [np.zeros(0)]
    shapes = Counter((0, *array.shape[1:]) if array.ndim else () for array in arrays)
    return np.result_type(*{array.dtype for array in arrays}), shapes.most_common(1)[0][0]


def _fit_array(field: Tensor | FrameTensor, found: ArrayFile | NDArray[Any]) -> Any:
    wanted = (None, *field.shape) if isinstance(field, FrameTensor) else field.shape
    what = f"{field.name} ({found.path})" if isinstance(found, ArrayFile) else field.name
    if isinstance(found, np.ndarray):
        if found.shape == (0,) and wanted:
            found = found.reshape(0, *(side or 0 for side in wanted[1:]))
        found = _cast_exactly(found, field.dtype)
    if found.dtype.name != field.dtype:
        reason = f"{what} is {found.dtype.name}, and the column is {field.dtype}; save all alike"
        raise FaultError("mismatch", reason)
    if len(found.shape) != len(wanted) or found.shape[1:] != wanted[1:]:
        shape = ", ".join("any" if side is None else str(side) for side in wanted)
        reason = f"{what} has the shape {list(found.shape)}, and the column has [{shape}]"
        raise FaultError("mismatch", f"{reason}; only the first dimension may vary")
    return found


def _cast_exactly(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """The array in `dtype` if every value survives that, and otherwise as it is."""
    if array.dtype.name == dtype:
        return array
    with warnings.catch_warnings(action="ignore"):
        cast = array.astype(dtype)
        is_same = np.array_equal(cast.astype(array.dtype), array, equal_nan=True)
    return cast if is_same and np.array_equal(cast, array, equal_nan=True) else array
