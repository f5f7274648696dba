"""A view as a pure graph, which streams whole records and never calls Python."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from clipshard.lazy import tf
from clipshard.reader.core.order import Order
from clipshard.reader.core.plan import make_plan
from clipshard.reader.core.sampling import WindowSampler
from clipshard.reader.core.view import View
from clipshard.reader.finishing import Finishing
from .delivery import Delivery, check_pure
from .epochs import Epoch
from .excerpts import ExcerptReader
from .samples import Samples, excerpt_limit

_RUN_RECORDS = 8
_LONG_RUN_BYTES = 256_000_000  # from object storage TensorFlow fetches 64 MiB at each new place


def pure_dataset(view: View) -> tf.data.Dataset:
    check_pure(view.options, "open the dataset with clipshard.open, and without pure_graph")
    order = Order(view)
    delivery = Delivery(
        finishing=Finishing.of(view),
        steps=order.steps,
        padding=view.padding,
        buckets=order.buckets,
        has_short_strings=True,
    )
    return delivery.dataset(streamed_samples(view))


def streamed_samples(view: View) -> Callable[[Epoch], tf.data.Dataset]:
    options = view.options
    if not view.has_frames:
        view = replace(view, table=view.table.first_parts())
    mixes_windows = options.shuffle and isinstance(view.sampler, WindowSampler)
    limit = excerpt_limit(options) if mixes_windows else None
    run_bytes = _least_run_bytes(view)
    plan = make_plan(view.table, view.sampler, options.shard, limit, run_bytes, view.kept)
    return Samples(ExcerptReader(view=view, plan=plan)).stream


def _least_run_bytes(view: View) -> int:
    """Starting a run takes about a millisecond, which several records should share."""
    if not view.options.shuffle or view.is_remote:
        return _LONG_RUN_BYTES
    records = _RUN_RECORDS * int(view.table.bytes.sum()) // max(len(view.table.bytes), 1)
    return max(1, min(records, view.options.buffer_bytes // 4))
