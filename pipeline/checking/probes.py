"""Looks at every video and side file of a catalog, with a decoder on each thread."""

import queue
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from fractions import Fraction

from clipshard.errors import Fault, FaultError
from clipshard.manifests.rows import Catalog, PlannedClip
from clipshard.media.messages import DecodeRequest, Part, Refusal, VideoFacts
from clipshard.media.worker.decoder import Decoder, Tick
from clipshard.options import Options
from clipshard.planning.values import ClipValues, needs_frame_numbers
from clipshard.records.spans import Span

_FIRST_FRAME = Span(Fraction(0), Fraction(1), "frames")


@dataclass
class Findings:
    """`facts` are by the video's path, and `faults` by clip id."""

    facts: dict[str, VideoFacts] = field(default_factory=dict)
    faults: dict[str, Fault] = field(default_factory=dict)

    def facts_of(self, entry: PlannedClip) -> VideoFacts | None:
        file = entry.rows[0].file
        return self.facts.get(file.path) if file else None


def seconds_of(span: Span, facts: VideoFacts) -> tuple[float, float]:
    """The span's start and end in seconds. The end is not cut to the video's."""
    scale = (facts.frame_rate or 1) if span.unit == "frames" else 1
    return float(span.start) / scale, facts.seconds if span.end is None else float(span.end) / scale


def probe_catalog(catalog: Catalog, options: Options, threads: int) -> Findings:
    by_video = defaultdict(list)
    for entry in catalog.entries:
        file = entry.rows[0].file
        by_video[file.path if file else entry.id].append(entry)
    waiting: queue.SimpleQueue[list[PlannedClip] | None] = queue.SimpleQueue()
    threads = max(1, min(threads, len(by_video)))
    for item in [*by_video.values(), *[None] * threads]:
        waiting.put(item)
    findings, stop = Findings(), threading.Event()

    def tick() -> None:
        if stop.is_set():
            raise CancelledError

    def work() -> None:
        with Decoder() as decoder:
            prober = _Prober(decoder, tick, catalog, options, findings)
            while not stop.is_set() and (entries := waiting.get()):
                prober.look_at(entries)

    with ThreadPoolExecutor(threads) as pool:
        try:
            for future in as_completed([pool.submit(work) for _ in range(threads)]):
                future.result()
        finally:
            stop.set()
    return findings


@dataclass
class _Prober:
    decoder: Decoder
    tick: Tick
    catalog: Catalog
    options: Options
    findings: Findings

    def look_at(self, entries: Sequence[PlannedClip]) -> None:
        """The entries are the clips of one video, or one clip that has none."""
        file = entries[0].rows[0].file
        facts = self.decoder.probe(file, self.options, self.tick) if file else None
        if isinstance(facts, Fault):
            self.findings.faults |= {entry.id: facts for entry in entries}
            return
        if file and facts:
            self.findings.facts[file.path] = facts
            self._try_late_spans(
                DecodeRequest(video=file, spans=(), options=self.options), entries, facts
            )
        first = None
        if file and any(map(needs_frame_numbers, entries)):
            request = DecodeRequest(
                video=file, spans=(_FIRST_FRAME,), options=self._cheap(), number_frames=True
            )
            *_, first = self.decoder.decode(request, self.tick)
        for entry in entries:
            self._try_values(entry, first if isinstance(first, Part) else None)

    def _try_late_spans(
        self, request: DecodeRequest, entries: Sequence[PlannedClip], facts: VideoFacts
    ) -> None:
        """A header's duration may be wrong, so only the decoder can say that a span is empty."""
        late = [
            entry
            for entry in entries
            if entry.span.start and seconds_of(entry.span, facts)[0] >= facts.seconds - 0.5
        ]
        spans = tuple(shorten(entry.span, facts, seconds=1) for entry in late)
        request = replace(request, spans=spans, options=self._cheap())
        for answer in self.decoder.decode(request, self.tick):
            if isinstance(answer, Refusal):
                self.findings.faults[late[answer.span].id] = answer.fault

    def _try_values(self, entry: PlannedClip, first: Part | None) -> None:
        try:
            names = self.catalog.names.frame_classes
            values = ClipValues(entry, self.catalog.schema, names, self.options)
            if first is not None:
                values.for_frames(first.timestamps_us, first.source_frames, first.source_length)
        except FaultError as error:
            self.findings.faults.setdefault(entry.id, error.fault)

    def _cheap(self) -> Options:
        return replace(self.options, num_frames=None, fps=None, audio=None, encoding="jpeg")


def shorten(span: Span, facts: VideoFacts, *, seconds: int) -> Span:
    """At most the span's first `seconds`."""
    length = max(1, round(seconds * facts.frame_rate)) if span.unit == "frames" else seconds
    return replace(span, end=min(span.start + length, span.end or span.start + length))
