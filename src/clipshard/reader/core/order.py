"""Which sample a reader takes at each position of each epoch. Nothing here reads a record."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .buckets import Buckets
from .checks import share_of
from .draws import Draw
from .sampling import WindowSampler
from .table import Ints
from .view import View
from .weights import Lottery, lottery_of

_PAGE = 1024  # positions that are worked out together


class Pick(NamedTuple):
    """Sample `number` of a clip of the view's table. `draw` is the clip's own in this epoch."""

    clip: int
    number: int
    draw: Draw


class Order:
    """The split's samples are numbered through its clips, and each reader has a range of them.

    An epoch is named by its `Draw`, and a position is a place in one reader's epoch.

    Attributes:
        counts: Each clip's number of samples.
        steps: The batches in this reader's epoch, or without batches the samples.
        samples: The positions in it.
        length: The steps of the first pass over the view; `None` if it has no end.
    """

    def __init__(self, view: View, lottery: Lottery | None = None) -> None:
        self.view, options = view, view.options
        self.counts: Ints = view.counts
        self.ends = np.cumsum(self.counts)
        if lottery is None and options.weights is not None:
            lottery = lottery_of(view, self.counts)
        self._weights = lottery
        self.share = self._share(options.shard)
        self.buckets = self._buckets(self.share)
        shards = [options.shard]
        if options.shard and options.drop_remainder:
            shards = [(index, options.shard[1]) for index in range(options.shard[1])]
        self.steps = min(self._steps(self._share(shard)) for shard in shards)
        self.samples = min(len(self.share), self.steps * (options.batch_size or 1))
        self.length = options.length(self.steps)
        self._page, self._bucketed = lru_cache(8)(self._make_page), lru_cache(2)(self._fill_buckets)

    def __reduce__(self) -> tuple[object, ...]:
        return Order, (self.view, self._weights)

    def with_view(self, view: View) -> "Order":
        """The order of a view that differs only in where it begins."""
        return Order(view, self._weights)

    def position(self, epoch: Draw, step: int) -> int:
        """Where a step begins, or for the step after the last where the epoch ends."""
        if self.buckets:
            return int(self._bucketed(epoch)[1][step])
        return min(step * (self.view.options.batch_size or 1), self.samples)

    def picks(self, epoch: Draw, start: int, stop: int) -> list[Pick]:
        """The samples at the positions from `start` up to `stop`."""
        picks: list[Pick] = []
        for first in range(start - start % _PAGE, stop, _PAGE):
            rows = self._page(epoch, first)[max(start - first, 0) : stop - first]
            picks += [Pick(clip, number, Draw(key)) for clip, number, key in rows.tolist()]
        return picks

    def _make_page(self, epoch: Draw, first: int) -> Ints:
        if self.buckets:
            return self._bucketed(epoch)[0][first : first + _PAGE]
        return self._drawn(epoch, np.arange(first, min(first + _PAGE, self.samples)))

    def _drawn(self, epoch: Draw, slots: Ints) -> Ints:
        """A row of a `Pick`'s numbers for each position, before any buckets gather them."""
        if self.view.options.is_random:
            slots = epoch.at("order").at(self.share.start).shuffled(slots, len(self.share))
        samples = self.share.start + slots
        if self._lottery:  # a clip can come twice, so its draw goes by the slot
            draws = epoch.at("slot").at(samples)
            samples = self._lottery.samples(slots + draws.at("ticket").between(0, 1))
        clips = np.searchsorted(self.ends, samples, side="right")
        keys = draws.key if self._lottery else epoch.at(clips).key
        kept = self.view.kept
        numbers = kept.numbers[samples] if kept else samples - self.ends[clips] + self.counts[clips]
        return np.stack([clips, numbers, keys], 1)

    def _fill_buckets(self, epoch: Draw) -> tuple[Ints, Ints]:
        """The whole epoch's rows, batch after batch, and where each batch begins."""
        assert self.buckets
        rows, size = self._drawn(epoch, np.arange(len(self.share))), self.view.options.batch_size
        batches = self.buckets.batches(self.view.table.frames[rows[:, 0]], size or 1)[: self.steps]
        return rows[np.concatenate([[], *batches]).astype(int)], np.cumsum([0, *map(len, batches)])

    @cached_property
    def _lottery(self) -> Lottery | None:
        return self._weights and self._spread(self._weights, self.share)

    def _spread(self, lottery: Lottery, share: range) -> Lottery:
        groups = self.buckets.groups(self.view.table.frames) if self.buckets else None
        return lottery.over(len(share), groups)

    def _share(self, shard: tuple[int, int] | None) -> range:
        """Windows are dealt one by one, and other samples with their clip."""
        if isinstance(self.view.sampler, WindowSampler):
            return share_of(int(self.ends[-1:].sum()), shard)
        clips, each = share_of(len(self.counts), shard), self.view.sampler.count(0)
        return range(clips.start * each, clips.stop * each)

    def _buckets(self, share: range) -> Buckets | None:
        if self.view.buckets is None:
            return None
        lengths = self.view.table.frames
        return Buckets.of(self.view.buckets, lengths if self._weights else lengths[share])

    def _steps(self, share: range) -> int:
        sizes = [len(share)]
        if self.buckets and self._weights:
            sizes = np.diff(self._spread(self._weights, share).slot_edges).tolist()
        elif buckets := self._buckets(share):
            sizes = np.bincount(buckets.groups(self.view.table.frames[share])).tolist()
        return sum(map(self.view.options.steps, sizes))
