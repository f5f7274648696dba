"""The preview page's plots and its list of rejected rows, each of a bounded size."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from clipshard.records import layout
from clipshard.records.dataset import DatasetInfo
from clipshard.records.rejections import load_rejections
from clipshard.storage.filesystem import FILE_FAULTS
from clipshard.text import format_bytes, plural, shorten
from .card import NAME_CHARS, background_of

# A chart has bars. Each has a `name`, and in `values` a number for each of the splits shown.
# One that is `quiet` is drawn gray, and does not set the scale.
Chart = dict[str, Any]

_LARGEST_CLASSES, _SMALLEST_CLASSES = 800, 200
_SAMPLED_CLASSES = 100
_LENGTH_BARS = 24
_SHARD_BARS = 96
_MOST_KINDS = 14
_ROWS_OF_A_KIND = 25
_REASON_CHARS = 300


def class_chart(info: DatasetInfo, splits: Sequence[str]) -> Chart | None:
    """Classes from the largest down. Of many, the middle ones are left out."""
    if not (names := info.names.classes):
        return None
    by_split = (info.splits[split].class_counts for split in splits)
    rows: list[tuple[Any, ...]] = list(zip_longest(names, *by_split, fillvalue=0))
    rows.sort(key=lambda row: -sum(row[1:]))
    note = plural(len(rows), "class")
    if empty := sum(not any(row[1:]) for row in rows):
        note += f", {empty:,} with no clip"
    if len(rows) > _LARGEST_CLASSES + _SMALLEST_CLASSES:
        del rows[_LARGEST_CLASSES:-_SMALLEST_CLASSES]
        note += f"; the {_LARGEST_CLASSES} largest and the {_SMALLEST_CLASSES} smallest are shown"
    bars = [_bar(str(name), values) for name, *values in rows]
    return {"title": "Class balance", "note": note, "unit": "clips", "across": True, "bars": bars}


def frame_class_chart(info: DatasetInfo, counts: Sequence[Counter[int]]) -> Chart | None:
    """From each split's count of frames by class. Only records hold those, so it is a sample's."""
    names, quiet = info.names.frame_classes, background_of(info)
    return _sample_chart("Frame labels", "frames", names, counts, quiet)


def object_class_chart(info: DatasetInfo, counts: Sequence[Counter[int]]) -> Chart | None:
    """The same, from counts of boxes."""
    names = info.names.object_classes
    return _sample_chart("Object classes", "boxes", names, counts) if names else None


def _sample_chart(
    title: str, unit: str, classes: Sequence[str], counts: Sequence[Counter[int]], quiet: str = ""
) -> Chart | None:
    if not (total := sum(counts, Counter[int]())):
        return None
    names = {-1: "(no label)", **dict(enumerate(classes))}
    commonest = (label for label, _ in total.most_common(_SAMPLED_CLASSES))
    bars = [_bar(names.get(n, str(n)), [each[n] for each in counts]) for n in commonest]
    for bar in bars:
        bar["quiet"] = bar["name"] in (names[-1], quiet)
    bars.sort(key=lambda bar: bar["quiet"])
    share = f"{len(total.keys() - {-1}):,} of {plural(len(classes), 'class')}"
    note = f"{unit.title()} of the sampled clips alone, which have {share}"
    if len(total) > _SAMPLED_CLASSES:
        note += f"; the {_SAMPLED_CLASSES} largest are shown"
    return {"title": title, "note": note, "unit": unit, "across": True, "bars": bars}


def length_chart(lengths: Sequence[Counter[int]]) -> Chart | None:
    """A histogram, from each split's count of clips by their frames."""
    seen = {length for counts in lengths for length in counts}
    if not any(seen):
        return None
    low, high = min(seen), max(seen)
    width = (high - low) // _LENGTH_BARS + 1
    starts = range(low, high + 1, width)
    bars = [_bar(_range(at, min(at + width - 1, high)), [0] * len(lengths)) for at in starts]
    for split, counts in enumerate(lengths):
        for length, clips in counts.items():
            bars[(length - low) // width]["values"][split] += clips
    note = f"{_range(low, high)} frames a clip"
    return {"title": "Clip length", "note": note, "unit": "clips", "bars": bars}


def shard_chart(info: DatasetInfo, splits: Sequence[str]) -> Chart | None:
    """A bar a shard. Of many, evenly spaced ones in order of size, so that the extremes show."""
    shards = [(split, shard) for split in splits for shard in info.splits[split].shards]
    if not shards:
        return None
    sizes = [shard.bytes for _, shard in shards]
    note = (
        f"{plural(len(sizes), 'shard')}, {format_bytes(min(sizes))} to {format_bytes(max(sizes))}"
    )
    if len(shards) > _SHARD_BARS:
        shards.sort(key=lambda pair: pair[1].bytes)
        last = len(shards) - 1
        shards = [shards[bar * last // (_SHARD_BARS - 1)] for bar in range(_SHARD_BARS)]
        note += f"; {_SHARD_BARS} are shown, by size"
    bars = [
        _bar(shard.name.removesuffix(".tfrecord"), [shard.bytes * (s == split) for s in splits])
        for split, shard in shards
    ]
    return {"title": "Shard size", "note": note, "unit": "bytes", "bars": bars}


def rejected_rows(folder: str, counts: Mapping[str, int]) -> dict[str, Any]:
    """The count and the first few rows of each kind of fault. Reads no further than it must."""
    wanted = dict(Counter(counts).most_common(_MOST_KINDS))
    rows: dict[str, list[list[str]]] = {kind: [] for kind in wanted}
    room = Counter({kind: min(count, _ROWS_OF_A_KIND) for kind, count in wanted.items()})
    note = ""
    try:
        for each in load_rejections(folder) if room.total() else ():
            if room[each.kind]:
                cells = each.source, each.row.get("video") or each.row.get("id", ""), each.reason
                rows[each.kind].append([shorten(str(cell), _REASON_CHARS) for cell in cells])
                room[each.kind] -= 1
            if not room.total():
                break
    except (*FILE_FAULTS, ValueError, KeyError, TypeError, AttributeError):
        # People mend the rows of this file, and move it. The counts are still in dataset.json.
        note = f"{layout.REJECTED_FILE} is absent or was edited, so rows may be missing here."
    kinds = [
        {"name": shorten(kind, NAME_CHARS).replace("_", " "), "count": count, "rows": rows[kind]}
        for kind, count in wanted.items()
        if count
    ]
    return {"kinds": kinds, "note": note}


def _bar(name: str, values: list[int]) -> dict[str, Any]:
    return {"name": shorten(name, NAME_CHARS), "values": values}


def _range(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
