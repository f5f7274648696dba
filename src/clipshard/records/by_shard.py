"""Work on the clips of a dataset that may have millions, a few shards at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from clipshard.storage import map_threaded

T = TypeVar("T")
R = TypeVar("R")

_CLIPS_AT_ONCE = 8000


def map_shards(
    work: Callable[[T], R], shards: Iterable[T], count_clips: Callable[[T], int]
) -> Iterator[R]:
    """`map_threaded`, with only so many shards in hand as have some thousands of clips."""
    waiting, clips = list[T](), 0
    for shard in shards:
        waiting.append(shard)
        if (clips := clips + count_clips(shard)) >= _CLIPS_AT_ONCE:
            yield from map_threaded(work, waiting)
            waiting, clips = [], 0
    yield from map_threaded(work, waiting)
