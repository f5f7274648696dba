"""`TextMap`: a dictionary with millions of strings as its keys."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from .column import Column, T

_DIGEST_BYTES = 16  # so many that no two keys share one


class TextMap(Mapping[str, T]):
    """Takes about 35 bytes a key, and 2 microseconds a look-up.

    Each of the `keys` has the item of `values` in its place, and the first of equal keys counts.
    A key of `None` is left out. `values` is kept as it is given, so several maps can share it.
    """

    def __init__(self, keys: Iterable[str | None] = (), values: Sequence[T] = ()) -> None:
        all_keys, digests = Column(keys), bytearray()
        is_given = np.fromiter((key is not None for key in all_keys), bool)
        for key in all_keys:
            digests += b"" if key is None else _digest(key)
        found = np.frombuffer(digests, f"S{_DIGEST_BYTES}")
        self._digests, firsts = np.unique(found, return_index=True)
        self._places = np.flatnonzero(is_given)[firsts]
        self._keys: Column[str] = Column(all_keys.take(np.sort(self._places)))
        self._values = values
        self._added: dict[str, T] = {}

    def setdefault(self, key: str, value: T) -> None:
        """A key that is added in this way takes as much memory as in a `dict`."""
        if key not in self:
            self._added[key] = value

    def __getitem__(self, key: str) -> T:
        digest = _digest(key)
        at = self._digests.searchsorted(digest)
        if self._digests[at : at + 1].tobytes() == digest:
            return self._values[int(self._places[at])]
        return self._added[key]

    def __iter__(self) -> Iterator[str]:
        yield from self._keys
        yield from self._added

    def __len__(self) -> int:
        return len(self._places) + len(self._added)


def _digest(key: str) -> bytes:
    return hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=_DIGEST_BYTES).digest()
