"""Looks at every video and side file of a catalog, with a decoder on each thread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from clipshard.columnar import batched, grouped, numbers
from clipshard.errors import Fault, FaultError
from clipshard.manifests.episode_columns import EpisodeColumn
from clipshard.media.messages import DecodeRequest, VideoFacts
from clipshard.media.streams import describe_stream
from clipshard.media.worker.decoder import Decoder
from clipshard.media.worker.threads import work_through
from clipshard.options import Options
from clipshard.planning.catalog import Catalog
from clipshard.planning.clips import PlannedClip
from clipshard.planning.job import Job
from clipshard.planning.signals import load_signals
from clipshard.records.codecs.base import Tick
from clipshard.records.parts import DecodedPart
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.spans import MICROSECONDS, Span
from clipshard.records.writing.assembling import assemble_run
from clipshard.records.writing.drafts import RecordAssembler
from clipshard.storage import File
from .findings import Findings
from .streams import CoverageProber

SAMPLE_SECONDS = 12  # that are converted of a clip; above the ten of the usual trimmed one

_FIRST_FRAME = Span(Fraction(0), Fraction(1), "frames")
_RECENT = 4096


def probe_catalog(catalog: Catalog, options: Options, threads: int) -> Findings:
    order, sizes = grouped(catalog.clips.footage())
    findings, recent = Findings(catalog.clips), dict[tuple[str, File], VideoFacts]()

    def look_at(video: Sequence[tuple[int, PlannedClip]], decoder: Decoder, tick: Tick) -> None:
        indices, clips = zip(*video, strict=True)
        _Prober(decoder, tick, catalog, options, findings, recent).look_at(indices, clips)

    numbered = zip(numbers(order), catalog.clips.at(order), strict=True)
    work_through(batched(numbered, sizes), look_at, threads)
    return findings


@dataclass
class _Prober:
    """`recent` has facts by stream and file, since other clips may share some streams."""

    decoder: Decoder
    tick: Tick
    catalog: Catalog
    options: Options
    findings: Findings
    recent: dict[tuple[str, File], VideoFacts]

    def look_at(self, indices: Sequence[int], clips: Sequence[PlannedClip]) -> None:
        """Takes all the clips with the same streams, or a single clip that has no video."""
        file = clips[0].file
        if clips[0].gone_file:
            self._try_copies(clips)
            return
        if isinstance(facts := self._probe(clips[0]), Fault):
            self.findings.faults.update({clip.id: facts for clip in clips})
            return
        if file:
            self.findings.add(indices, facts)
            self._try_late_spans(file, clips, facts[FIRST_STREAM])
            self._try_episode_ends(clips, facts[FIRST_STREAM])
            left = [clip for clip in clips if clip.id not in self.findings.faults]
            prober = CoverageProber(self.decoder, self.tick, self.options, facts)
            self.findings.faults.update(prober.faults(left))
        first: DecodedPart | Fault | None = None
        for clip in clips:
            try:
                assembler = RecordAssembler(
                    replace(clip, span=_FIRST_FRAME), self.catalog, self.options
                )
                if file and assembler.needs_frame_numbers:
                    first = first or self._first_frame(file)
                    if isinstance(first, DecodedPart):
                        assembler.assemble(first)
                        if remarks := assembler.placing_remarks(first):
                            self.findings.remarks[clip.id] = remarks
                self._try_signals(clip, facts.get(FIRST_STREAM))
            except FaultError as error:
                self.findings.faults.setdefault(clip.id, error.fault)

    def _try_signals(self, clip: PlannedClip, facts: VideoFacts | None) -> None:
        if facts and facts.seconds:
            start, end = facts.locate(clip.span)
            for signal in load_signals(clip, self.catalog.schema, self.options).values():
                signal.check(start, min(end, facts.seconds))

    def _probe(self, clip: PlannedClip) -> dict[str, VideoFacts] | Fault:
        if len(self.recent) > _RECENT:
            self.recent.clear()
        found = {}
        for name, file in clip.files.items():
            facts = self.recent.get((name, file)) or self.decoder.probe(
                file, self.options.of_stream(name), self.tick
            )
            if isinstance(facts, Fault):
                named = Fault(facts.kind, f"{describe_stream(name, file)}: {facts.reason}")
                return facts if name == FIRST_STREAM else named
            found[name] = self.recent[name, file] = facts
        return found

    def _try_copies(self, clips: Sequence[PlannedClip]) -> None:
        """With no video to look at, the first record of each copy shows whether it is enough."""
        for clip in clips:
            self.tick()
            _, result = next(assemble_run({0: clip}, self.catalog, self.decoder, Job(self.options)))
            if isinstance(result, Fault):
                self.findings.faults[clip.id] = result

    def _try_late_spans(self, file: File, clips: Sequence[PlannedClip], facts: VideoFacts) -> None:
        """A header's duration may be wrong, so only the decoder can say that a span is empty."""
        last = facts.seconds - 0.5
        late = [clip for clip in clips if clip.span.start and facts.locate(clip.span)[0] >= last]
        spans = tuple(shorten(clip.span, facts, seconds=1) for clip in late)
        request = DecodeRequest(file, spans, self._cheap())
        for span, result in self.decoder.decode(request, self.tick):
            if isinstance(result, Fault):
                self.findings.faults[late[span].id] = result

    def _try_episode_ends(self, clips: Sequence[PlannedClip], facts: VideoFacts) -> None:
        """Converts the end of each episode whose video, by its header, ends apart from its rows."""
        for clip in clips:
            tables = (it for it in clip.extras.values() if isinstance(it, EpisodeColumn))
            if clip.copy or not (table := next(tables, None)):
                continue
            end = min(facts.locate(clip.span)[1], facts.seconds)
            if not table.times(clip.span).may_end_at(round(end * MICROSECONDS)):
                span = replace(clip.span, start=max(clip.span.start, Fraction(int(end) - 1)))
                late = {0: replace(clip, span=span)}
                for _, result in assemble_run(late, self.catalog, self.decoder, Job(self.options)):
                    if isinstance(result, Fault):
                        self.findings.faults.setdefault(clip.id, result)

    def _first_frame(self, file: File) -> DecodedPart | Fault:
        request = DecodeRequest(file, (_FIRST_FRAME,), self._cheap(), number_frames=True)
        return list(self.decoder.decode(request, self.tick))[-1][1]

    def _cheap(self) -> Options:
        silent = replace(self.options, audio=None, fill_silence=False)
        return replace(silent, num_frames=None, fps=None, encoding="jpeg", trust_videos=False)


def shorten(span: Span, facts: VideoFacts, *, seconds: int) -> Span:
    """At most the span's first `seconds`."""
    length = max(1, round(seconds * facts.frame_rate)) if span.unit == "frames" else seconds
    return replace(span, end=min(span.start + length, span.end or span.start + length))
