"""`check`: what a build would do, found out without writing anything."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from time import perf_counter
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from clipshard.columnar import Column, first_seen, is_first, is_repeated
from clipshard.keywords import spelled_out
from clipshard.manifests.lerobot.choices import with_implied_options
from clipshard.manifests.read import read_manifest
from clipshard.manifests.rows import Manifest, Row
from clipshard.manifests.sources import Source, in_lists
from clipshard.media.messages import VideoFacts
from clipshard.options import Options
from clipshard.options.keywords import BuildKeywords
from clipshard.pipeline.runners.launch import check_step, connected, usable_cores
from clipshard.planning.catalog import Catalog
from clipshard.planning.classes import lookalikes
from clipshard.planning.clip_columns import PlannedClips
from clipshard.planning.config import resolve_options
from clipshard.planning.scanned import scanned_catalog
from clipshard.planning.scans import scan_in_threads, scan_requests
from clipshard.records.parts import describe_remarks
from clipshard.records.rejections import count_faulty
from clipshard.text import plural
from .encodings import count_fallbacks
from .estimate import estimate
from .findings import Findings, ProbedClips, clip_seconds
from .probes import probe_catalog
from .report import CheckReport, Spread

if TYPE_CHECKING:
    import apache_beam as beam


@spelled_out()
def check(
    source: Source,
    *,
    duplicates: bool = False,
    transform: "beam.PTransform[Any, Any] | None" = None,
    beam_args: Sequence[str] = (),
    resume_key: str | None = None,
    **options: Unpack[BuildKeywords],
) -> CheckReport:
    """Finds what `build` would do: reads the manifests, probes every video, and converts a few.

    Args:
        source: As for `build`.
        duplicates: Also decodes every video, to find those that show the same footage.
        transform: A step, as for `build`. It is run on a few clips, in a temporary folder.
        beam_args: Beam's own flags. They serve only to reach storage: a check runs on this machine.
        resume_key: As for `build`. It tells which clips `reuse` would copy.

    Raises:
        OptionError, ManifestError: For wrong options, or a manifest that cannot be used at all.
        StorageError: When storage fails.
    """
    if TYPE_CHECKING:  # Jedi completes the keywords of such a call, and does not read `Unpack`
        Options(given=frozenset(), notes=(), step=None, stream_name=None, **options)  # type: ignore[arg-type]
    with connected(beam_args):
        check_step(transform)
        source = in_lists(source)
        resolved = with_implied_options(resolve_options(options), source)
        resolved = resolved.with_step(transform, resume_key)
        manifest = read_manifest(source, resolved)
        requests = scan_requests(manifest, resolved, duplicates=duplicates)
        started = perf_counter()
        scans = scan_in_threads(requests, resolved.workers or usable_cores())
        # The build makes the same scan, unless the videos were decoded only for `duplicates`.
        is_repeated = not duplicates or resolved.group_duplicates or resolved.cut == "shots"
        scan_seconds = perf_counter() - started if is_repeated else 0
        catalog = scanned_catalog(manifest, scans, resolved, duplicates=duplicates)
        return _examine(manifest, catalog, resolved, transform, scan_seconds)


def _examine(
    manifest: Manifest, catalog: Catalog, options: Options, transform: Any, scan_seconds: float
) -> CheckReport:
    workers = options.workers or usable_cores()
    findings = probe_catalog(catalog, options, workers)
    cost = estimate(catalog, findings, options, workers, transform)
    usable, faults = findings.usable(), findings.faults
    kept, seen, videos = usable.clips, usable.seen(), findings.videos()
    failed = catalog.clips.where(name in faults for name in catalog.clips.ids())
    rejections = catalog.rejections + (each for c in failed for each in c.reject(faults[c.id]))
    rows = catalog.uncut_rows or catalog.rows
    limit = options.rejection_limit(rows if catalog.is_hopeless(options) else catalog.rows)
    lengths = array("d", map(clip_seconds, seen.clips.spans(), seen.first_facts()))
    all_classes = catalog.names.classes, catalog.names.frame_classes, catalog.names.object_classes
    is_source = options.encoding == "source"  # and so every video was probed as that
    source_videos, fallbacks = count_fallbacks(videos.facts()) if is_source else cost.fallbacks
    return CheckReport(
        ok=bool(kept) and count_faulty(rejections) <= limit and not cost.step_fails,
        rows=rows,
        splits=dict(Counter(kept.splits())),
        classes=catalog.names.classes,
        object_classes=catalog.names.object_classes,
        keypoint_names=catalog.names.keypoint_names,
        rejections=rejections,
        rejection_limit=limit,
        past_end=list(_past_end(seen)),
        repeated_ids=[] if options.timeline else _repeated_ids(manifest.rows),
        similar_labels=[each for names in all_classes for each in lookalikes(names)],
        absent_classes=_absent_classes(kept, catalog.names.classes),
        leaks=catalog.leaks,
        duplicates=catalog.duplicates,
        durations=Spread(min(lengths), median(lengths), max(lengths)) if lengths else None,
        sizes=_tally(videos, lambda each: f"{each.height}x{each.width}"),
        frame_rates=_tally(videos, lambda each: f"{each.frame_rate:.4g}"),
        estimated_bytes=cost.bytes,
        estimated_seconds=cost.seconds and cost.seconds + scan_seconds,
        estimated_bytes_by_encoding=cost.by_encoding,
        source_videos=source_videos,
        source_fallbacks=fallbacks,
        workers=workers,
        notes=[*catalog.notes, *_notes(usable, videos, findings, options), *cost.notes],
    )


def _past_end(seen: ProbedClips) -> Iterator[str]:
    rows = zip(*map(seen.clips.each, ("source", "span", "window")), strict=True)
    for of_clip, facts in zip(seen.clips.by_clip(rows), seen.first_facts(), strict=True):
        for source, span, window in of_clip if facts.seconds else ():
            last = facts.seconds + min(0.001, 0.5 / facts.frame_rate)
            if not window and facts.locate(span)[1] > last:  # a window was cut by the true length
                yield source


def _repeated_ids(rows: Column[Row]) -> list[str]:
    given = zip(rows.each("id"), rows.each("is_planned"), strict=True)
    ids = Column(name for name, is_planned in given if name and not is_planned)
    firsts = first_seen(ids)
    return list(ids.take(np.flatnonzero(is_first(firsts) & is_repeated(firsts))))


def _tally(videos: ProbedClips, name_of: Callable[[VideoFacts], str]) -> dict[str, int]:
    """The commonest first, and of equals the one with the first path."""
    counts, firsts = Counter[str](), dict[str, tuple[str, str]]()
    places = zip(
        videos.clips.first("file.path"), map(str, videos.clips.first("file.track")), strict=True
    )
    for name, place in zip(map(name_of, videos.first_facts()), places, strict=True):
        counts[name] += 1
        firsts[name] = min(place, firsts.get(name, place))
    return dict(sorted(counts.items(), key=lambda item: (-item[1], firsts[item[0]])))


def _absent_classes(clips: PlannedClips, classes: Sequence[str]) -> dict[str, list[str]]:
    present: dict[str, set[int]] = defaultdict(set)
    for split, indices in zip(clips.splits(), clips.labels(), strict=True):
        present[split].update(indices)
    anywhere = set[int]().union(*present.values())
    return {
        split: [classes[index] for index in sorted(anywhere - labels)]
        for split, labels in present.items()
        if labels and labels != anywhere
    }


def _notes(
    usable: ProbedClips, videos: ProbedClips, findings: Findings, options: Options
) -> list[str]:
    clips, notes = usable.clips, []
    if options.reuse:
        copied = sum(copy is not None for copy in clips.copies())
        notes.append(
            f"--reuse would copy {plural(copied, 'clip')}, and decode {len(clips) - copied:,}"
        )
    if repeats := _count_repeats(clips):
        notes.append(
            f"The same frames, labels and text as another clip's: {plural(repeats, 'clip')}"
        )
    if options.audio and (silent := sum(not facts.has_audio for facts in videos.first_facts())):
        notes.append(f"There is no audio in {plural(silent, 'video')}")
    remarks = Counter(remark for facts in usable.seen().first_facts() for remark in facts.remarks)
    remarks.update(remark for name in clips.ids() for remark in findings.remarks.get(name, ()))
    return notes + describe_remarks(remarks)


def _count_repeats(clips: PlannedClips) -> int:
    shared = clips.where(is_repeated(clips.videos))
    filmed = (clip for clip in shared if clip.file and not clip.extras)
    firsts = first_seen((e.file, e.span, e.split, e.labels, e.text) for e in filmed)
    return int(np.count_nonzero(~is_first(firsts)))
