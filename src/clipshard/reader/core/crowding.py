"""Whether every sample's objects fit in `max_objects` slots."""

import operator
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from clipshard.errors import OptionError
from clipshard.records.index import IndexEntry, PartSize
from clipshard.records.ranged import RecordReader
from clipshard.records.skimming import skim_clips
from .draws import Draw
from .sampling import ClipSampler, SegmentSampler, WindowSampler
from .shards import STORAGE
from .table import Ints
from .view import View

_MOST_UNIONS = 20_000  # sets of objects to try; past that, a bound stands for the largest


def check_max_objects(view: View) -> None:
    """Raises `OptionError` if a sample could have more objects, in any epoch.

    Only the clips whose index lines count more have their ids read.
    """
    limit, table = view.options.max_objects, view.table
    lists = next((each.id_lists for each in view.fields.values() if each.id_lists), None)
    if limit is None or lists is None:
        return
    clips = np.flatnonzero((table.objects > limit) & (view.counts > 0)).tolist()

    def most(clip: int) -> int:
        return _most_objects(view, clip, *_sightings(view, clip, lists))

    needed = list(view.collection.shards.fetch_each(most, clips))
    if (largest := max(needed, default=0)) > limit:
        raise OptionError(
            f"max_objects is {limit}, and a sample of the clip "
            f"{table.ids[clips[needed.index(largest)]]!r} could have {largest} objects, counted "
            f"over all its frames; give max_objects={largest}, or take fewer frames"
        )


def _sightings(view: View, clip: int, lists: tuple[str, str]) -> tuple[Ints, Ints]:
    """The frame and the id of each object on each frame of the clip."""
    table, files = view.table, view.collection.files
    places = [table.place(clip, part) for part in range(table.parts[clip])]
    found: list[list[Ints]] = []
    if files == STORAGE:
        for place in places:
            (record,) = RecordReader(cache_bytes=0).open([place])
            with record.checking():
                found.append(record.numbers(dict.fromkeys(lists, "int64"), range(place.frames)))
    else:  # checked ranges are read through `storage` alone
        sizes = tuple(PartSize(place.bytes, place.frames) for place in places)
        entry = IndexEntry(id=places[0].id, offset=places[0].offset, parts=sizes)
        (parts,) = skim_clips(places[0].path, [entry], lists, files.open)
        for part in parts:
            steps = ([n for step in part.lists[key] for n in step.values] for key in lists)
            found.append([np.array(each, np.int64) for each in steps])
    counts, ids = map(np.concatenate, zip(*found, strict=True))
    return np.arange(len(counts)).repeat(counts), ids


def _most_objects(view: View, clip: int, frames: Ints, ids: Ints) -> int:
    sampler, length = view.sampler, view.table.frames.item(clip)
    tracks = np.unique(ids, return_inverse=True)[1]
    if isinstance(sampler, WindowSampler):
        offsets = np.arange(sampler.size) * sampler.stride
        if view.takes_target(view.target_field) and view.fields[view.target_field].id_lists:
            offsets = np.append(offsets, sampler.target_frames(0, np.arange))
        starts = view.numbers(clip) * sampler.shift
        return int(_by_start(frames, tracks, offsets, length)[starts].max())
    if isinstance(sampler, SegmentSampler) and sampler.random:
        return _largest_union(frames, tracks, np.arange(sampler.size + 1) * length // sampler.size)
    if isinstance(sampler, ClipSampler) and sampler.random and length > sampler.span:
        offsets = np.arange(sampler.size) * sampler.stride
        return int(_by_start(frames, tracks, offsets, length)[: length - sampler.span + 1].max())
    taken = (sampler.frames(n, length, Draw(0), np.arange) for n in view.numbers(clip).tolist())
    return max(len(np.unique(tracks[np.isin(frames, each)])) for each in taken)


def _by_start(frames: Ints, tracks: Ints, offsets: Ints, length: int) -> Ints:
    """For each frame, the number of tracks on the frames that are `offsets` after it."""
    line = length + int(offsets.max()) + 1  # each track has its own stretch of one line
    seen = np.sort(tracks * line + frames + offsets.max())
    is_first = np.diff(seen, prepend=-2) > 1
    firsts, lasts = seen[is_first], seen[np.roll(is_first, -1)]
    # A run of frames is seen from a range of starts for each offset. Ranges that overlap are
    # trimmed, so that a track counts once.
    low, high = (np.sort((edge[:, None] - offsets).ravel()) for edge in (firsts, lasts + 1))
    low[1:] = np.maximum(low[1:], high[:-1])
    opened, closed = (np.bincount(edge % line, minlength=line) for edge in (low, high))
    return np.cumsum(opened - closed)[offsets.max() :]


def _largest_union(frames: Ints, tracks: Ints, edges: Ints) -> int:
    """The most tracks on one frame from each segment between the `edges`. Sets are bit masks."""
    on_frame = [0] * edges[-1]
    for frame, track in zip(frames.tolist(), tracks.tolist(), strict=True):
        on_frame[frame] |= 1 << track
    choices = [set(on_frame[a : max(b, a + 1)]) for a, b in pairwise(edges)]
    greedy = reduce(lambda had, sets: max((had | it for it in sets), key=int.bit_count), choices, 0)
    # What each segment and those after it could add: which tracks, and how many at the most.
    rest = list(accumulate((reduce(operator.or_, sets) for sets in choices[::-1]), operator.or_))
    room = list(accumulate(max(map(int.bit_count, sets)) for sets in choices[::-1]))
    best, unions = greedy.bit_count(), {0}
    for sets, later, more in zip(choices, rest[::-1], room[::-1], strict=True):
        bounds = {it: min((it | later).bit_count(), it.bit_count() + more) for it in unions}
        hopeful = [it for it, bound in bounds.items() if bound > best]
        if len(hopeful) * len(sets) > _MOST_UNIONS:
            return max(bounds.values())
        unions = {had | it for had in hopeful for it in sets}
    return max([best, *map(int.bit_count, unions)])
