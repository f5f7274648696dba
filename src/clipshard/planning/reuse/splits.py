"""A known clip keeps its split, and a new one follows the others of its group or video."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress, repeat

import numpy as np

from clipshard.columnar import Column, batched, first_seen, numbers
from clipshard.errors import OptionError
from clipshard.options import Options
from clipshard.planning.clip_columns import Drafts
from clipshard.planning.splits import TRAIN_NAMES
from clipshard.storage import File
from clipshard.text import abridge, plural
from .reusing import Reuse


def restore_division(clips: Drafts, reuse: Reuse, divided_into: Collection[str]) -> list[str]:
    """For a dataset whose `--split` divided train. Returns a note if it has done anything.

    The manifest from which it was built still says train for all those clips, and means no move.
    One that says train for only a few of a split's clips does mean it, and so does an export.
    """
    were = [splits[0] if splits else None for splits in reuse.matches("splits")]
    tags = zip(clips.splits(), clips.first("exported_from"), strict=True)
    in_train = [_is_train(split) and not tag for split, tag in tags]
    unaware = Counter(compress(were, in_train))
    aware = Counter(now for now, was in zip(clips.splits(), were, strict=True) if now == was)
    kept = sorted(split for split in divided_into if unaware[split] > aware[split])
    if not kept:
        return []
    clips.set_splits(
        None if is_in_train and (was is None or was in kept) else now
        for now, was, is_in_train in zip(clips.splits(), were, in_train, strict=True)
    )
    return [
        f"Clips of train stay in {abridge(kept, 3)}, where --split had put them; "
        "--split train=1 brings them back"
    ]


def describe_partial_division(clips: Drafts, options: Options) -> list[str]:
    """An export names every split, so `--split` does less to it than to the first manifest."""
    exported = set(compress(clips.splits(), clips.first("exported_from")))
    if not (named := sorted(s for s in options.split or () if s in exported and not _is_train(s))):
        return []
    return [
        f"--split did not divide the rows that say {abridge(named, 3)}; "
        "to divide those too, clear their split"
    ]


def keep_splits(clips: Drafts, reuse: Reuse, options: Options) -> list[str]:
    """Sets the splits that the rows do not name, where the stored clips tell, and returns notes."""

    def splits() -> Iterator[tuple[str | None, tuple[str, ...]]]:
        return zip(clips.splits(), reuse.matches("splits"), strict=True)

    moved = sum(bool(now and were) and now not in were for now, were in splits())
    notes = [f"Moved {plural(moved, 'clip')} to another split"] if moved else []
    clips.set_splits(now or (were[0] if were else None) for now, were in splits())
    if not all(clips.splits()):
        clips.set_splits(_follow_ties(clips, reuse))
    new = sum(split is None for split in clips.splits())
    if new and len(set(reuse.stored.clips.each("split"))) > 1:
        _refuse_unnamed(clips, reuse)
        where = "in train or with a duplicate" if options.group_duplicates else "in train"
        notes.append(f"Put {plural(new, 'new clip')} {where}; a split column can say otherwise")
    return notes


def _refuse_unnamed(clips: Drafts, reuse: Reuse) -> None:
    is_unnamed = not any(clips.first("file.path")) and not any(clips.first("id"))
    if is_unnamed and None in reuse.stored.clips.each("entry.video"):
        raise OptionError(
            "the rows have no video or id, so --reuse cannot tell which split each was in; mend "
            "the manifest that clipshard export writes, or give --split to divide them anew"
        )


def _is_train(split: str | None) -> bool:
    return str(split).lower() in TRAIN_NAMES


def _follow_ties(clips: Drafts, reuse: Reuse) -> list[str | None]:
    """The split of each clip. This build's splits count before the stored ones."""
    stored, own = reuse.stored.clips, list(clips.splits())
    ties = Column(map(_ties, clips.groups(), clips.first("episode"), clips.first("file")))
    ties.extend(map(_ties, stored.each("entry.groups"), stored.each("entry.episode"), repeat(None)))
    counts, firsts = np.fromiter(map(len, ties), np.int64), first_seen(chain.from_iterable(ties))
    splits: list[str | None] = [None] * len(firsts)  # of each tie, where it is first seen

    def numbered_ties() -> Iterator[tuple[int, ...]]:
        """Those of each clip, and then of each stored one."""
        return batched(numbers(firsts), counts)

    def learn(of_clip: Iterable[int], split: str | None) -> None:
        for tie in of_clip:
            splits[tie] = splits[tie] or split

    for of_clip, split in zip(numbered_ties(), chain(own, stored.each("split")), strict=True):
        learn(of_clip, split)
    # The second round is for those whose only tie is to a later one.
    for fallbacks in reuse.matches("related_split"), repeat(None, len(own)):
        for at, (fallback, of_clip) in enumerate(zip(fallbacks, numbered_ties(), strict=False)):
            if own[at] is None:
                own[at] = next(filter(None, map(splits.__getitem__, of_clip)), fallback)
                learn(of_clip, own[at])
    return own


def _ties(groups: Iterable[str], episode: str | None, file: File | None) -> tuple[Hashable, ...]:
    if episode:
        return *groups, ("episode", episode)
    return (*groups, replace(file, track=None)) if file else (*groups,)
