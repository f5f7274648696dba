"""What `--like` takes from an earlier dataset."""

from collections import Counter
from dataclasses import dataclass, field

from clipshard.errors import DatasetError, OptionError
from clipshard.manifests.columns import list_names
from clipshard.records.dataset import DatasetInfo, like_chain, load_index
from clipshard.records.names import Names
from clipshard.records.schema import Schema
from clipshard.storage import map_threaded


@dataclass(kw_only=True)
class BaseDataset:
    """`groups` and `videos` give splits, and `clips` counts by split. Empty without `--like`."""

    schema: Schema | None = None
    names: Names = field(default_factory=Names)
    has_fixed_vocabulary: bool = False
    ids: set[str] = field(default_factory=set)
    groups: dict[str, str] = field(default_factory=dict)
    videos: dict[str, str] = field(default_factory=dict)
    clips: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def describe_changes(self, schema: Schema) -> list[str]:
        """A note if options have added or changed fields, which only reading would show."""
        known = [each.widened() for each in (self.schema or schema).fields]
        changed = list_names([each.name for each in schema.fields if each.widened() not in known])
        note = f"The --like dataset differs in {changed}, so the two cannot be read as one"
        return [note] if changed else []


def load_base(folder: str | None) -> BaseDataset:
    """The dataset in `folder`, with the clips of the datasets that it extends in turn."""
    base = BaseDataset()
    for link, (each, info) in enumerate(like_chain(folder)):
        try:
            if isinstance(info, DatasetError):
                raise info
            if link == 0:
                base.schema, base.names = info.schema, info.names
            _add_clips(base, each, info)
        except DatasetError as error:
            if link == 0:
                raise OptionError(f"--like needs a dataset: {error}") from None
            base.notes.append(
                f"The --like dataset extends {each}, which cannot be read: "
                "its ids are not skipped and its splits are not kept"
            )
    return base


def _add_clips(base: BaseDataset, folder: str, info: DatasetInfo) -> None:
    base.has_fixed_vocabulary |= info.options.get("vocabulary") is not None
    for name, split in info.splits.items():
        base.clips[name] += split.clips
        for index in map_threaded(lambda shard: load_index(folder, shard), split.shards):
            for clip in index:
                base.ids.add(clip.id)
                if clip.group is not None:
                    base.groups.setdefault(clip.group, name)
                if clip.video is not None:
                    base.videos.setdefault(clip.video, name)
