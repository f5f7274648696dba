"""A plan's tasks to excerpts: stretches of clips, parsed but still encoded."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from clipshard.graphs import Tensors, no_autograph
from clipshard.lazy import tf
from clipshard.reader.core.draws import Draw
from clipshard.reader.core.memory import fitting
from clipshard.reader.core.plan import PartMap, ReadPlan, Task
from clipshard.reader.core.sampling import ClipSampler, WindowSampler
from clipshard.reader.core.view import TARGET, View
from clipshard.records import keys
from .columns import GraphColumn, columns_of, parse
from .epochs import Epoch
from .gfiles import checked, read_records
from .pixels import StreamReader, stream_readers

_MAX_OPEN_TASKS = 16
_RECORDS_A_TASK = 6  # that tf.data holds for each open task, with those it opens ahead


class Excerpt(NamedTuple):
    """What samples `first` to `last - 1` of a clip of `length` frames need; often the whole clip.

    `clip` and `frames` are the loaded columns by name, and `frames` begins at the clip's frame
    `origin`. `parts` has an item a record, by stream. `key` is that of the clip's draw in this
    epoch, and `opening` the first of its samples that this reader takes. `place` is the clip's
    in the view's table.
    """

    clip: dict[str, Any]
    frames: Tensors
    parts: dict[str, Tensors]
    origin: tf.Tensor
    length: tf.Tensor
    key: tf.Tensor
    opening: tf.Tensor
    first: tf.Tensor
    last: tf.Tensor
    place: tf.Tensor


@dataclass(frozen=True, kw_only=True)
class ExcerptReader:
    """Reads a view's columns, and the encoded frames of its streams, each by its key."""

    view: View
    plan: ReadPlan

    @cached_property
    def columns(self) -> list[GraphColumn]:
        return columns_of(self.view)

    @cached_property
    def streams(self) -> dict[str, StreamReader]:
        return stream_readers(self.view)

    def excerpts(self, epoch: Epoch, buffer_bytes: int) -> tf.data.Dataset:
        """In file order; or shuffled, through a buffer of at most `buffer_bytes`."""
        plan, options = self.plan, self.view.options
        tasks = epoch.mix(self._tasks(), len(plan.tasks.file), "tasks")
        tasks = tf.data.Dataset.zip(tasks, epoch.keys())
        largest = max(plan.record_bytes, plan.held_bytes.max(initial=0))
        at_once = min(options.buffer_bytes // (_RECORDS_A_TASK * largest), _MAX_OPEN_TASKS)
        if options.shuffle and at_once > 1:
            excerpts = tasks.interleave(no_autograph(self._read), at_once, 1, tf.data.AUTOTUNE)
        else:
            excerpts = tasks.flat_map(no_autograph(self._read))
        return epoch.mix(excerpts, fitting(plan.held_bytes, buffer_bytes), "excerpts")

    def _tasks(self) -> tf.data.Dataset:
        tasks, slices = self.plan.tasks, tf.data.Dataset.from_tensor_slices
        rows = tf.constant(np.stack(tasks, 1))
        if not self.view.slides:
            return slices(rows)
        # A clip's excerpts hand frames on, so tf.data service must give them all to one worker.
        edges = np.append(np.flatnonzero(tasks.first == tasks.opening), len(tasks.file))
        return slices((edges[:-1], edges[1:])).flat_map(
            no_autograph(lambda a, b: slices(rows[a:b]))
        )

    def _read(self, row: tf.Tensor, key: tf.Tensor) -> tf.data.Dataset:
        task = Task(*tf.unstack(row))
        if self.plan.tasks.records.all():
            return self._records(task, task.offset, task.records, Draw(key))
        is_run = task.records > 0
        start, stop = self._bounds(task.first, task.last, task.length, Draw(key).at(task.clip))
        frames = task.base + tf.stack([start, tf.minimum(stop, task.length) - 1])
        offset, count = _locate(self.plan.part_map, tf.maximum(frames, 0))
        offset, count = tf.where(is_run, task.offset, offset), tf.where(is_run, task.records, count)
        records = self._records(task, offset, count, Draw(key))
        pieces = records.map(no_autograph(_marked)).padded_batch(count)
        joined = pieces.map(no_autograph(partial(_join, task)))
        return tf.cond(is_run, lambda: records, lambda: joined)

    def _records(
        self, task: Task, offset: tf.Tensor, count: tf.Tensor, epoch: Draw
    ) -> tf.data.Dataset:
        """Each record's share of the frames that the task's samples take."""
        path = tf.gather(tf.constant(list(map(os.fsencode, self.plan.paths)), tf.string), task.file)

        sampler, has_excerpts = self.view.sampler, not self.plan.tasks.records.all()
        is_cut = has_excerpts or (isinstance(sampler, ClipSampler) and sampler.is_single)

        def of_run(in_run: Any, in_excerpt: Any) -> Any:
            return tf.where(task.records > 0, in_run, in_excerpt) if has_excerpts else in_run

        def share(number: tf.Tensor, data: tf.Tensor) -> Excerpt:
            place = of_run(task.clip + number, task.clip)
            draw = epoch.at(place) if self.view.draws else epoch
            piece, is_taken = self._parse(checked(data, path), draw.key, place), True
            if is_cut:
                own = piece.first, piece.last, piece.length
                first, last, length = map(of_run, own, (task.first, task.last, task.length))
                piece = _cut(piece, *self._bounds(first, last, length, draw))
                frames = piece.origin + arange(tf.size(piece.frames["timestamps"], tf.int64))
                is_taken = self._is_taken(frames, first, last, length, draw)
            images = {
                key: each.stream.codec.graph_fetch(data, piece.frames[key], is_taken)
                for key, each in self.streams.items()
            }
            parts = {
                key: each.stream.codec.graph_trim(images[key], piece.parts[key])
                for key, each in self.streams.items()
            }
            return piece._replace(frames=piece.frames | images, parts=parts)

        return read_records(path, offset, count).map(no_autograph(share))

    def _parse(self, record: tf.Tensor, key: tf.Tensor, place: tf.Tensor) -> Excerpt:
        """A record as if it were a whole clip, with the places of its images."""
        context = {
            name: it for each in self.streams.values() for name, it in each.features().items()
        }
        context[keys.PART_FIRST_FRAME] = tf.io.FixedLenFeature([], tf.int64)
        parsed = parse(record, self.columns, context)
        clip = {each.name: each.load(parsed) for each in self.columns if not each.is_per_frame}
        frames = {each.name: each.load(parsed) for each in self.columns if each.is_per_frame}
        parts = {}
        for name, each in self.streams.items():
            frames[name], parts[name] = each.load(parsed)
        zero = tf.constant(0, tf.int64)
        length = tf.size(frames["timestamps"], tf.int64) if frames else zero
        origin, last = parsed[keys.PART_FIRST_FRAME], self.view.sampler.count(length)
        return Excerpt(clip, frames, parts, origin, length, key, zero, zero, last, place)

    def _bounds(self, first: Any, last: Any, length: Any, draw: Draw) -> tuple[Any, Any]:
        """The start and stop of the frames that samples `first` to `last - 1` may take."""
        sampler = self.view.sampler
        if isinstance(sampler, WindowSampler):
            return first * sampler.shift, (last - 1) * sampler.shift + sampler.reach
        start = sampler.start(first, length, draw)
        if sampler.is_single:
            return start, start + sampler.reach
        is_one = last - first == 1
        return start * tf.cast(is_one, tf.int64), tf.where(is_one, start + sampler.reach, length)

    def _is_taken(self, frames: tf.Tensor, first: Any, last: Any, length: Any, draw: Draw) -> Any:
        """Which of these frames' images to keep: at least those that the samples take."""
        sampler = self.view.sampler
        if isinstance(sampler, ClipSampler):
            is_taken = tf.reduce_any(
                frames[:, None] == sampler.frames(first, length, draw, arange), 1
            )
            return is_taken if sampler.is_single else is_taken | (last - first > 1)
        if isinstance(sampler, WindowSampler) and TARGET not in self.streams:
            return frames % sampler.step == 0
        return True


def arange(count: Any) -> tf.Tensor:
    return tf.range(count, dtype=tf.int64)


def _cut(record: Excerpt, start: tf.Tensor, stop: tf.Tensor) -> Excerpt:
    """The part of a record within its clip's frames `start:stop`."""
    origin = tf.maximum(record.origin, start)
    kept = slice(origin - record.origin, stop - record.origin)
    frames = tf.nest.map_structure(lambda values: values[kept], record.frames)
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
        frames=tf.nest.map_structure(lambda values: tf.gather_nd(values, places), pieces.frames),
        parts=tf.nest.map_structure(lambda values: values[:, 0], pieces.parts),
        origin=pieces.origin[0],
        length=task.length,
        key=pieces.key[0],
        opening=task.opening,
        first=task.first,
        last=task.last,
        place=pieces.place[0],
    )
