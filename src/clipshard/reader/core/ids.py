"""Clips' ids, from whatever a user holds them in."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from clipshard.errors import OptionError
from clipshard.records.example import text_of
from clipshard.text import quote

Ids = str | bytes | Iterable[Any]


def distinct_ids(ids: Ids) -> dict[str, None]:
    """Each id once, in the order given. Raises `OptionError` for none, or for what is no id."""
    if not (found := dict.fromkeys(_flatten(ids))):
        raise OptionError("ids is empty; give the id of at least one clip")
    return found


def _flatten(value: Any) -> Iterator[str]:
    if isinstance(value, str | bytes):
        yield text_of(value) if isinstance(value, bytes) else str(value)
    elif hasattr(value, "as_py"):  # an item of a pyarrow column
        yield from _flatten(value.as_py())
    elif hasattr(value, "__array__"):  # NumPy, pandas, pyarrow and tensors
        yield from _flatten(np.asarray(value).ravel().tolist())
    elif isinstance(value, Iterable):
        for each in value:
            yield from _flatten(each)
    else:
        # A number is not taken for the id with its digits: it may be meant as a row's number.
        raise OptionError(
            f'ids has {quote(value)}; give ids as str or bytes, as in data.table()["id"]'
        )
