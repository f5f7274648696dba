"""What a dataset's pictures would take in each encoding, from short excerpts of a few clips."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from clipshard.errors import OptionError
from clipshard.media.messages import DecodeRequest, VideoFacts
from clipshard.media.sizes import stored_size
from clipshard.media.streams import stream_of, streams_of
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.pictures import Pictures
from clipshard.planning.clips import PlannedClip
from clipshard.planning.sizes import VideoSize
from clipshard.records.parts import DecodedPart
from clipshard.records.schema import FIRST_STREAM, Schema
from clipshard.records.spans import Span
from .findings import ProbedClips, StreamFacts, clip_seconds
from .probes import SAMPLE_SECONDS, shorten

COMPARED = ("jpeg", "source", "video", "png", "raw")

_ENCODED_CLIPS = 8  # of the sample; `source` takes them all, as it seldom decodes
# The most of an excerpt. Its frames are one group of `video`, and few of them need be images.
_FRAMES, _SECONDS, _PIXELS, _IMAGES = 32, 6, 30_000_000, 3
_LEAST_FRAMES = 8


class TriedClip(NamedTuple):
    """`facts` are by the build's options, and `as_source` by those of `--encoding source`."""

    clip: PlannedClip
    facts: StreamFacts
    as_source: StreamFacts


def with_encoding(options: Options, encoding: str) -> Options:
    """For its pictures alone, at that encoding's default size unless one was given."""
    is_sized = not options.given.isdisjoint(("size", "short_side"))
    size = options.size if is_sized else Options.parse({"encoding": encoding}).size
    bare = replace(options, audio=None, fill_silence=False, flow=False)
    return replace(bare, encoding=encoding, size=size, trust_videos=encoding == "source")


def guess_bytes(
    span: Span, seconds: float, facts: StreamFacts, schema: Schema, options: Options
) -> float:
    """The plan's figure for so many seconds from the span's start."""
    first = facts[FIRST_STREAM]
    seconds = max(seconds, 1 / _rate(first, options))
    return VideoSize.of(facts, options).bytes_of(seconds, schema, options, first.locate(span)[0])


def guess_total(clips: ProbedClips, schema: Schema, options: Options) -> float:
    """The plan's figure for all of those whole clips."""
    return sum(
        guess_bytes(span, clip_seconds(span, facts[FIRST_STREAM]), facts, schema, options)
        for span, facts in zip(clips.clips.spans(), clips.facts(), strict=True)
    )


def probe_as_source(
    clips: Iterable[tuple[PlannedClip, StreamFacts]], options: Options, decoder: Decoder
) -> Iterator[TriedClip]:
    own = with_encoding(options, "source")
    for clip, facts in clips:
        if options.encoding == "source":
            yield TriedClip(clip, facts, facts)
            continue
        found = {n: decoder.probe(file, own.of_stream(n)) for n, file in clip.files.items()}
        as_source = {name: each for name, each in found.items() if isinstance(each, VideoFacts)}
        if len(as_source) == len(found):
            yield TriedClip(clip, facts, as_source)


def count_fallbacks(videos: Iterable[StreamFacts]) -> tuple[int, dict[str, int]]:
    """The number of videos, and of those that `source` cannot store as they are, by cause."""
    causes = Counter(next(filter(None, (it.fallback for it in v.values())), "") for v in videos)
    return causes.total(), {cause: count for cause, count in causes.most_common() if cause}


