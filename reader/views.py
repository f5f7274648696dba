"""A view of one split, put together: plan, read, sample and deliver."""

from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from ..records import storage
from ..records.errors import OptionError
from .batching import Buckets
from .columns import PADDING, Column
from .delivery import Delivery
from .excerpts import Source
from .memory import clips_at_once
from .pixels import Pixels
from .plan import Plan, make_plan
from .samples import Samples, excerpt_limit
from .sampling import ClipSampler, Sampler, WindowSampler
from .sliding import Sliding
from .table import Table

_RUN_RECORDS = 8
_LONG_RUN_BYTES = 256_000_000  # from object storage TensorFlow fetches 64 MiB at each new place


@dataclass(frozen=True, kw_only=True)
class View:
    """`pixels` is `None` in a view without frames. `numbers_views` adds the key `view`."""

    table: Table
    sampler: Sampler
    columns: list[Column]
    pixels: Pixels | None
    delivery: Delivery
    buckets: int | Sequence[int] | None = None
    numbers_views: bool = False

    def dataset(self) -> tf.data.Dataset:
        if self.buckets is not None and self.delivery.batch_size is None:
            raise OptionError("buckets group clips into batches; give a batch_size too")
        wanted, plan = self._wanted(), self._plan()
        source = Source(
            columns=[column for column in self.columns if wanted.intersection(column.gives)],
            pixels=self.pixels if "video" in wanted else None,
            sampler=self.sampler,
            plan=plan,
        )
        return self.delivery.deliver(
            self._stream(Samples(source=source, wanted=wanted)),
            count=plan.samples,
            images=["video"] if self.pixels else [],
            padding=PADDING,
            buckets=None if self.buckets is None else Buckets.of(self.buckets, plan.lengths),
            has_short_strings=True,
        )

    def _wanted(self) -> set[str]:
        available = {key for column in self.columns for key in column.gives}
        if self.pixels is None:
            wanted = self.delivery.wanted(available)
            return available if self.delivery.augment else wanted  # a function is given them all
        available |= {"video", "view"} if self.numbers_views else {"video"}
        return self.delivery.wanted(available) | {"length", "mask"}  # for buckets and Augment

    def _plan(self) -> Plan:
        delivery = self.delivery
        mixes_windows = delivery.shuffle and isinstance(self.sampler, WindowSampler)
        return make_plan(
            self.table,
            self.sampler,
            shard=delivery.shard,
            excerpt_bytes=excerpt_limit(delivery) if mixes_windows else None,
            least_run_bytes=self._least_run_bytes(),
        )

    def _least_run_bytes(self) -> int:
        """Starting a run takes about a millisecond, which several records should share."""
        if not self.delivery.shuffle or any(map(storage.is_remote, self.table.paths)):
            return _LONG_RUN_BYTES
        records = _RUN_RECORDS * int(self.table.bytes.sum()) // max(len(self.table.bytes), 1)
        return max(1, min(records, self.delivery.buffer_bytes // 4))

    def _stream(self, samples: Samples) -> tf.data.Dataset:
        sampler, pixels, delivery = self.sampler, samples.source.pixels, self.delivery
        if pixels is None:
            return samples.stream(delivery)
        pixel_bytes = pixels.spec.channels * pixels.dtype.size
        if not isinstance(sampler, ClipSampler | WindowSampler):
            return samples.stream(
                delivery, clips_at_once(self.table, pixel_bytes, delivery.batch_size)
            )
        if delivery.shuffle or not isinstance(sampler, WindowSampler) or not sampler.overlaps:
            return samples.stream(delivery)
        frame_bytes = int((self.table.height * self.table.width).max(initial=1)) * pixel_bytes
        sliding = Sliding(samples=samples, sampler=sampler, pixels=pixels, frame_bytes=frame_bytes)
        return sliding.stream(delivery)
