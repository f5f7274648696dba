"""What `check` found, as values and in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from clipshard.columnar import ListedOnUse, unlisted
from clipshard.planning.leaks import Leak
from clipshard.records.rejections import Rejection, count_faulty
from clipshard.text import abridge, format_bytes, format_duration, plural, printable_lines

_SHOWN = 5


@dataclass(frozen=True)
class Spread:
    least: float
    median: float
    most: float


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    """What `check` found. Damage inside a video may show only in the build.

    Attributes:
        ok: Whether the build would succeed: a clip is left, `rejection_limit` is kept, and any
            step ran on the sample.
        rows: The manifests' rows, rejected ones too. `splits` counts the clips that are left.
        past_end: The `file:line` of each span that ends after its video, and would be clamped.
        repeated_ids: Ids that several rows give. All but the first of those rows are rejected.
        similar_labels: Sets of classes whose names differ only in case or spacing.
        absent_classes: For a split with labels, the classes that only other splits have.
        leaks: The videos, episodes, groups and duplicates that are in several splits.
        duplicates: Lists of videos that show the same footage, or `None` if none were looked for.
        durations: Of the clips, in seconds.
        sizes: Counts videos by displayed `HxW`, the commonest first; `frame_rates` does so by rate.
        estimated_seconds: The build's time on this machine, with `workers` processes.
        estimated_bytes_by_encoding: Each at its default frame size, unless a size was given. It is
            empty with a step, `like` or `reuse`.
        source_fallbacks: Of `source_videos` that were looked at, how many `--encoding source`
            could not store as they are, by cause.
    """

    ok: bool
    rows: int
    splits: Mapping[str, int]
    classes: Sequence[str]
    object_classes: Sequence[str] = ()
    keypoint_names: Sequence[str] = ()
    rejections: ListedOnUse[Rejection] = ListedOnUse()  # noqa: RUF009
    rejection_limit: int
    past_end: Sequence[str]
    repeated_ids: Sequence[str]
    similar_labels: Sequence[Sequence[str]]
    absent_classes: Mapping[str, Sequence[str]]
    leaks: Sequence[Leak]
    duplicates: Sequence[Sequence[str]] | None = None
    durations: Spread | None
    sizes: Mapping[str, int]
    frame_rates: Mapping[str, int]
    estimated_bytes: int | None
    estimated_seconds: float | None
    estimated_bytes_by_encoding: Mapping[str, int] = field(default_factory=dict)
    source_videos: int = 0
    source_fallbacks: Mapping[str, int] = field(default_factory=dict)
    workers: int
    notes: Sequence[str]

    @property
    def clips(self) -> int:
        return sum(self.splits.values())

    def to_json(self) -> dict[str, Any]:
        leaks = [leak._asdict() for leak in self.leaks]
        return {"clips": self.clips, **asdict(self), "leaks": leaks}

    def __repr__(self) -> str:
        sections = (_contents(self), _problems(self), _verdict(self))
        return printable_lines("\n\n".join(filter(None, map("\n".join, sections))))


def _contents(report: CheckReport) -> Iterator[str]:
    classes = f" in {plural(len(report.classes), 'class')}" if report.classes else ""
    yield f"{plural(report.rows, 'row')}: {plural(report.clips, 'clip')}{classes}"
    for split, clips in report.splits.items():
        yield f"  {split}: {plural(clips, 'clip')}"
    for title, names in (
        ("Object classes", report.object_classes),
        ("Keypoints", report.keypoint_names),
    ):
        if names:
            yield f"{title} ({len(names):,}): {_some(names)}"
    if spread := report.durations:
        least, median, most = map(format_duration, (spread.least, spread.median, spread.most))
        yield f"Clip durations: {least} to {most}, median {median}"
        yield f"Video sizes (HxW): {_tally(report.sizes)}"
        yield f"Frame rates: {_tally(report.frame_rates)}"


def _problems(report: CheckReport) -> Iterator[str]:
    counts, shown = Counter[str](), defaultdict[str, list[str]](list)
    for each in unlisted(report, "rejections"):
        counts[each.kind] += 1
        if counts[each.kind] <= _SHOWN:
            shown[each.kind].append(f"  {each.source}: {each.reason}")
    for kind, rows in counts.items():
        yield f"{plural(rows, 'row')} would be rejected as {kind}:"
        yield from shown[kind]
        if rows > _SHOWN:
            yield f"  and {rows - _SHOWN:,} more, which --json lists"
    if report.past_end:
        spans = plural(len(report.past_end), "span")
        yield f"warning: {spans} past the end of the video, to be clamped: {_some(report.past_end)}"
    if report.repeated_ids:
        yield f"warning: repeated ids: {_some(report.repeated_ids)}"
    for split, names in report.absent_classes.items():
        yield f"warning: {plural(len(names), 'class')} absent from {split}: {_some(names)}"
    yield from (f"note: {note}" for note in report.notes)  # which tell of leaks and similar labels


def _verdict(report: CheckReport) -> Iterator[str]:
    if report.estimated_bytes is not None and report.estimated_seconds is not None:
        yield (
            f"Estimate: {format_bytes(report.estimated_bytes)}, built in "
            f"{format_duration(report.estimated_seconds)} by {plural(report.workers, 'worker')}"
        )
    yield from _encodings(report)
    rejections = unlisted(report, "rejections")
    rejected = f"{plural(len(rejections), 'row')} rejected"
    if report.ok:
        yield f"The build would succeed{f', with {rejected}' if rejections else ''}."
    elif not report.clips:
        yield "The build would fail: there is no clip to write."
    elif count_faulty(rejections) <= report.rejection_limit:
        yield "The build would fail in its step."
    else:
        allowed = f"--max-rejected allows {report.rejection_limit:,}"
        yield f"The build would fail: {rejected}, and {allowed}."


def _encodings(report: CheckReport) -> Iterator[str]:
    if sizes := report.estimated_bytes_by_encoding.items():
        yield f"By --encoding: {', '.join(f'{name} {format_bytes(n)}' for name, n in sizes)}"
    if fallbacks := report.source_fallbacks:
        yield (
            f"Of {plural(report.source_videos, 'video')} looked at, --encoding source would "
            f"encode {sum(fallbacks.values()):,} again, as --encoding video does:"
        )
        yield from (f"  {count:,} where the source {cause}" for cause, count in fallbacks.items())


def _tally(counts: Mapping[str, int]) -> str:
    return _some([f"{name} ({count:,})" for name, count in counts.items()])


def _some(items: Sequence[str]) -> str:
    return abridge(items, _SHOWN)
