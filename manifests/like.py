"""What `--like` takes from an earlier dataset."""

from collections import Counter
from dataclasses import dataclass, field

from ..records.dataset import DatasetInfo, load_index, load_info
from ..records.errors import DatasetError, OptionError
from ..records.fields import Tensor
from ..records.schema import Names, Schema
from .columns import list_names
from .side_files import map_threaded


@dataclass(kw_only=True)
class Earlier:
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
        if self.schema is None:
            return []
        changed = [
            each.name
            for each in schema.fields
            if (known := self.schema.field(each.name)) is None
            or (known != each and not isinstance(each, Tensor))  # whose first dimension is open
        ]
        if not changed:
            return []
        return [
            f"The --like dataset differs in {list_names(changed)}, so the two cannot be read as one"
        ]


def load_earlier(folder: str | None) -> Earlier:
    """The dataset in `folder`, with the clips of the datasets that it extends in turn."""
    if folder is None:
        return Earlier()
    try:
        info = load_info(folder)
        earlier = Earlier(schema=info.schema, names=info.names)
        _add_clips(earlier, folder, info)
    except DatasetError as error:
        raise OptionError(f"--like needs a dataset: {error}") from None
    seen = {folder}
    while (folder := info.options.get("like")) and folder not in seen:
        seen.add(folder)
        try:
            info = load_info(folder)
            _add_clips(earlier, folder, info)
        except DatasetError:
            earlier.notes.append(
                f"The --like dataset extends {folder}, which cannot be read: "
                "its ids are not skipped and its splits are not kept"
            )
    return earlier


def _add_clips(earlier: Earlier, folder: str, info: DatasetInfo) -> None:
    earlier.has_fixed_vocabulary |= info.options.get("vocabulary") is not None
    for name, split in info.splits.items():
        earlier.clips[name] += split.clips
        for index in map_threaded(lambda shard: load_index(folder, shard), split.shards):
            for clip in index:
                earlier.ids.add(clip.id)
                if clip.group is not None:
                    earlier.groups.setdefault(clip.group, name)
                if clip.video is not None:
                    earlier.videos.setdefault(clip.video, name)
