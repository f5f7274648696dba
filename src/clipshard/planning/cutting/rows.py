"""A manifest's rows to the rows of their windows."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from clipshard.collector import collector_paused
from clipshard.columnar import Column
from clipshard.errors import Fault, FaultError, OptionError
from clipshard.manifests.rows import WHOLE, Manifest, Row, base_id
from clipshard.media.scan.results import VideoScan
from clipshard.options import Options
from clipshard.planning.clips import DraftClip
from clipshard.planning.gathering import gather_timelines
from clipshard.planning.scan_files import Scans
from clipshard.records.rejections import Rejection
from clipshard.records.spans import INSTANT, Span, slack_us
from clipshard.text import plural
from .windows import Division, divide, in_seconds, overruns

MOST_CLIPS = 5_000_000  # planning so many takes several gigabytes of memory


@collector_paused()
def cut_manifest(manifest: Manifest, scans: Scans, options: Options) -> Manifest:
    """Each row gives rows that have a `window`, or is rejected, or is counted in a note.

    A row of `rejected.jsonl` that has a window already stays as it is.
    """
    if options.cut is None:
        return manifest
    if (clips := _Cutter(scans, options).count(manifest)) > MOST_CLIPS:
        flag = "--cut-shift" if options.cut_shift else "--cut"
        raise OptionError(
            f"cutting would make {clips:,} clips, and one build takes {MOST_CLIPS:,}; give "
            f"a larger {flag}, or keep longer clips and let the reader take windows of them"
        )
    cutter = _Cutter(scans, options)
    rows = Column(row for part in cutter.cut(manifest) for row in part)
    return Manifest(
        rows=rows,
        rejections=manifest.rejections + cutter.rejections,
        notes=(*manifest.notes, *cutter.notes()),
        uncut_rows=len(manifest.rows) + len(manifest.rejections),
    )


class _Cutter:
    """For one pass over a manifest. The notes are whole once all the new rows have been taken."""

    def __init__(self, scans: Scans, options: Options) -> None:
        self._scans, self._options = scans, options
        self._clips = 0
        self.rejections = Column[Rejection]()
        self._dropped: dict[object, list[Fraction]] = {}  # by video and span, which rows may share
        self._left_out: list[str] = []  # the rows that are in no clip
        self._overrunning = 0

    def cut(self, manifest: Manifest) -> Iterator[Iterator[Row]]:
        """The new rows of each row, or of each timeline."""
        if self._options.timeline:
            return map(self._cut_timeline, gather_timelines(manifest, self._options))
        return map(self._cut_row, manifest.rows)

    def count(self, manifest: Manifest) -> int:
        """The clips that `cut` would make, of which this makes none."""
        deque(self.cut(manifest), 0)
        return self._clips

    def _cut_row(self, row: Row) -> Iterator[Row]:
        if row.window:
            return iter([row])
        try:
            scan = self._scan_of(row)
            division = divide(in_seconds(row.span, scan), scan, self._options)
        except FaultError as error:
            self.rejections.append(row.reject(error.fault))
            return iter([])
        row = replace(row, uncut=row.span_as_given)
        if division.lost:
            span, fault = division.lost
            self.rejections.append(replace(row, span=span).reject(fault))
        self._count(division, row, row.span)
        self._left_out += [] if division.count or division.lost else [row.source]
        return (
            replace(row, id=row.id and _id_of(row.id, window), span=window, window=window)
            for window in division.windows
        )

    def _cut_timeline(self, timeline: DraftClip) -> Iterator[Row]:
        first = timeline.rows[0]
        if first.window:
            return iter(timeline.rows)
        try:
            _raise(timeline.fault)
            scan = self._scan_of(first)
            _raise(scan.loss)  # the rows of only a part could not be listed for another try
            shared: dict[str, Any] = {"objects": timeline.objects, "masks": timeline.masks}
            rows = [replace(r, span=in_seconds(r.span, scan), **shared) for r in timeline.rows]
            division = divide(WHOLE, scan, self._options)
        except FaultError as error:
            self.rejections.extend(row.reject(error.fault) for row in timeline.rows)
            return iter([])
        self._count(division, first, WHOLE)
        return self._timeline_rows(timeline, rows, division.windows, scan)

    def notes(self) -> Iterator[str]:
        options = self._options
        if dropped := [seconds for each in self._dropped.values() for seconds in each]:
            kind, least = ("shot", options.min_seconds) if options.min_seconds else ("rest", None)
            yield (
                f"Dropped {plural(len(dropped), kind)} shorter than "
                f"{float(least or options.cut or 0):g} s, {float(sum(dropped)):,.2f} s in all"
            )
        if rows := self._left_out:
            yield f"Cutting left no clip of {plural(len(rows), 'row')}, such as {rows[0]}"
        if self._overrunning:
            yield f"Cut {plural(self._overrunning, 'span')} only as far as the video's end"

    def _scan_of(self, row: Row) -> VideoScan:
        if row.file is None:
            raise OptionError("--cut needs videos; name them with --column video=NAME")
        scan = self._scans[row.file]
        if isinstance(scan, Fault):
            raise FaultError(scan.kind, scan.reason)
        return scan

    def _count(self, division: Division, row: Row, span: Span) -> None:
        self._clips += division.count
        self._overrunning += division.overruns
        if division.dropped:
            self._dropped[row.file, span] = division.dropped

    def _timeline_rows(
        self, timeline: DraftClip, rows: Sequence[Row], windows: Iterable[Span], scan: VideoScan
    ) -> Iterator[Row]:
        """For each window, the parts of `rows` that lie in it, or else a row with no label.

        The rows are in order of their starts.
        """
        slack = slack_us(scan.frame_rate) * INSTANT
        blank = replace(rows[0], labels=(), text=None, group=None)
        waiting, begun, used = list(reversed(range(len(rows)))), list[int](), set[int]()
        for window in windows:
            assert window.end is not None
            while waiting and rows[waiting[-1]].span.start + slack < window.end:
                begun.append(waiting.pop())
            begun = [n for n in begun if _reaches_past(rows[n].span, window.start, slack)]
            used.update(begun)
            name, split = base_id(timeline.id, window), timeline.split
            for row in [rows[n] for n in begun] or [replace(blank, span=window)]:
                span, group = _part_in(row.span, window), row.group or timeline.group
                yield replace(row, id=name, split=split, group=group, span=span, window=window)
        self._left_out += [row.source for n, row in enumerate(rows) if n not in used]
        self._overrunning += sum(overruns(rows[n].span, scan) for n in used)


def _id_of(name: str, window: Span) -> str:
    """An exported row's id may name its window already."""
    return base_id(name.removesuffix(base_id("", window)), window)


def _raise(fault: Fault | None) -> None:
    if fault:
        raise FaultError(fault.kind, fault.reason)


def _reaches_past(span: Span, time: Fraction, slack: Fraction) -> bool:
    """By more than the rounding of times, which would give a shot its neighbour's text or label."""
    if span.is_instant:
        return span.start + slack >= time
    return span.end is None or span.end - slack > time


def _part_in(span: Span, window: Span) -> Span:
    assert window.end is not None
    start = max(span.start, window.start)
    end = start + INSTANT if span.is_instant else min(span.end or window.end, window.end)
    return Span(start, end)
