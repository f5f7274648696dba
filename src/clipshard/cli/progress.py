"""Shows a build's progress: a live bar on a terminal, and a line now and then elsewhere."""

import shutil
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TextIO

from clipshard.units import format_duration

if TYPE_CHECKING:
    from clipshard.pipeline import Progress

_BAR_WIDTH = 24
_SECONDS_A_REDRAW = 0.1
_SECONDS_A_LINE = 5  # at first; lines come less often as a job goes on
_MOST_SECONDS_A_LINE = 60


class ProgressDisplay:
    def __init__(self, stream: TextIO, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream, self._clock = stream, clock
        self._is_live = stream.isatty()
        self._started: float | None = None
        self._due = 0.0
        self._drawn = self._resumed = 0
        self._has_shown_end = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            self._write("\r" + " " * self._drawn + "\r")

    def show(self, progress: "Progress") -> None:
        now = self._clock()
        if self._started is None or progress.resumed > self._resumed:  # checking is not decoding
            self._started, self._resumed = now, progress.resumed
        is_end = progress.done >= progress.total
        if (now < self._due and not is_end) or self._has_shown_end:
            return
        self._has_shown_end, seconds = is_end, now - self._started
        text = _describe(progress, seconds)
        if self._is_live:
            self._due = now + _SECONDS_A_REDRAW
            self._redraw(text, progress.done / progress.total)
        else:
            self._due = now + min(_MOST_SECONDS_A_LINE, max(_SECONDS_A_LINE, seconds / 10))
            self._write(text + "\n")

    def _redraw(self, text: str, share: float) -> None:
        columns = shutil.get_terminal_size().columns - 1
        width = min(_BAR_WIDTH, columns - len(text) - 3)
        bar = f"[{'#' * round(min(1, share) * width):.<{width}}] " if width > 4 else ""
        line = (bar + text)[:columns].ljust(min(self._drawn, columns))
        self._drawn = len(line)
        self._write("\r" + line)

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def _describe(progress: "Progress", seconds: float) -> str:
    parts = [f"{progress.done:,}/{progress.total:,} clips"]
    if progress.frames and seconds:
        parts.append(f"{progress.frames / seconds:,.0f} frames/s")
    parts.append(f"{progress.rejected:,} rejected")
    if (made := progress.done - progress.resumed) and progress.done < progress.total:
        parts.append(f"{format_duration((progress.total - progress.done) * seconds / made)} left")
    return ", ".join(parts)
