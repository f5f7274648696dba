"""The videos and groups that are in several splits."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from clipshard.storage.links import find_links
from clipshard.text import abridge, plural, shorten
from .clips import PlannedClip
from .like import BaseDataset


class Leak(NamedTuple):
    """A video or a group in several splits. Links to one video are named as `a.mp4 = b.mp4`."""

    kind: Literal["video", "group"]
    name: str
    splits: tuple[str, ...]


def find_leaks(clips: Sequence[PlannedClip], base: BaseDataset) -> list[Leak]:
    links = find_links(clip.file for clip in clips if clip.file)
    videos: dict[str, set[str]] = defaultdict(set)
    groups: dict[str, set[str]] = defaultdict(set)
    names: dict[str, dict[str, str]] = defaultdict(dict)  # of each video, by path
    for clip in clips:
        if clip.file and clip.video:
            path = links.get(clip.file.path, clip.file.path)
            videos[path].add(clip.split)
            names[path].setdefault(clip.file.path, clip.video)
            if known := base.video_of(clip):
                videos[path].add(base.videos[known])
                if known != clip.video:
                    names[path][known] = known
        for group in clip.groups:
            groups[group] |= {clip.split, base.groups.get(group, clip.split)}
    return [
        Leak("video", " = ".join(dict.fromkeys(names[path].values())), tuple(sorted(splits)))
        for path, splits in videos.items()
        if len(splits) > 1
    ] + [Leak("group", name, tuple(sorted(each))) for name, each in groups.items() if len(each) > 1]


def describe_leaks(leaks: Sequence[Leak]) -> list[str]:
    notes = []
    for kind in ("video", "group"):
        if found := [each for each in leaks if each.kind == kind]:
            named = [f"{shorten(each.name, 120)} ({', '.join(each.splits)})" for each in found]
            notes.append(f"Splits share {plural(len(found), kind)}: {abridge(named, 3)}")
    return notes
