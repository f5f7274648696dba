"""Finds the clips that one of their further streams does not cover."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from clipshard.errors import Fault
from clipshard.manifests.finder import FOOTAGE_SUFFIXES, suffix_of
from clipshard.media.messages import DecodeRequest, VideoFacts
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.planning.clips import PlannedClip
from clipshard.records.codecs.base import Tick
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.spans import Span


@dataclass(frozen=True)
class CoverageProber:
    """For clips that share their streams, whose `facts` these are.

    Headers only pick the clips to try, and the decoder has the last word.
    """

    decoder: Decoder
    tick: Tick
    options: Options
    facts: Mapping[str, VideoFacts]

    def faults(self, clips: Sequence[PlannedClip]) -> Iterator[tuple[str, Fault]]:
        """Each with its clip's id."""
        early = sorted(filter(self._may_start_early, clips), key=lambda c: self._bounds(c)[0])
        yield from self._until_one_fits(early, self._head)
        late = sorted(filter(self._may_end_late, clips), key=lambda c: -self._bounds(c)[1])
        yield from self._until_one_fits(late, self._tail)

    def _until_one_fits(
        self, clips: Sequence[PlannedClip], edge_of: Callable[[Span], Span]
    ) -> Iterator[tuple[str, Fault]]:
        every_frame = replace(self.options, fps=None, num_frames=None)
        for clip in clips:
            if not (fault := self._try(clip, edge_of(clip.span), every_frame)):
                return
            if fault.kind != "mismatch" or not self.options.takes_every_frame:
                fault = self._try(clip, clip.span, self.options)  # which may skip those frames
            if fault:
                yield clip.id, fault

    def _try(self, clip: PlannedClip, span: Span, options: Options) -> Fault | None:
        assert clip.file
        bare = replace(options, audio=None, fill_silence=False, flow=False)
        cheap = replace(bare, encoding="none", trust_videos=False)
        in_step = clip.episode is not None
        request = DecodeRequest(clip.file, (span,), cheap, streams=clip.streams, in_step=in_step)
        answers = self.decoder.decode(request, self.tick)
        return next(iter([each for _, each in answers if isinstance(each, Fault)]), None)

    def _may_start_early(self, clip: PlannedClip) -> bool:
        return any(self._bounds(clip)[0] + offset < 0 for _, offset in clip.streams.values())

    def _may_end_late(self, clip: PlannedClip) -> bool:
        """The length of images and arrays is not known, since they may take the video's rate."""
        end = self._bounds(clip)[1] - 0.5 / self._video.frame_rate
        return any(
            suffix_of(file.path) not in FOOTAGE_SUFFIXES
            or not self._video.seconds
            or end + offset > self.facts[name].seconds
            for name, (file, offset) in clip.streams.items()
        )

    def _bounds(self, clip: PlannedClip) -> tuple[float, float]:
        start, end = self._video.locate(clip.span)
        return start, min(end, self._video.seconds or end)

    def _head(self, span: Span) -> Span:
        end = span.start + self._in_unit(1, span)
        return replace(span, end=min(end, span.end or end))

    def _tail(self, span: Span) -> Span:
        end = self._in_unit(self._video.seconds, span)
        start = min(end, span.end or end) - self._in_unit(1, span)
        return replace(span, start=max(span.start, start))

    def _in_unit(self, seconds: float, span: Span) -> Fraction:
        is_frames = span.unit == "frames"
        return Fraction(math.ceil(seconds * self._video.frame_rate) if is_frames else seconds)

    @property
    def _video(self) -> VideoFacts:
        return self.facts[FIRST_STREAM]
