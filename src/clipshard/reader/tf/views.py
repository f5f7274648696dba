"""A view of one split, put together: plan, read, sample and deliver."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from clipshard import storage
from clipshard.errors import OptionError
from clipshard.lazy import tf
from clipshard.reader.core.plan import ReadPlan, make_plan
from clipshard.reader.core.sampling import ClipSampler, Sampler, WindowSampler
from clipshard.reader.core.table import ClipTable
from clipshard.records.fields.base import Field
from .batching import Buckets
from .columns import Column
from .excerpts import ExcerptReader
from .memory import clips_at_once
from .options import ReadOptions
from .pixels import StreamReader
from .samples import Samples, excerpt_limit
from .sliding import Sliding

_RUN_RECORDS = 8
_LONG_RUN_BYTES = 256_000_000  # from object storage TensorFlow fetches 64 MiB at each new place


@dataclass(frozen=True, kw_only=True)
class View:
    """A view without frames has no `streams`. `numbers_views` adds the key `view`."""

    table: ClipTable
    sampler: Sampler
    columns: list[Column]
    streams: list[StreamReader]
    fields: Sequence[Field]
    options: ReadOptions
    buckets: int | Sequence[int] | None = None
    numbers_views: bool = False

    def dataset(self) -> tf.data.Dataset:
        if self.buckets is not None and self.options.batch_size is None:
            raise OptionError("buckets group clips into batches; give a batch_size too")
        wanted, plan = self._wanted(), self._plan()
        spatial = [f for f in self.fields if f.is_spatial and f.name in wanted and self.streams]
        if spatial:  # they follow the changes to the first stream, so it has to be read too
            wanted.add(self.streams[0].stream.name)
        source = ExcerptReader(
            columns=[column for column in self.columns if wanted.intersection(column.keys)],
            streams=[each for each in self.streams if each.stream.name in wanted],
            sampler=self.sampler,
            plan=plan,
        )
        return self.options.deliver(
            self._stream(Samples(source=source, wanted=wanted, spatial=spatial)),
            count=plan.samples,
            images=[each.stream.name for each in self.streams],
            movers={each.name: each.move for each in spatial},
            padding={each.name: each.padding for each in self.fields},
            buckets=None if self.buckets is None else Buckets.of(self.buckets, plan.lengths),
            has_short_strings=True,
        )

    def _wanted(self) -> set[str]:
        available = {key for column in self.columns for key in column.keys}
        if not self.streams:
            wanted = self.options.wanted(available)
            return available if self.options.augment else wanted  # a function is given them all
        available |= {each.stream.name for each in self.streams}
        available |= {"view"} if self.numbers_views else set()
        return self.options.wanted(available) | {"length", "mask"}  # for buckets and Augment

    def _plan(self) -> ReadPlan:
        mixes_windows = self.options.shuffle and isinstance(self.sampler, WindowSampler)
        limit = excerpt_limit(self.options) if mixes_windows else None
        return make_plan(
            self.table, self.sampler, self.options.shard, limit, self._least_run_bytes()
        )

    def _least_run_bytes(self) -> int:
        """Starting a run takes about a millisecond, which several records should share."""
        if not self.options.shuffle or any(map(storage.is_remote, self.table.paths)):
            return _LONG_RUN_BYTES
        records = _RUN_RECORDS * int(self.table.bytes.sum()) // max(len(self.table.bytes), 1)
        return max(1, min(records, self.options.buffer_bytes // 4))

    def _stream(self, samples: Samples) -> tf.data.Dataset:
        sampler, streams, options = self.sampler, samples.source.streams, self.options
        if not streams:
            return samples.stream(options)
        # The index has the size of the first stream, which stands for that of the others.
        pixel_bytes = sum(each.stream.channels * each.dtype.size for each in streams)
        if not isinstance(sampler, ClipSampler | WindowSampler):
            return samples.stream(
                options, clips_at_once(self.table, pixel_bytes, options.batch_size)
            )
        if options.shuffle or not isinstance(sampler, WindowSampler) or not sampler.overlaps:
            return samples.stream(options)
        frame_bytes = int((self.table.height * self.table.width).max(initial=1)) * pixel_bytes
        sliding = Sliding(samples=samples, sampler=sampler, frame_bytes=frame_bytes)
        return sliding.stream(options)
