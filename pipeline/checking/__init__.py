"""`check`: what a build would do, found out without writing anything."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

from clipshard.manifests.read import read_manifest
from clipshard.manifests.rows import Manifest
from clipshard.manifests.sources import Source
from clipshard.media.messages import VideoFacts
from clipshard.options import Options
from clipshard.pipeline.runners.launch import connected, usable_cores
from clipshard.planning.catalog import Catalog, make_catalog
from clipshard.planning.classes import lookalikes
from clipshard.planning.clips import PlannedClip
from clipshard.planning.config import resolve_options
from clipshard.planning.leaks import Leak
from clipshard.records.parts import describe_remarks
from clipshard.records.rejections import Rejection
from clipshard.text import plural
from .estimate import clip_seconds, estimate
from .probes import Findings, probe_catalog


@dataclass(frozen=True)
class Spread:
    least: float
    median: float
    most: float


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    """What `check` found. Damage inside a video may show only in the build.

    Attributes:
        ok: Whether the build would succeed: a clip is left, and `rejection_limit` is kept.
        rows: The manifests' rows, rejected ones too. `splits` counts the clips that are left.
        past_end: The `file:line` of each span that ends after its video, and would be clamped.
        repeated_ids: Ids that several rows give. All but the first of those rows are rejected.
        similar_labels: Sets of classes whose names differ only in case or spacing.
        absent_classes: For a split with labels, the classes that only other splits have.
        leaks: The videos and groups that are in several splits.
        durations: Of the clips, in seconds.
        sizes: Counts videos by displayed `HxW`, the commonest first; `frame_rates` does so by rate.
        estimated_seconds: The build's time on this machine, with `workers` processes.
    """

    ok: bool
    rows: int
    splits: Mapping[str, int]
    classes: Sequence[str]
    rejections: Sequence[Rejection]
    rejection_limit: int
    past_end: Sequence[str]
    repeated_ids: Sequence[str]
    similar_labels: Sequence[Sequence[str]]
    absent_classes: Mapping[str, Sequence[str]]
    leaks: Sequence[Leak]
    durations: Spread | None
    sizes: Mapping[str, int]
    frame_rates: Mapping[str, int]
    estimated_bytes: int | None
    estimated_seconds: float | None
    workers: int
    notes: Sequence[str]

    @property
    def clips(self) -> int:
        return sum(self.splits.values())

    def to_json(self) -> dict[str, Any]:
        leaks = [leak._asdict() for leak in self.leaks]
        return {"clips": self.clips, **asdict(self), "leaks": leaks}


def check(source: Source, *, beam_args: Sequence[str] = (), **options: object) -> CheckReport:
    """Reads the manifests, probes every video in parallel, and converts a few clips in memory.

    Takes what `build` takes. It runs on this machine: `beam_args` serve only to reach storage.

    Raises:
        OptionError, ManifestError: For wrong options, or a manifest that cannot be used at all.
        StorageError: When storage fails.
    """
    with connected(beam_args):
        resolved = resolve_options(options)
        manifest = read_manifest(source, resolved)
        catalog = make_catalog(manifest, resolved)
        return _examine(manifest, catalog, resolved)


def _examine(manifest: Manifest, catalog: Catalog, options: Options) -> CheckReport:
    workers = options.workers or usable_cores()
    findings = probe_catalog(catalog, options, workers)
    size, seconds = estimate(catalog, findings, options, workers)
    kept = [clip for clip in catalog.clips if clip.id not in findings.faults]
    rejections = list(catalog.rejections)
    for clip in catalog.clips:
        rejections += clip.reject(fault) if (fault := findings.faults.get(clip.id)) else []
    limit = options.rejection_limit(catalog.rows)
    seen = [(clip, facts) for clip in kept if (facts := findings.facts_of(clip))]
    given_ids = Counter(row.id for row in manifest.rows if row.id and not row.is_planned)
    videos = [findings.facts[path] for path in sorted(findings.facts)]
    lengths = [clip_seconds(clip, facts) for clip, facts in seen]
    return CheckReport(
        ok=bool(kept) and len(rejections) <= limit,
        rows=catalog.rows,
        splits=dict(Counter(clip.split for clip in kept)),
        classes=catalog.names.classes,
        rejections=rejections,
        rejection_limit=limit,
        past_end=_past_end(seen),
        repeated_ids=[name for name, n in given_ids.items() if n > 1 and not options.timeline],
        similar_labels=lookalikes(catalog.names.classes) + lookalikes(catalog.names.frame_classes),
        absent_classes=_absent_classes(kept, catalog.names.classes),
        leaks=catalog.leaks,
        durations=Spread(min(lengths), median(lengths), max(lengths)) if lengths else None,
        sizes=dict(Counter(f"{each.height}x{each.width}" for each in videos).most_common()),
        frame_rates=dict(Counter(f"{each.frame_rate:.4g}" for each in videos).most_common()),
        estimated_bytes=size,
        estimated_seconds=seconds,
        workers=workers,
        notes=[*catalog.notes, *_notes(kept, findings, options)],
    )


def _past_end(seen: Sequence[tuple[PlannedClip, VideoFacts]]) -> list[str]:
    rows = ((row, facts) for clip, facts in seen if facts.seconds for row in clip.rows)
    return [
        row.source
        for row, facts in rows
        if facts.locate(row.span)[1] > facts.seconds + min(0.001, 0.5 / facts.frame_rate)
    ]


def _absent_classes(clips: Sequence[PlannedClip], classes: Sequence[str]) -> dict[str, list[str]]:
    present: dict[str, set[int]] = defaultdict(set)
    for clip in clips:
        present[clip.split].update(clip.labels)
    anywhere = set[int]().union(*present.values())
    return {
        split: [classes[index] for index in sorted(anywhere - labels)]
        for split, labels in present.items()
        if labels and labels != anywhere
    }


def _notes(clips: Sequence[PlannedClip], findings: Findings, options: Options) -> list[str]:
    notes = []
    filmed = [clip for clip in clips if clip.file and not clip.extras]
    distinct = {(e.file, e.span, e.split, e.labels, e.text) for e in filmed}
    if repeats := len(filmed) - len(distinct):
        notes.append(
            f"The same frames, labels and text as another clip's: {plural(repeats, 'clip')}"
        )
    if options.audio and (silent := sum(not facts.has_audio for facts in findings.facts.values())):
        notes.append(f"There is no audio in {plural(silent, 'video')}")
    looked_at = filter(None, map(findings.facts_of, clips))
    remarks = Counter(remark for facts in looked_at for remark in facts.remarks)
    return notes + describe_remarks(remarks)
