"""A dataset's size and its build's time, from converting a few clips in memory."""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

from clipshard.errors import FaultError
from clipshard.manifests.rows import Catalog, PlannedClip
from clipshard.media.messages import DecodeRequest, Part, Refusal, VideoFacts
from clipshard.media.sizes import stored_size
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.planning.values import ClipValues, needs_frame_numbers
from clipshard.records.fields import Audio, FrameLabels, FrameTensor
from clipshard.records.framing import OVERHEAD_BYTES
from clipshard.records.record import EncodedFrames, Footage, Record

from .probes import Findings, seconds_of, shorten

_SAMPLE_CLIPS = 16
_SAMPLE_SECONDS = 12  # of each clip; above the ten of the usual trimmed clip
_START_SECONDS = 2.0  # for Beam and its workers
_FRAMES_A_SEEK = 100  # decoded to reach one frame, at most, when the frames kept are far apart


class Estimate(NamedTuple):
    bytes: int
    seconds: float


@dataclass
class _Trial:
    """What one clip cost, and how much there was of it."""

    clip_bytes: int = 0
    frame_bytes: int = 0
    pixels_stored: int = 0
    pixels_decoded: float = 0
    seconds: float = 0


def estimate(
    catalog: Catalog, findings: Findings, options: Options, workers: int
) -> Estimate | None:
    """`None` if no clip converts. Adds the faults that it meets to `findings`."""
    usable = [entry for entry in catalog.entries if entry.id not in findings.faults]
    trials = []
    with Decoder() as decoder:
        for entry in random.Random(0).sample(usable, min(len(usable), _SAMPLE_CLIPS)):
            try:
                trials.append(_convert(entry, findings.facts_of(entry), decoder, catalog, options))
            except FaultError as error:
                findings.faults[entry.id] = error.fault
    if not trials:
        return None
    usable = [entry for entry in usable if entry.id not in findings.faults]
    size = len(usable) * fmean(trial.clip_bytes for trial in trials)
    seconds = len(usable) * fmean(trial.seconds for trial in trials)
    if catalog.schema.video:
        stored, decoded = _all_pixels(usable, findings, options)
        size += stored * sum(t.frame_bytes for t in trials) / sum(t.pixels_stored for t in trials)
        seconds = decoded * sum(t.seconds for t in trials) / sum(t.pixels_decoded for t in trials)
    return Estimate(round(size), _START_SECONDS + seconds / min(workers, len(usable)))


def clip_seconds(entry: PlannedClip, facts: VideoFacts) -> float:
    start, end = seconds_of(entry.span, facts)
    return max(0.0, min(end, facts.seconds or end) - start)


def _convert(
    entry: PlannedClip,
    facts: VideoFacts | None,
    decoder: Decoder,
    catalog: Catalog,
    options: Options,
) -> _Trial:
    file, schema, trial = entry.rows[0].file, catalog.schema, _Trial()
    if file:
        decoder.probe(file, options)  # waits for the child to start, which is no cost of the clip
    started = time.perf_counter()
    values = ClipValues(entry, schema, catalog.names.frame_classes, options)
    record = Record(id=entry.id, labels=entry.labels, label_names=entry.label_names)
    if file is None or facts is None:
        record = replace(record, values=values.for_frames(None, None, None))
    else:
        is_short = options.num_frames or 0 < clip_seconds(entry, facts) <= _SAMPLE_SECONDS
        span = entry.span if is_short else shorten(entry.span, facts, seconds=_SAMPLE_SECONDS)
        request = DecodeRequest(
            video=file, spans=(span,), options=options, number_frames=needs_frame_numbers(entry)
        )
        for part in decoder.decode(request):
            if isinstance(part, Refusal):
                raise FaultError(part.fault.kind, part.fault.reason)
            record = _with_part(record, part, values, entry)
            assert record.footage is not None
            frames = record.footage.frames
            trial.frame_bytes += len(record.to_bytes(schema))
            trial.pixels_stored += frames.count * frames.height * frames.width
            trial.pixels_decoded += _decoded((part.end_us - part.start_us) / 1e6, facts, options)
    trial.seconds = time.perf_counter() - started
    per_frame = (Audio, FrameLabels, FrameTensor)
    per_clip = replace(
        schema, fields=tuple(f for f in schema.fields if not isinstance(f, per_frame))
    )
    bare = len(replace(record, footage=None).to_bytes(per_clip))
    trial.clip_bytes, trial.frame_bytes = bare + OVERHEAD_BYTES, max(0, trial.frame_bytes - bare)
    return trial


def _with_part(record: Record, part: Part, values: ClipValues, entry: PlannedClip) -> Record:
    assert isinstance(part.frames, EncodedFrames)
    found: dict[str, Any] = values.for_frames(
        part.timestamps_us, part.source_frames, part.source_length
    )
    footage = Footage(
        data_path=entry.rows[0].video or "",
        start_us=part.start_us,
        end_us=part.end_us,
        frame_rate=part.frame_rate,
        timestamps_us=part.timestamps_us.tolist(),
        frames=part.frames,
    )
    return replace(record, footage=footage, values=found | {Audio.name: part.audio})


def _decoded(seconds: float, facts: VideoFacts, options: Options) -> float:
    """The source pixels that a stretch of this length takes to decode."""
    frames = max(1.0, seconds * facts.frame_rate)
    if options.num_frames:
        frames = min(frames, options.num_frames * _FRAMES_A_SEEK)
    return frames * facts.height * facts.width


def _all_pixels(
    entries: Sequence[PlannedClip], findings: Findings, options: Options
) -> tuple[float, float]:
    """The pixels to store, and those to decode, where clips that overlap share their frames."""
    stored = decoded = 0.0
    reached: dict[str, float] = defaultdict(float)
    for entry in sorted(entries, key=lambda entry: float(entry.span.start)):
        facts, file = findings.facts_of(entry), entry.rows[0].file
        assert facts is not None
        assert file is not None
        start, seconds = seconds_of(entry.span, facts)[0], clip_seconds(entry, facts)
        height, width = stored_size(facts.height, facts.width, options)
        frames = options.num_frames or max(1, seconds * float(options.fps or facts.frame_rate))
        stored += frames * height * width
        fresh = max(0.0, start + seconds - max(start, reached[file.path]))
        decoded += _decoded(fresh, facts, options)
        reached[file.path] = max(reached[file.path], start + seconds)
    return stored, decoded