@dataclass(frozen=True)
class EncodingTrials:
    """Scales the plan's guess for all the `clips` by what those of the `sample` really take."""

    clips: ProbedClips
    sample: Sequence[TriedClip]
    options: Options
    decoder: Decoder

    def picture_bytes(self) -> dict[str, float]:
        """For each encoding that the options allow, but for the chosen one."""
        encodings = {}
        for name in COMPARED:
            with suppress(OptionError):
                encodings[name] = with_encoding(self.options, name)
        encodings.pop(self.options.encoding, None)
        found = {}
        if source := encodings.pop("source", None):
            found = self._scaled(((s, self._as_source(s, source)) for s in self.sample), source)
        raw = with_encoding(self.options, "raw")
        some = self.sample[:_ENCODED_CLIPS]
        return found | self._scaled(((s, self._encoded(s, raw, encodings)) for s in some), raw)

    def _scaled(
        self, tried: Iterable[tuple[TriedClip, Mapping[str, float]]], options: Options
    ) -> dict[str, float]:
        """`tried` has the bytes of whole clips, by encoding, and `options` make the guesses."""
        taken, guessed = defaultdict[str, float](float), 0.0
        for (clip, facts, _), sizes in tried:
            guessed += _guess(clip.span, facts, options) if sizes else 0
            for name, size in sizes.items():
                taken[name] += size
        if not guessed:
            return {}
        total = guess_total(self.clips, Schema(), options)
        return {name: size * total / guessed for name, size in taken.items()}

    def _as_source(self, sampled: TriedClip, options: Options) -> dict[str, float]:
        """Packets cost nothing to gather, so they are taken from more than an excerpt."""
        clip, _, facts = sampled
        first, span, own = facts[FIRST_STREAM], clip.span, options
        has_depth = any(stream.is_depth for stream in streams_of(options))
        if has_depth or any(each.fallback for each in facts.values()):
            span, own = _excerpt(span, facts, options)
        elif not options.num_frames and clip_seconds(span, first) > SAMPLE_SECONDS:
            span = shorten(span, first, seconds=SAMPLE_SECONDS)
        if not (parts := self._decode(clip, span, own, encode=True)):
            return {}
        size = sum(frames.nbytes for part in parts for frames in part.streams.values())
        return {"source": size * _guess(clip.span, facts, options) / _guess(span, facts, own)}

    def _encoded(
        self, sampled: TriedClip, raw: Options, encodings: Mapping[str, Options]
    ) -> dict[str, float]:
        """One excerpt is decoded for them all."""
        clip, facts, _ = sampled
        if not (parts := self._decode(clip, *_excerpt(clip.span, facts, raw), encode=False)):
            return {}
        first = facts[FIRST_STREAM]
        frames = raw.num_frames or max(1, clip_seconds(clip.span, first) * _rate(first, raw))
        return {name: frames * _frame_bytes(parts, own) for name, own in encodings.items()}

    def _decode(
        self, clip: PlannedClip, span: Span, options: Options, *, encode: bool
    ) -> list[DecodedPart]:
        """Nothing if it meets a fault."""
        assert clip.file
        request = DecodeRequest(clip.file, (span,), options, encode=encode, streams=clip.streams)
        results = [result for _, result in self.decoder.decode(request)]
        parts = [each for each in results if isinstance(each, DecodedPart)]
        return parts if len(parts) == len(results) else []


def _rate(facts: VideoFacts, options: Options) -> float:
    return float(options.fps or facts.frame_rate)


def _guess(span: Span, facts: StreamFacts, options: Options) -> float:
    """Of the span's pictures alone."""
    return guess_bytes(span, clip_seconds(span, facts[FIRST_STREAM]), facts, Schema(), options)


def _excerpt(span: Span, facts: StreamFacts, options: Options) -> tuple[Span, Options]:
    """Some frames as far apart as the clip's, from past its opening, which may be a fade."""
    first = facts[FIRST_STREAM]
    whole = clip_seconds(span, first)
    if options.num_frames and whole:
        rate = Fraction(options.num_frames / whole).limit_denominator(10**6)
        options = replace(options, num_frames=None, fps=rate)
    pixels = sum(math.prod(stored_size(it.height, it.width, options)) for it in facts.values())
    frames = min(_FRAMES, max(_LEAST_FRAMES, _PIXELS // pixels))
    seconds = min(frames / _rate(first, options), max(_SECONDS, 1 / _rate(first, options)))
    if 0 < whole <= seconds or span.is_instant:
        return span, options
    start = first.locate(span)[0] + max(0.0, min(whole, SAMPLE_SECONDS) - seconds) / 2
    return Span(Fraction(start), Fraction(start + seconds)), options


def _frame_bytes(parts: Sequence[DecodedPart], options: Options) -> float:
    """Of one frame in all the streams."""
    size = 0.0
    for name in parts[0].streams:
        held = (part.streams[name] for part in parts)
        frames = [frame for each in held if isinstance(each, Pictures) for frame in each.frames]
        if (codec := stream_of(name, options).codec).is_intra:
            frames = frames[:: math.ceil(len(frames) / _IMAGES)]
        rate = parts[0].frame_rate
        encoded = codec.encode(Pictures(frames), quality=options.quality, frame_rate=rate)
        size += encoded.nbytes / encoded.count
    return size
