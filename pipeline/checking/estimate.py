"""A dataset's size and its build's time, from converting a few clips in memory."""

import math
import random
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from clipshard.columnar import numbers
from clipshard.errors import BuildError, Fault
from clipshard.media.messages import VideoFacts
from clipshard.media.sizes import stored_size
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.job import Job
from clipshard.records.fields.flow import Flow
from clipshard.records.framing import OVERHEAD_BYTES
from clipshard.records.objects.sampling import PASSED_OVER
from clipshard.records.schema import FIRST_STREAM, Schema
from clipshard.records.spans import MICROSECONDS
from clipshard.records.writing.assembling import assemble_run
from clipshard.text import plural
from .encodings import (
    COMPARED,
    EncodingTrials,
    TriedClip,
    count_fallbacks,
    guess_bytes,
    guess_total,
    probe_as_source,
    with_encoding,
)
from .findings import Findings, ProbedClips, StreamFacts, clip_seconds
from .probes import SAMPLE_SECONDS, shorten
from .rehearsal import rehearse

_SAMPLE_CLIPS = 16
_START_SECONDS = 2.0  # for Beam and its workers
_COPIED_BYTES_A_SECOND = 250e6
_FRAMES_A_SEEK = 100  # decoded to reach one frame, at most, when the frames kept are far apart


@dataclass(frozen=True)
class Estimate:
    """There are no figures if no clip converts, or if the user's step fails.

    `fallbacks` is what `count_fallbacks` gives for the sample, if the encodings were compared.
    """

    bytes: int | None = None
    seconds: float | None = None
    step_fails: bool = False
    notes: tuple[str, ...] = ()
    by_encoding: Mapping[str, int] = field(default_factory=dict)
    fallbacks: tuple[int, Mapping[str, int]] = field(default_factory=lambda: (0, {}))


@dataclass
class _Trial:
    """What one clip cost: in `clip_bytes` whatever its length, and in `frame_bytes` for the rest.

    The second includes `picture_bytes` and `flow_bytes`, and `guessed_bytes` is the plan's figure
    for it. `weight` is what its pictures count towards a part. Of a long `clip`, only a `share` is
    tried.
    """

    clip: PlannedClip
    streams: StreamFacts
    facts: VideoFacts | None
    share: float = 1
    clip_bytes: int = 0
    frame_bytes: int = 0
    picture_bytes: int = 0
    flow_bytes: int = 0
    guessed_bytes: float = 0
    weight: int = 0
    pixels_decoded: float = 0
    seconds: float = 0
    loses_annotations: bool = False


def estimate(
    catalog: Catalog, findings: Findings, options: Options, workers: int, transform: Any
) -> Estimate:
    """Adds the faults that it meets to `findings`."""
    usable = findings.usable()
    to_decode = usable.where(not copy for copy in usable.clips.copies())
    cost = Estimate(0, _START_SECONDS)
    if to_decode or not usable:
        with Decoder() as decoder:
            cost = _of_decoding(to_decode, catalog, findings, options, workers, transform, decoder)
    copied = sum(copy.clip.entry.bytes for copy in usable.clips.copies() if copy)
    if cost.bytes is None or cost.seconds is None:
        return cost
    seconds = cost.seconds + copied / _COPIED_BYTES_A_SECOND
    return replace(cost, bytes=cost.bytes + copied, seconds=seconds)


def _of_decoding(
    usable: ProbedClips,
    catalog: Catalog,
    findings: Findings,
    options: Options,
    workers: int,
    transform: Any,
    decoder: Decoder,
) -> Estimate:
    drawn = random.Random(0).sample(range(len(usable)), min(len(usable), _SAMPLE_CLIPS))
    sample = usable.at(np.array(drawn, np.int64))
    if not (trials := list(_convert_each(sample, catalog, findings, options, decoder))):
        return Estimate()
    usable = usable.where(name not in findings.faults for name in usable.clips.ids())
    size = len(usable) * fmean(trial.clip_bytes for trial in trials)
    seconds = len(usable) * fmean(trial.seconds for trial in trials)
    cost, parts = Estimate(), 0.0  # workers share a long clip by its parts
    if seen := usable.seen():
        scale = guess_total(seen, catalog.schema, options) / sum(t.guessed_bytes for t in trials)
        size += scale * sum(t.frame_bytes for t in trials)
        if not options.trust_videos:
            parts = scale * sum(t.weight for t in trials) / max(1, options.part_bytes)
        if transform is None and not (options.reuse or options.like):
            cost = _in_each_encoding(size, scale, trials, seen, options, decoder)
        decoded = _all_decoded(seen, options)
        seconds = decoded * sum(t.seconds for t in trials) / sum(t.pixels_decoded for t in trials)
    notes: tuple[str, ...] = ()
    if losing := sum(trial.loses_annotations for trial in trials):
        clips = f"Of a sample of {len(trials)}, {plural(losing, 'clip')}"
        notes += (PASSED_OVER.format(clips=clips),)
    if transform is not None:
        whole = _affordable(trials)
        names = {trial.clip.id for trial in whole}
        chosen = sample.clips.where(name in names for name in sample.clips.ids())
        try:
            tried = rehearse(chosen, catalog, options, transform)
        except BuildError as error:
            return Estimate(step_fails=True, notes=(f"On a sample of the clips, {error}",))
        size *= tried.bytes / sum(t.clip_bytes + t.frame_bytes / t.share for t in whole)
        seconds *= max(1, tried.seconds_a_clip / fmean(t.seconds / t.share for t in whole))
        if dropped := len(whole) - tried.clips:
            notes += (f"The step dropped {dropped} of a sample of {plural(len(whole), 'clip')}",)
        if dropped == len(usable):
            return Estimate(step_fails=True, notes=notes)
    seconds = _START_SECONDS + seconds / min(workers, max(len(usable), parts))
    return replace(cost, bytes=round(size), seconds=seconds, notes=notes)


