"""A plan's tasks to excerpts: stretches of clips, parsed but still encoded."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clipshard.graphs import Tensors, no_autograph, random_below
from clipshard.lazy import tf
from clipshard.reader.core.plan import PartMap, ReadPlan, Task
from clipshard.reader.core.sampling import Sampler
from clipshard.records import keys
from .columns import Column
from .gfiles import checked, read_records
from .options import ReadOptions, fitting
from .pixels import StreamReader

_MAX_OPEN_TASKS = 16
_RECORDS_A_TASK = 6  # that tf.data holds for each open task, with those it opens ahead

_Stretch = tuple[Any, Any, Any]  # a clip's frames: start, stop and step
_Wanted = Callable[["Excerpt"], _Stretch]


class Excerpt(NamedTuple):
    """What samples `first` to `last - 1` of a clip of `length` frames need; often the whole clip.

    `clip` and `frames` are the loaded columns by name, and `frames` begins at the clip's frame
    `origin`. `parts` has an item a record, by stream. `draw` is the clip's random number in this
    epoch, and `opening` the first of its samples that this reader takes.
    """

    clip: dict[str, Any]
    frames: Tensors
    parts: dict[str, Tensors]
    origin: tf.Tensor
    length: tf.Tensor
    draw: tf.Tensor
    opening: tf.Tensor
    first: tf.Tensor
    last: tf.Tensor


@dataclass(frozen=True, kw_only=True)
class ExcerptReader:
    """Reads `columns`, and the encoded frames of `streams`, each into `frames` by its name."""

    columns: list[Column]
    streams: list[StreamReader]
    sampler: Sampler
    plan: ReadPlan

    def start(self, number: tf.Tensor, length: tf.Tensor, draw: tf.Tensor) -> tf.Tensor:
        """The first frame of a clip's sample `number`."""
        return self.sampler.start(
            number, length, lambda limit: random_below(limit, tf.stack([draw, number]), tf.int64)
        )

    def excerpts(self, options: ReadOptions, buffer_bytes: int) -> tf.data.Dataset:
        """In file order; or shuffled, through a buffer of at most `buffer_bytes`."""
        plan, count = self.plan, len(self.plan.tasks.file)
        tasks = options.mix(
            tf.data.Dataset.from_tensor_slices(np.stack(plan.tasks, 1)), count, "tasks"
        )
        tasks = tf.data.Dataset.zip(tasks, options.draws("samples"))
        largest = max(plan.record_bytes, plan.held_bytes.max(initial=0))
        at_once = min(options.buffer_bytes // (_RECORDS_A_TASK * largest), _MAX_OPEN_TASKS)
        if options.shuffle and at_once > 1:
            excerpts = tasks.interleave(no_autograph(self._read), at_once, 1, tf.data.AUTOTUNE)
        else:
            excerpts = tasks.flat_map(no_autograph(self._read))
        return options.mix(excerpts, fitting(plan.held_bytes, buffer_bytes), "excerpts")

    def _read(self, row: tf.Tensor, draw: tf.Tensor) -> tf.data.Dataset:
        task = Task(*tf.unstack(row))
        draw *= 2**31  # leaves room to add a record's number in its run
        path = tf.gather(tf.constant(self.plan.paths, tf.string), task.file)
        if self.plan.tasks.records.all():
            return self._records(path, task.offset, task.records, draw, self._sampled)
        is_run = task.records > 0
        start = self.start(task.first, task.length, draw)
        stop = self.start(task.last - 1, task.length, draw) + self.sampler.reach
        frames = task.base + tf.stack([start, tf.minimum(stop, task.length) - 1])
        offset, count = _locate(self.plan.part_map, tf.maximum(frames, 0))
        offset, count = tf.where(is_run, task.offset, offset), tf.where(is_run, task.records, count)
        stretch = start, stop, tf.constant(self.sampler.step, tf.int64)

        def wanted(record: Excerpt) -> Any:
            return tf.nest.map_structure(partial(tf.where, is_run), self._sampled(record), stretch)

        records = self._records(path, offset, count, draw, wanted)
        pieces = records.map(no_autograph(_marked)).padded_batch(count)
        joined = pieces.map(no_autograph(partial(_join, task)))
        return tf.cond(is_run, lambda: records, lambda: joined)

    def _records(
        self, path: tf.Tensor, offset: tf.Tensor, count: tf.Tensor, draw: tf.Tensor, wanted: _Wanted
    ) -> tf.data.Dataset:
        """Each record's share of the frames that are `wanted` of its clip."""

        def share(number: tf.Tensor, data: tf.Tensor) -> Excerpt:
            record = self._parse(checked(data, path), draw + number)
            start, stop, step = wanted(record)
            piece = _cut(record, start, stop)
            images = {}
            for stream in (each.stream for each in self.streams):
                places = piece.frames[stream.name]
                numbers = piece.origin + tf.range(tf.shape(places, tf.int64)[0])
                is_taken = (numbers - start) % step == 0
                images[stream.name] = stream.codec.graph_fetch(data, places, is_taken)
            return piece._replace(frames=piece.frames | images)

        return read_records(path, offset, count).map(no_autograph(share))

    def _parse(self, record: tf.Tensor, draw: tf.Tensor) -> Excerpt:
        """A record as if it were a whole clip, with the places of its images."""
        context = {key: it for each in self.streams for key, it in each.features().items()}
        lists: dict[str, Any] = {}
        context[keys.PART_FIRST_FRAME] = tf.io.FixedLenFeature([], tf.int64)
        for column in self.columns:
            (lists if column.is_per_frame else context).update(column.features)
        in_context, in_lists = tf.io.parse_single_sequence_example(record, context, lists or None)
        parsed = in_context | in_lists
        clip = {each.name: each.load(parsed) for each in self.columns if not each.is_per_frame}
        frames = {each.name: each.load(parsed) for each in self.columns if each.is_per_frame}
        parts = {}
        for each in self.streams:
            frames[each.stream.name], parts[each.stream.name] = each.load(parsed)
        zero = tf.constant(0, tf.int64)
        length = tf.size(frames["timestamps"], tf.int64) if frames else zero
        origin, last = parsed[keys.PART_FIRST_FRAME], self.sampler.count(length)
        return Excerpt(clip, frames, parts, origin, length, draw, zero, zero, last)

    def _sampled(self, clip: Excerpt) -> _Stretch:
        """The frames that the samples of a whole clip take."""
        start, reach, step = tf.constant(0, tf.int64), clip.length, 1
        if self.sampler.is_single:
            start = self.start(clip.first, clip.length, clip.draw)
            reach, step = self.sampler.reach, self.sampler.step
        return start, start + reach, tf.constant(step, tf.int64)


def _cut(record: Excerpt, start: tf.Tensor, stop: tf.Tensor) -> Excerpt:
    """The part of a record within its clip's frames `start:stop`."""
    origin = tf.maximum(record.origin, start)
    kept = slice(origin - record.origin, stop - record.origin)
    frames = {name: values[kept] for name, values in record.frames.items()}
    return record._replace(frames=frames, origin=origin)


def _marked(piece: Excerpt) -> tuple[Excerpt, tf.Tensor]:
    """A piece, and a `True` for each of its frames, which tells them from a batch's padding."""
    return piece, tf.ones_like(piece.frames["timestamps"], tf.bool)


def _locate(part_map: PartMap, frames: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The offset and the number of the records from one frame of the map to another."""
    first_frames = tf.constant(part_map.first_frames)
    first, last = tf.unstack(tf.searchsorted(first_frames, frames, "right", tf.int64) - 1)
    return tf.gather(part_map.offsets, first), last - first + 1


def _join(task: Task, pieces: Excerpt, is_frame: tf.Tensor) -> Excerpt:
    """One excerpt from a padded batch of its pieces."""
    places = tf.where(is_frame)
    return Excerpt(
        clip=tf.nest.map_structure(lambda values: values[0], pieces.clip),
        frames={name: tf.gather_nd(values, places) for name, values in pieces.frames.items()},
        parts=tf.nest.map_structure(lambda values: values[:, 0], pieces.parts),
        origin=pieces.origin[0],
        length=task.length,
        draw=pieces.draw[0],
        opening=task.opening,
        first=task.first,
        last=task.last,
    )
