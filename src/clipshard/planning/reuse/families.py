"""Divides the work of matching, so that only a few thousand clips are objects at a time.

A *family* is the stored clips and the manifest's that are joined by a video's path, name or stamp;
or, with no video, by an id. No clip is ever taken for one of another family.
"""

from collections.abc import Hashable, Iterator
from itertools import chain

import numpy as np

from clipshard.columnar import Indices, batched, linked, starts_of
from clipshard.planning.clip_columns import Drafts
from clipshard.planning.clips import DraftClip
from clipshard.storage import File, redact
from .datasets import ClipCopy, ReusedClips
from .videos import stamp_of

_CLIPS_AT_ONCE = 1000


class Families:
    """Those that have some of the `clips`, in batches, each with its clips in their own order.

    `order` has the indices of the `clips` as they come, batch after batch.
    """

    def __init__(self, stored: ReusedClips, clips: Drafts) -> None:
        self._stored, self._clips = stored, clips
        leaders = linked(chain(_keys_of_drafts(clips), _keys_of_stored(stored)), kinds=3)
        of_clips, of_stored = leaders[: len(clips)], leaders[len(clips) :]
        wanted = np.flatnonzero(of_stored < len(clips))  # a family's leader is its first member
        sizes = np.bincount(leaders[leaders < len(clips)])
        batches = starts_of(sizes) // _CLIPS_AT_ONCE
        count = int(batches.max(initial=0)) + 1
        self.order, self._clip_counts = _by_batch(batches[of_clips], count)
        order, self._stored_counts = _by_batch(batches[of_stored[wanted]], count)
        self._numbers = wanted[order]

    def __iter__(self) -> Iterator[tuple[tuple[ClipCopy, ...], tuple[DraftClip, ...]]]:
        return zip(
            batched(self._stored.copies.take(self._numbers), self._stored_counts),
            batched(self._clips.at(self.order), self._clip_counts),
            strict=True,
        )


def _by_batch(batches: Indices, count: int) -> tuple[Indices, Indices]:
    return np.argsort(batches, kind="stable"), np.bincount(batches, minlength=count)


def _keys_of_drafts(clips: Drafts) -> Iterator[tuple[Hashable, ...]]:
    columns = clips.first("video"), clips.first("id"), clips.ids(), clips.first("file")
    for video, given, name, file in zip(*columns, strict=True):
        yield _keys(video or given or name, file, file and redact(file.path))


def _keys_of_stored(stored: ReusedClips) -> Iterator[tuple[Hashable, ...]]:
    columns = map(stored.clips.each, ("entry.video", "entry.id", "provenance.file"))
    for video, name, file in zip(*columns, strict=True):
        yield _keys(video or name, file, file and file.path)


def _keys(name: str, file: File | None, path: str | None) -> tuple[Hashable, ...]:
    return (name, path, stamp_of(file)) if file else (name, name, name)
