"""What `--like` takes from an earlier dataset."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from clipshard import storage
from clipshard.columnar import Column, Indices, TextMap, numbers
from clipshard.errors import DatasetError, OptionError
from clipshard.manifests.columns import list_names
from clipshard.records.by_shard import map_shards
from clipshard.records.dataset import DatasetInfo, like_chain, load_index
from clipshard.records.fields.base import Field
from clipshard.records.index import IndexEntry
from clipshard.records.names import Names
from clipshard.records.provenance import Provenance, read_provenance
from clipshard.records.schema import Schema
from .clip_columns import Drafts
from .clips import ClipRows
from .links import find_links


@dataclass(frozen=True, eq=False)
class BaseShard:
    """The file at `path`, in a `split` of the dataset `info`."""

    path: str
    split: str
    info: DatasetInfo

    def provenance(self) -> dict[str, Provenance]:
        """By id. It is empty if the dataset keeps none. Raises `DatasetError`."""
        folder, name = storage.parent(self.path), storage.name_of(self.path)
        listed = next(each for each in self.info.shards if each.name == name)
        if not (sources := read_provenance(folder, self.info, listed)):
            return {}
        return dict(zip((each.id for each in load_index(folder, listed)), sources, strict=True))


class StoredClip(NamedTuple):
    shard: BaseShard
    entry: IndexEntry


@dataclass(kw_only=True)
class BaseDataset:
    """`stored` gives by id a clip's place in `entries`, and in `shards`, which has that of each.

    `clips` counts by split, and `groups`, `videos` and `episodes` give one.
    `schema` is as it was planned, without the `step_fields`. It is empty without `--like`.
    """

    schema: Schema | None = None
    step_fields: dict[str, Field] = field(default_factory=dict)
    names: Names = field(default_factory=Names)
    has_fixed_vocabulary: bool = False
    entries: Column[IndexEntry] = field(default_factory=Column)
    shards: list[BaseShard] = field(default_factory=list)
    stored: TextMap[int] = field(default_factory=TextMap)
    groups: TextMap[str] = field(default_factory=TextMap)
    videos: TextMap[str] = field(default_factory=TextMap)
    episodes: TextMap[str] = field(default_factory=TextMap)
    clips: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    _videos_by_path: dict[str, str] = field(default_factory=dict)

    def places_of(self, clips: Drafts) -> Indices:
        """The place of the stored clip with the id of each, or -1."""
        return np.fromiter((self.stored.get(name, -1) for name in clips.ids()), np.int64)

    def at(self, places: Indices) -> Iterator[StoredClip]:
        shards = map(self.shards.__getitem__, numbers(places))
        return map(StoredClip, shards, self.entries.take(places))

    def lacks(self, clips: Drafts) -> Drafts:
        return clips.where(self.places_of(clips) < 0) if self.stored else clips

    def learn_from(self, clips: Drafts) -> None:
        """Takes from the rows of stored clips what the indexes lack: links, and further groups."""
        if not self.stored:
            return
        links, places = find_links(clips), self.places_of(clips)
        known, places = clips.where(places >= 0), places[places >= 0]
        # Only for a video that has a link, or some name that is new, is the path ever looked up.
        renamed = clips.where(video and video not in self.videos for video in clips.first("video"))
        is_renamed, linked = np.isin(known.videos, renamed.videos), {*links, *links.values()}
        for place, was, video, path, groups, has_new_name in zip(
            numbers(places),
            self.entries.take(places, "video"),
            known.first("video"),
            known.first("file.path"),
            known.groups(),
            is_renamed,
            strict=True,
        ):
            if was == video:
                for group in groups:
                    self.groups.setdefault(group, self.shards[place].split)
                if path and video and (has_new_name or path in linked):
                    self._videos_by_path[links.get(path, path)] = video
        for link, first in links.items():
            if video := self._videos_by_path.get(first):
                self._videos_by_path[link] = video

    def video_of(self, clip: ClipRows) -> str | None:
        """The key of `videos` that is the clip's video, by that name or through a link."""
        if not self.videos or clip.file is None or clip.video is None:
            return None
        if clip.video in self.videos:
            return clip.video
        if (path := clip.file.path) in self._videos_by_path or storage.is_remote(path):
            return self._videos_by_path.get(path)
        target, root = os.path.realpath(path), os.path.realpath(path.removesuffix(clip.video))
        names = (target, target.removeprefix(root + os.sep).replace(os.sep, "/"))
        return next((name for name in names if name in self.videos), None)

    def split_of(self, clip: ClipRows) -> str | None:
        """The split that has one of the clip's groups, or else its episode or video."""
        by_group = next((self.groups[each] for each in clip.groups if each in self.groups), None)
        if clip.episode:
            return by_group or self.episodes.get(clip.episode)
        return by_group or self.videos.get(self.video_of(clip) or "")

    def describe_changes(self, schema: Schema) -> list[str]:
        """A note if options have changed streams or fields, which only reading would show."""
        own = self.schema or schema
        known = [each.widened() for each in own.fields]
        fields = [each.name for each in schema.fields if each.widened() not in known]
        was, now = ({(s.name, s.dtype, s.encoding) for s in each.streams} for each in (own, schema))
        return describe_difference([*sorted({name for name, *_ in was ^ now}), *fields])


def describe_difference(names: list[str]) -> list[str]:
    note = f"The --like dataset differs in {list_names(names)}, so the two cannot be read as one"
    return [note] if names else []


def load_base(folder: str | None) -> BaseDataset:
    """The dataset in `folder`, with the clips of the datasets that it extends in turn."""
    base = BaseDataset()
    for link, (each, info) in enumerate(like_chain(folder)):
        try:
            if isinstance(info, DatasetError):
                raise info
            if link == 0:
                base.schema, base.names = info.planned_schema, info.names
                base.step_fields = info.step_fields
            _add_clips(base, each, info)
        except DatasetError as error:
            if link == 0:
                raise OptionError(f"--like needs a dataset: {error}") from None
            base.notes.append(
                f"The --like dataset extends {each}, which cannot be read: "
                "its ids are not skipped and its splits are not kept"
            )
    _map_names(base)
    return base


def _add_clips(base: BaseDataset, folder: str, info: DatasetInfo) -> None:
    base.has_fixed_vocabulary |= info.options.get("vocabulary") is not None
    for name, split in info.splits.items():
        base.clips[name] += split.clips
        indexes = map_shards(partial(load_index, folder), split.shards, lambda shard: shard.clips)
        for file, index in zip(split.shards, indexes, strict=True):
            base.entries.extend(index)
            base.shards += [BaseShard(storage.join(folder, file.name), name, info)] * len(index)


def _map_names(base: BaseDataset) -> None:
    entries, splits = base.entries, [shard.split for shard in base.shards]
    base.stored = TextMap(entries.each("id"), range(len(entries)))
    base.episodes = TextMap(entries.each("episode"), splits)
    recordings = zip(entries.each("episode"), entries.each("video"), strict=True)
    base.videos = TextMap((None if episode else video for episode, video in recordings), splits)
    groups = Column(entries.each("groups"))
    of_groups = [split for split, each in zip(splits, groups, strict=True) for _ in each]
    base.groups = TextMap(chain.from_iterable(groups), of_groups)
