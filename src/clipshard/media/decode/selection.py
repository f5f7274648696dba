"""Which frames a clip takes. All times are microseconds from the video's first frame."""

from fractions import Fraction
from typing import Self

from clipshard.media.timing import FOREVER, FrameTable
from clipshard.options import Options
from clipshard.records.spans import MICROSECONDS, Span, slack_us, to_microseconds

_SPARSE_STEP_US = 10 * MICROSECONDS


class Selection:
    """The frames with `low_us <= time < high_us`: each once, or once for each tick that it covers.

    A tick is a sampling time of `fps` or `num_frames`.
    `start_us` and `end_us` are the span's own bounds; the end is `FOREVER` if it has none.
    Times within `slack_us` count as equal, except at bounds that are exact: those of frames.
    """

    def __init__(self, start_us: int, end_us: int, frame_rate: Fraction, *, is_exact: bool) -> None:
        self.start_us, self.end_us = start_us, end_us
        self.slack_us = slack_us(frame_rate)
        margin_us = 0 if is_exact else self.slack_us
        self.low_us, self.high_us = start_us - margin_us, end_us - margin_us
        self.rate: Fraction | None = None
        self.is_sparse = False
        self._most_ticks = FOREVER
        self._is_counted = False
        self._origin = self._step = self._unit = 1  # tick k is at (origin + k step) / unit

    @classmethod
    def of(cls, span: Span, table: FrameTable | None, frame_rate: Fraction) -> Self:
        """Every frame of the span. An instant, or a span in frames, needs the video's `table`."""
        if span.is_instant and table is not None:
            time_us = to_microseconds(span.start)
            shown_us = int(table.times_us[table.numbers_at([time_us + slack_us(frame_rate)])[0]])
            selection = cls(shown_us, max(shown_us, time_us) + 1, frame_rate, is_exact=True)
            selection._most_ticks = 1
            return selection
        if span.unit == "seconds":
            start_us = min(to_microseconds(span.start), FOREVER)
            end_us = FOREVER if span.end is None else min(to_microseconds(span.end), FOREVER - 1)
            return cls(start_us, end_us, frame_rate, is_exact=False)
        assert table is not None
        times, start = table.times_us, int(span.start)
        start_us = int(times[start]) if start < len(times) else FOREVER
        if span.end is not None and span.end < len(times):
            end_us = int(times[int(span.end)])
        elif span.end == len(times) and table.lost_us > times[-1]:
            end_us = table.lost_us
        else:
            end_us = FOREVER if span.end is None else FOREVER - 1
        return cls(start_us, end_us, frame_rate, is_exact=True)

    def sample(self, options: Options, video_end_us: int) -> None:
        """Applies `fps` or `num_frames`. Only the second uses `video_end_us`."""
        if options.fps is not None:
            self._set_ticks(Fraction(self.start_us), MICROSECONDS / options.fps)
            self._most_ticks = max(1, self._ticks_before(self.end_us - self.slack_us))
        elif options.num_frames is not None:
            length_us = max(1, min(self.end_us, video_end_us) - self.start_us)
            step = Fraction(length_us, options.num_frames)
            self._set_ticks(self.start_us + step / 2, step)
            self._most_ticks, self._is_counted = options.num_frames, True

    def taken_by(self, end_us: int, *, is_last: bool) -> int:
        """How many ticks fall before a frame's `end_us`. `is_last` marks the video's last frame."""
        if end_us >= self.high_us or (is_last and self._is_counted):
            return self._most_ticks
        return max(is_last, self._ticks_before(end_us - self.slack_us))

    def may_take(self, previous_us: int, time_us: int, next_us: int) -> bool:
        """Whether the frame at `time_us` may be taken, given bounds on its neighbours' times."""
        if not self.low_us <= time_us < self.high_us:
            return False
        if self.rate is None:
            return True
        before = 0 if previous_us < self.low_us else self._ticks_before(time_us - self.slack_us)
        return self.taken_by(next_us, is_last=False) > before

    def tick_us(self, tick: int) -> int:
        """The time of tick number `tick`, or the span's end if there are fewer ticks."""
        if tick >= self._most_ticks:
            return self.high_us - 1
        return min((self._origin + tick * self._step) // self._unit, self.high_us - 1)

    def _set_ticks(self, origin: Fraction, step: Fraction) -> None:
        self.rate, self.is_sparse = MICROSECONDS / step, step >= _SPARSE_STEP_US
        self._unit = origin.denominator * step.denominator
        self._origin, self._step = int(origin * self._unit), int(step * self._unit)

    def _ticks_before(self, time_us: int) -> int:
        ticks = -((self._origin - time_us * self._unit) // self._step)
        return min(max(0, ticks), self._most_ticks)
