"""Which of many values are equal, without a dictionary of them all."""

from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .column import BLOCK, Column, Indices, T


def first_seen(values: Iterable[Hashable]) -> Indices:
    """For each value, the index of the first that equals it."""
    rest, kept, hashes = iter(values), Column[Hashable](), array("q")
    while some := list(islice(rest, BLOCK)):
        kept.extend(some)
        hashes.extend(map(hash, some))
    _, starts, alike = np.unique(np.asarray(hashes), return_index=True, return_inverse=True)
    firsts: Indices = starts[alike].astype(np.int64)
    # Values with one hash are compared in truth, and are forgotten after the last of them.
    shared = np.flatnonzero(is_repeated(firsts))
    shared = shared[np.argsort(firsts[shared], kind="stable")]
    found, seen, current = array("q"), dict[Hashable, int](), -1
    for index, first, value in zip(
        numbers(shared), numbers(firsts[shared]), kept.take(shared), strict=True
    ):
        if first != current:
            seen, current = {}, first
        found.append(seen.setdefault(value, index))
    firsts[shared] = found
    return firsts


def linked(keys: Iterable[Sequence[Hashable]], kinds: int) -> Indices:
    """As `first_seen`, for items that each have a key of so many `kinds`, and are joined by any.

    An item is also joined to all that those are. Keys are told apart by their hashes alone, so
    once in a great while the items of two such sets get one number.
    """
    hashes = np.fromiter(map(hash, chain.from_iterable(keys)), np.int64).reshape(-1, kinds)
    leaders = np.arange(len(hashes))
    for of_kind in hashes.T:
        _, starts, alike = np.unique(of_kind, return_index=True, return_inverse=True)
        firsts = starts[alike]
        while len(apart := np.flatnonzero(leaders != leaders[firsts])):
            pairs = leaders[apart], leaders[firsts[apart]]
            np.minimum.at(leaders, np.maximum(*pairs), np.minimum(*pairs))
            while not np.array_equal(above := leaders[leaders], leaders):
                leaders = above
    return leaders


def ranks(values: Iterable[Any]) -> Indices:
    """For each value, how many distinct ones are less. It holds them all for a moment."""
    return np.unique(np.fromiter(values, object), return_inverse=True)[1]


def is_first(firsts: Indices) -> NDArray[np.bool_]:
    """Takes what `first_seen` gave."""
    return np.equal(firsts, np.arange(len(firsts)))


def is_repeated(firsts: Indices) -> NDArray[np.bool_]:
    """Whether each number is there more than once. None is negative."""
    return np.bincount(firsts)[firsts] > 1


def grouped(firsts: Indices) -> tuple[Indices, Indices]:
    """The indices, with those of equal numbers side by side; and the size of each such group."""
    sizes = np.bincount(firsts)
    return np.argsort(firsts, kind="stable"), sizes[sizes > 0]


def numbers(values: NDArray[Any]) -> Iterator[Any]:
    """As `tolist`, a few at a time."""
    bounds = range(0, len(values) + BLOCK, BLOCK)
    return chain.from_iterable(values[start:end].tolist() for start, end in pairwise(bounds))


def batched(values: Iterable[T], sizes: Indices) -> Iterator[tuple[T, ...]]:
    """The values, so many at a time."""
    rest = iter(values)
    if np.all(sizes == 1):
        return zip(islice(rest, len(sizes)))
    return (tuple(islice(rest, size)) for size in numbers(sizes))


def starts_of(sizes: Indices) -> Indices:
    """Where each group starts, if they lie end to end."""
    return np.cumsum(sizes) - sizes


def stretches(starts: Indices, sizes: Indices) -> Indices:
    """All the indices from each start on, so many of them, which is at least one."""
    if (total := int(sizes.sum())) == len(sizes):
        return starts
    return np.repeat(starts - starts_of(sizes), sizes) + np.arange(total)
