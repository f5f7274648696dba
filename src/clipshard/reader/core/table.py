"""Where a split's clips are, as arrays: small and quick to search for a million clips."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.records.index import IndexEntry

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class ClipTable:
    """Arrays with an item a clip, in reading order, and `part_` arrays with an item a record.

    `file` is an index into `paths`, and `parts` a clip's number of records.
    """

    paths: list[str]
    file: Ints
    offset: Ints
    parts: Ints
    height: Ints
    width: Ints
    part_bytes: Ints
    part_frames: Ints

    @classmethod
    def of(cls, files: Iterable[tuple[str, list[IndexEntry]]]) -> Self:
        paths: list[str] = []
        clips, parts = [_rows([], 5)], [_rows([], 2)]
        for path, entries in files:
            rows = [(len(paths), e.offset, len(e.parts), e.height, e.width) for e in entries]
            clips.append(_rows(rows, 5))
            parts.append(_rows([(*part,) for entry in entries for part in entry.parts], 2))
            paths.append(path)
        return cls(paths, *np.concatenate(clips).T, *np.concatenate(parts).T)  # in field order

    @cached_property
    def first_part(self) -> Ints:
        return starts_of(self.parts)

    @cached_property
    def bytes(self) -> Ints:
        return np.add.reduceat(self.part_bytes, self.first_part)

    @cached_property
    def frames(self) -> Ints:
        return np.add.reduceat(self.part_frames, self.first_part)

    def first_parts(self) -> Self:
        """The table in which each clip is its first record alone."""
        return replace(
            self,
            parts=np.ones_like(self.parts),
            part_bytes=self.part_bytes[self.first_part],
            part_frames=self.part_frames[self.first_part],
        )


def starts_of(sizes: Ints) -> Ints:
    """Where each of these things begins when they are laid end to end."""
    return np.cumsum(sizes) - sizes


def _rows(rows: list[Any], width: int) -> Ints:
    return np.array(rows, np.int64).reshape(-1, width)
