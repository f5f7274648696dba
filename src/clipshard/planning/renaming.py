"""Tells which LeRobot datasets `--like` has. Ids start with a folder's name, which may change."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from clipshard.errors import DatasetError, OptionError
from clipshard.records.provenance import Provenance
from clipshard.records.schema import FIRST_STREAM
from clipshard.storage import map_threaded, redact
from clipshard.text import quote
from .clip_columns import Drafts
from .clips import ClipRows
from .like import BaseDataset

_Sources = dict[str, dict[str, Provenance]]  # by an episode's own name, and then its dataset's


def follow_renamed(base: BaseDataset, clips: Drafts) -> list[str]:
    """Gives stored episodes their new names too, so that none is built twice. Returns notes."""
    if not base.episodes:
        return []
    clips = clips.having("episode")
    if not (episodes := {clip.episode: clip for clip in clips if clip.episode}):
        return []
    try:
        stored = _stored_sources(base)
    except DatasetError as error:
        raise OptionError(f"--like needs a whole dataset: {error}") from None
    shared, alike = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for episode, clip in episodes.items():
        dataset, _, own = episode.rpartition("/")
        for former, was in stored.get(own, {}).items():
            shared[dataset, former] += 1
            alike[dataset, former] += _has_same_videos(clip, was)
    same = [pair for pair, count in shared.items() if 2 * alike[pair] > count]
    formers: dict[str, list[str]] = defaultdict(list)
    for dataset, former in same:
        formers[dataset].append(former)
    for clip in clips:
        dataset = (clip.episode or "").rpartition("/")[0]
        for former in formers.get(dataset, ()):
            _add_names(base, clip, dataset, former)
    return list(_describe(shared, same))


def _stored_sources(base: BaseDataset) -> _Sources:
    stored = base.at(np.fromiter(base.stored.values(), np.int64))
    entries = [each for each in stored if each.entry.episode]
    shards = list(dict.fromkeys(each.shard for each in entries))
    sources = dict(zip(shards, map_threaded(lambda it: it.provenance(), shards), strict=True))
    found: _Sources = defaultdict(dict)
    for shard, entry in entries:
        if known := sources[shard].get(entry.id):
            dataset, _, own = str(entry.episode).rpartition("/")
            found[own][dataset] = known
    return found


def _has_same_videos(clip: ClipRows, stored: Provenance) -> bool:
    """By path, since a file may have grown; or by size, since a copy has another time of change."""
    former = {FIRST_STREAM: stored.file} | {name: it for name, (it, _) in stored.streams.items()}
    pairs = [(file, was) for name, file in clip.files.items() if (was := former.get(name))]
    return bool(pairs) and all(redact(a.path) == b.path or a.size == b.size for a, b in pairs)


def _add_names(base: BaseDataset, clip: ClipRows, dataset: str, former: str) -> None:
    episode = str(clip.episode)
    if split := base.episodes.get(former + episode.removeprefix(dataset)):
        base.episodes.setdefault(episode, split)
    if (place := base.stored.get(former + clip.id.removeprefix(dataset))) is not None:
        base.stored.setdefault(clip.id, place)


def _describe(shared: Counter[tuple[str, str]], same: list[tuple[str, str]]) -> Iterator[str]:
    for dataset, former in shared:
        if dataset != former and (dataset, former) in same:
            yield f"Took {quote(dataset)} for the {quote(former)} of --like, which has its videos"
        elif dataset == former and (dataset, former) not in same:
            yield (
                f"The {quote(former)} of --like had other videos, yet episodes with its numbers "
                "are skipped; if this is another dataset, give its folder another name"
            )
