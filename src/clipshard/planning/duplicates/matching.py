"""Fingerprints to lists of those that show the same footage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clipshard.media.scan.fingerprints import count_steps, unpack_steps
from .alignment import FEWEST_STEPS, align
from .index import FingerprintIndex
from .motion import dots, has_motion, motion_of

_MOST_MISSES = 2  # after so many, the less likely candidates only share a scene or an intro


class _Match(NamedTuple):
    """`short` starts at the step `offset` of `long`."""

    short: int
    long: int
    offset: float


def can_match(fingerprint: bytes) -> bool:
    """Whether enough moves in it for a copy to be told from another recording of the scene."""
    motion = motion_of(unpack_steps(fingerprint))
    return has_motion(dots(motion, motion))


def match_fingerprints(fingerprints: Sequence[bytes]) -> list[list[int]]:
    """Lists of indices, each of fingerprints that all show one moment of the same footage.

    So a compilation is in a list with each of its sources, and those are in none together.
    """
    lengths = [count_steps(each) for each in fingerprints]
    order = [number for number, length in enumerate(lengths) if length >= FEWEST_STEPS]
    # A copy is looked for among longer videos, and first among those most like it in length.
    order.sort(key=lambda number: (-lengths[number], fingerprints[number]))
    matches = list(_matches([fingerprints[number] for number in order]))
    lists = _by_moment(matches, [lengths[number] for number in order])
    return sorted(sorted(order[member] for member in members) for members in lists)


def _matches(fingerprints: Sequence[bytes]) -> Iterator[_Match]:
    index = FingerprintIndex([count_steps(each) for each in fingerprints])
    unpack = lru_cache(8)(unpack_steps)
    for number, fingerprint in enumerate(fingerprints):
        steps = unpack(fingerprint)
        misses = 0
        for other in index.add(number, steps):
            if (offset := align(steps, unpack(fingerprints[other]))) is not None:
                yield _Match(number, other, offset)
            elif (misses := misses + 1) == _MOST_MISSES:
                break


def _by_moment(matches: Sequence[_Match], lengths: Sequence[int]) -> Iterator[set[int]]:
    """For each match that no list has yet, all that show the middle of its overlap."""
    linked = defaultdict(list)
    for short, long, offset in matches:
        linked[short].append((long, -offset, lengths[long] - offset))
        linked[long].append((short, offset, lengths[short] + offset))
    # For each video: the others, and the steps of this one at which they start and end.
    spans = {video: np.array(each).T for video, each in linked.items()}
    listed = defaultdict[int, set[int]](set)
    for number, (short, long, offset) in enumerate(reversed(matches)):  # the shortest first
        if not listed[short].isdisjoint(listed[long]):
            continue
        middle = (max(0, -offset) + min(lengths[short], lengths[long] - offset)) / 2
        members, reached = {short}, [(short, middle)]
        for video, moment in reached:
            listed[video].add(number)
            others, starts, ends = spans[video]
            shows = (starts <= moment) & (moment < ends)
            for other, start in zip(map(int, others[shows]), starts[shows], strict=True):
                if other not in members:
                    members.add(other)
                    reached.append((other, moment - start))
        yield members
