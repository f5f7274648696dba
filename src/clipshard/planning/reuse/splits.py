"""A known clip keeps its split, and a new one follows the others of its group or video."""

from collections.abc import Hashable, Sequence

from clipshard.options import Options
from clipshard.planning.clips import DraftClip
from clipshard.planning.splits import release_train
from clipshard.text import abridge, plural
from .matching import Matcher


def restore_division(clips: Sequence[DraftClip], matcher: Matcher) -> list[str]:
    """For a dataset whose `--split` divided train. Returns a note if it has done anything.

    The manifest from which it was built still says train for all those clips, and means no move.
    """
    lost = {copy.clip.split for clip in clips for copy in matcher.same_span(clip)[:1]}
    lost -= {clip.split for clip in clips}
    if not lost or not release_train(clips):
        return []
    return [
        f"Clips of train stay in {abridge(sorted(lost), 3)}, where --split had put them; "
        "--split train=1 brings them back"
    ]


def keep_splits(clips: Sequence[DraftClip], matcher: Matcher, options: Options) -> list[str]:
    """Sets the splits that the rows do not name, where the stored clips tell, and returns notes."""
    moved = 0
    for clip in clips:
        if were := [copy.clip.split for copy in matcher.same_span(clip)]:
            clip.split = clip.split or were[0]
            moved += clip.split not in were
    notes = [f"Moved {plural(moved, 'clip')} to another split"] if moved else []
    _follow_ties(clips, matcher)
    new = sum(clip.split is None for clip in clips)
    if new and len({copy.clip.split for copy in matcher.stored}) > 1:
        where = "in train or with a duplicate" if options.group_duplicates else "in train"
        notes.append(f"Put {plural(new, 'new clip')} {where}; a split column can say otherwise")
    return notes


def _follow_ties(clips: Sequence[DraftClip], matcher: Matcher) -> None:
    """This build's splits count before the stored ones."""
    splits: dict[Hashable, str] = {}
    for clip in clips:
        for tie in _ties(clip) if clip.split else ():
            splits.setdefault(tie, str(clip.split))
    for stored in (copy.clip for copy in matcher.stored):
        for group in filter(None, (stored.entry.group, *stored.entry.other_groups)):
            splits.setdefault(group, stored.split)
    for clip in clips:
        if clip.split is None:
            copy = matcher.same_video(clip)
            tied = (splits[tie] for tie in _ties(clip) if tie in splits)
            clip.split = next(tied, copy.clip.split if copy else None)


def _ties(clip: DraftClip) -> list[Hashable]:
    return [*clip.groups, *filter(None, [clip.file])]
