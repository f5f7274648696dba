"""A timeline's frame labels back to spans that give them again."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from clipshard.manifests import cells
from clipshard.planning.classes import Classes
from clipshard.records import keys
from clipshard.records.dataset import DatasetInfo
from clipshard.records.provenance import SourcedClip, open_parts
from clipshard.records.ranged import RecordReader
from clipshard.records.spans import MICROSECONDS, Span, slack_us


def read_spans(
    reader: RecordReader, clip: SourcedClip, info: DatasetInfo
) -> list[tuple[Span, str]]:
    """Each run of frames with one label, by time. Frames of the background alone are in none."""
    names, background = info.names.frame_classes, info.options.get("background")
    unlabelled = {Classes(names).index(cells.name(background)) if background else -1}
    frames = _read_frames(reader, clip)
    labelled = ((time, set() if each <= unlabelled else each) for time, each in frames)
    runs = _find_runs(labelled, clip.provenance.span.end)
    ordered = sorted(runs, key=lambda run: (run[0].start, run[1]))
    return [(span, names[index]) for span, index in ordered]


def _read_frames(reader: RecordReader, clip: SourcedClip) -> Iterator[tuple[Fraction, set[int]]]:
    """Each frame's labels, with a time that divides it from the frame before."""
    facts, first, previous = clip.provenance.facts, clip.provenance.span.start, None
    for record in open_parts(reader, clip):
        numbers = range(record.place.frames)
        with record.checking():
            times, steps = record.timestamps(numbers), record.steps(keys.FRAME_LABELS, numbers)
            slack = facts.slack_us if facts else slack_us(record.feature(keys.FRAME_RATE).values[0])
        for time, step in zip(times, steps, strict=True):
            # A frame within the slack before a boundary counts as on it.
            boundary = None if previous is None else max(time, previous + slack + 1)
            yield first if boundary is None else Fraction(boundary, MICROSECONDS), set(step.values)
            previous = time


def _find_runs(
    frames: Iterable[tuple[Fraction, set[int]]], end: Fraction | None
) -> Iterator[tuple[Span, int]]:
    starts: dict[int, Fraction] = {}
    for time, labels in frames:
        yield from ((Span(starts.pop(label), time), label) for label in starts.keys() - labels)
        starts |= dict.fromkeys(labels - starts.keys(), time)
    yield from ((Span(start, end), label) for label, start in starts.items())
