"""Values by the million, held in compressed columns and made into objects only when asked for."""

from .column import Column, Indices
from .grouping import (
    batched,
    first_seen,
    grouped,
    is_first,
    is_repeated,
    linked,
    numbers,
    ranks,
    starts_of,
    stretches,
)
from .listed import ListedOnUse, unlisted
from .text_map import TextMap

__all__ = [
    "Column",
    "Indices",
    "ListedOnUse",
    "TextMap",
    "batched",
    "first_seen",
    "grouped",
    "is_first",
    "is_repeated",
    "linked",
    "numbers",
    "ranks",
    "starts_of",
    "stretches",
    "unlisted",
]