def _in_each_encoding(
    size: float,
    scale: float,
    trials: list[_Trial],
    seen: ProbedClips,
    options: Options,
    decoder: Decoder,
) -> Estimate:
    """From the `size` in the chosen one. `scale` leads from the trials' bytes to the dataset's."""
    sample = list(probe_as_source(((t.clip, t.streams) for t in trials), options, decoder))
    flow = scale * sum(trial.flow_bytes for trial in trials)
    fields = size - flow - scale * sum(trial.picture_bytes for trial in trials)
    sizes = {options.encoding: size}
    for name, pictures in EncodingTrials(seen, sample, options, decoder).picture_bytes().items():
        growth = _pixels(sample, with_encoding(options, name)) / _pixels(sample, options)
        sizes[name] = fields + flow * growth + pictures
    return Estimate(
        by_encoding={name: round(sizes[name]) for name in COMPARED if name in sizes},
        fallbacks=count_fallbacks({each.clip.file: each.as_source for each in sample}.values()),
    )


def _pixels(sample: list[TriedClip], options: Options) -> int:
    """Of a frame of each."""
    firsts = (each.facts[FIRST_STREAM] for each in sample)
    return sum(math.prod(stored_size(each.height, each.width, options)) for each in firsts)


def _affordable(trials: list[_Trial]) -> list[_Trial]:
    """The clips to give a step, which must see them whole: a few minutes, or else the shortest."""

    def seconds(trial: _Trial) -> float:
        return clip_seconds(trial.clip.span, trial.facts) if trial.facts else 0

    chosen: list[_Trial] = []
    for trial in trials:
        if sum(map(seconds, [*chosen, trial])) <= _SAMPLE_CLIPS * SAMPLE_SECONDS:
            chosen.append(trial)
    return chosen or [min(trials, key=seconds)]


def _convert_each(
    sample: ProbedClips, catalog: Catalog, findings: Findings, options: Options, decoder: Decoder
) -> Iterator[_Trial]:
    for clip, facts in zip(sample.clips, sample.facts(), strict=True):
        trial = _convert(clip, facts, decoder, catalog, options)
        if isinstance(trial, Fault):
            findings.faults[clip.id] = trial
        else:
            yield trial


def _convert(
    clip: PlannedClip, streams: StreamFacts, decoder: Decoder, catalog: Catalog, options: Options
) -> _Trial | Fault:
    trial = _Trial(clip, streams, facts := streams.get(FIRST_STREAM))
    if facts and clip.file:
        decoder.probe(clip.file, options)  # waits for the child to start, which is no clip's cost
        if not (options.num_frames or 0 < clip_seconds(clip.span, facts) <= SAMPLE_SECONDS):
            clip = replace(clip, span=shorten(clip.span, facts, seconds=SAMPLE_SECONDS))
    started, schema = time.perf_counter(), catalog.schema
    per_clip = Schema(fields=tuple(each for each in schema.fields if not each.is_per_frame))
    for _, draft in assemble_run({0: clip}, catalog, decoder, Job(options, encodes_early=True)):
        if isinstance(draft, Fault):
            return draft
        trial.frame_bytes += draft.serialize(0, options.quality)[1].bytes
        trial.flow_bytes += sum(map(len, draft.record.values[Flow.name])) if options.flow else 0
        part = draft.record.part
        for frames in draft.streams.values():
            pixel_bytes = len(part.timestamps_us) * math.prod(frames.shape)
            trial.picture_bytes += frames.nbytes
            trial.weight += frames.nbytes if options.encoding == "source" else pixel_bytes
        if draft.is_last:
            trial.loses_annotations = any(each.startswith(PASSED_OVER) for each in draft.remarks)
            trial.clip_bytes = len(draft.record.to_bytes(per_clip)) + OVERHEAD_BYTES
    trial.seconds = time.perf_counter() - started
    trial.frame_bytes -= trial.clip_bytes
    if facts:
        seconds = part.end_us / MICROSECONDS - facts.locate(clip.span)[0]
        if clip is not trial.clip and 0 < seconds < (whole := clip_seconds(trial.clip.span, facts)):
            trial.share = seconds / whole
        trial.guessed_bytes = guess_bytes(clip.span, seconds, streams, schema, options)
        trial.pixels_decoded = _decoded(seconds, streams, options)
    return trial


def _decoded(seconds: float, facts: StreamFacts, options: Options) -> float:
    """The source pixels that a stretch of this length takes to decode."""
    most = options.num_frames * _FRAMES_A_SEEK if options.num_frames else math.inf
    return sum(
        min(most, max(1.0, seconds * each.frame_rate)) * each.height * each.width
        for each in facts.values()
    )


def _all_decoded(seen: ProbedClips, options: Options) -> float:
    """The pixels to decode, where clips that overlap share their frames."""
    starts = np.fromiter((span.start for span in seen.clips.spans()), float)
    seen = seen.at(np.lexsort((starts, seen.places)))
    decoded, reached, current = 0.0, 0.0, 0
    columns = numbers(seen.places), seen.clips.spans(), seen.facts()
    for video, span, facts in zip(*columns, strict=True):
        if video != current:
            reached, current = 0.0, video
        start = facts[FIRST_STREAM].locate(span)[0]
        end = start + clip_seconds(span, facts[FIRST_STREAM])
        decoded += _decoded(max(0.0, end - max(start, reached)), facts, options)
        reached = max(reached, end)
    return decoded
