"""A view of one split, put together: plan, read, sample and deliver."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
from .samples import LEAST_OPEN_EXCERPTS, Samples
from .sampling import Sampler, WindowSampler
from .sliding import Sliding
from .table import Table

_LEAST_RUN_BYTES = 64_000  # opening a file costs about as much as reading this
_LEAST_REMOTE_RUN_BYTES = 256_000_000  # TensorFlow fetches 64 MiB at each place that it reads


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
        is_remote = any(map(storage.is_remote, self.table.paths))
        mixes_windows = delivery.shuffle and isinstance(self.sampler, WindowSampler)
        return make_plan(
            self.table,
            self.sampler,
            shard=delivery.shard,
            excerpt_bytes=delivery.buffer_bytes * 3 // 4 // LEAST_OPEN_EXCERPTS
            if mixes_windows
            else None,
            least_run_bytes=_LEAST_REMOTE_RUN_BYTES
            if is_remote or not delivery.shuffle
            else _LEAST_RUN_BYTES,
        )

    def _stream(self, samples: Samples) -> Any:
        sampler, pixels, delivery = self.sampler, samples.source.pixels, self.delivery
        if pixels is None:
            return samples.stream(delivery)
        pixel_bytes = pixels.spec.channels * pixels.dtype.size
        if sampler.size is None:
            return samples.stream(
                delivery, clips_at_once(self.table, pixel_bytes, delivery.batch_size)
            )
        if (
            isinstance(sampler, WindowSampler)
            and sampler.shift < sampler.span
            and not delivery.shuffle
        ):
            frame_bytes = int((self.table.height * self.table.width).max(initial=1)) * pixel_bytes
            sliding = Sliding(
                samples=samples, sampler=sampler, pixels=pixels, frame_bytes=frame_bytes
            )
            return sliding.stream(delivery)
        return samples.stream(delivery)
