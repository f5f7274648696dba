"""Where one span of a scanned video is cut. Times are seconds from its first frame."""

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter

from clipshard.errors import Fault, FaultError
from clipshard.media.scan.results import VideoScan
from clipshard.options import Options
from clipshard.records.spans import MICROSECONDS, Span, end_slack_us, slack_us, to_microseconds

_frame_times_us = lru_cache(maxsize=16)(VideoScan.frame_times_us)


@dataclass(frozen=True)
class Division:
    """A span's `count` windows, which can be iterated once, and what they leave out.

    Attributes:
        dropped: The length of the rest, or of each short shot.
        lost: The end of the span that the video has lost, and why.
        overruns: Whether the span reaches past the end of a sound video.
    """

    windows: Iterable[Span]
    count: int
    dropped: list[Fraction]
    lost: tuple[Span, Fault] | None
    overruns: bool


def in_seconds(span: Span, scan: VideoScan) -> Span:
    """The same frames. Raises `FaultError` for frames whose numbers are not known."""
    if span.unit == "seconds":
        return span
    times_us = _frame_times_us(scan)
    known = len(times_us) - 1
    if scan.numbering_loss and (span.start >= known or (span.end or 0) > known):
        raise FaultError(scan.numbering_loss.kind, scan.numbering_loss.reason)

    def time_of(frame: Fraction) -> Fraction:
        past_end = max(Fraction(0), frame - known) / scan.frame_rate
        return _seconds(int(times_us[min(int(frame), known)]) + to_microseconds(past_end))

    return Span(time_of(span.start), None if span.end is None else time_of(span.end))


def overruns(span: Span, scan: VideoScan) -> bool:
    return to_microseconds(span.end or span.start) > scan.end_us + end_slack_us(scan.frame_rate)


def divide(span: Span, scan: VideoScan, options: Options) -> Division:
    """Cuts a span in seconds. Raises `FaultError` if the video has none of it."""
    length, leeway = _seconds(scan.end_us), _seconds(end_slack_us(scan.frame_rate))
    if span.start + leeway >= length:
        reason = f"the span starts past the video's end, at {float(length):.2f} s"
        fault = scan.loss or Fault("empty_span", reason)
        raise FaultError(fault.kind, fault.reason)
    is_long = overruns(span, scan)
    loss = scan.loss if is_long or span.end is None else None
    end = length if is_long or span.end is None else span.end
    if not isinstance(options.cut, Fraction):
        shots = list(_shots(span.start, end, scan))
        least = (options.min_seconds or 0) - leeway
        kept = [Span(start, stop) for start, stop in shots if stop - start >= least]
        short = [stop - start for start, stop in shots if stop - start < least]
        lost = (Span(length, span.end), loss) if loss else None
        return Division(kept, len(kept), short, lost, is_long and not loss)
    size, shift = options.cut, options.cut_shift or options.cut
    _refuse_if_finer_than_frames(size, shift, scan)
    # A file's times are rounded, and so are those that were taken from its frames.
    count = max(0, (end + leeway - span.start - size) // shift + 1)
    starts = (span.start + number * shift for number in range(count))
    following = span.start + count * shift
    rest = end - max(following, following - shift + size if count else 0)
    return Division(
        windows=(Span(start, min(start + size, span.end or start + size)) for start in starts),
        count=count,
        dropped=[rest] if not loss and (rest > leeway or not count) else [],
        lost=(Span(following, span.end), loss) if loss and _starts_in(span, following) else None,
        overruns=is_long and not loss,
    )


def _starts_in(span: Span, time: Fraction) -> bool:
    return span.end is None or time < span.end


def _shots(start: Fraction, end: Fraction, scan: VideoScan) -> Iterator[tuple[Fraction, Fraction]]:
    """Divides at the cuts that have one of the span's frames on each side."""
    assert scan.cuts_us is not None
    low_us, high_us = (to_microseconds(t) - slack_us(scan.frame_rate) for t in (start, end))
    first = bisect.bisect_left(scan.cuts_us, max(0, low_us), key=itemgetter(0))
    last = bisect.bisect_left(scan.cuts_us, high_us, key=itemgetter(1))
    return pairwise([start, *(_seconds(after) for _, after in scan.cuts_us[first:last]), end])


def _refuse_if_finer_than_frames(size: Fraction, shift: Fraction, scan: VideoScan) -> None:
    """Such clips would be empty, or have the same frames."""
    for flag, seconds in (("--cut", size), ("--cut-shift", shift)):
        if seconds * scan.frame_rate < Fraction(9, 10):  # 0.033 does for 1/30
            frame = f"one of its frames, which last {float(1 / scan.frame_rate):.3g} s"
            raise FaultError("mismatch", f"{flag} {float(seconds):g} is shorter than {frame}")


def _seconds(time_us: int) -> Fraction:
    return Fraction(time_us, MICROSECONDS)
