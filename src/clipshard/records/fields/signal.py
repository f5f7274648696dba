"""A sensor's readings, from a `--signal` column, interpolated at each frame's time.

It is stored and read as a frame tensor of float32 `[T, D]`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.records.numbers import required
from clipshard.records.parts import DecodedPart
from clipshard.records.spans import MICROSECONDS
from clipshard.text import abridge
from .frame_tensor import StepArrays

_LEAST_GAP_SECONDS, _LEAST_GAP_STEPS = 0.5, 10  # a pause is a gap if it is longer than both
_EPOCH_SECONDS = 1e8  # a later time is a date
_UNIX_SECONDS = 1e9, 1e10  # the years 2001 to 2286


class Channel(NamedTuple):
    """A column's readings. `times` are seconds that never fall, and usually `step` apart."""

    times: NDArray[np.float64]
    values: NDArray[np.float32]
    step: float

    def at(self, times: NDArray[np.float64], slack: float) -> NDArray[np.float64]:
        """NaN for the `times` that lie more than `slack` outside its own."""
        if not len(self.times):
            return np.full(len(times), np.nan)
        first, last = self.times.searchsorted([times.min(), times.max()], "right")
        near = slice(max(0, first - 1), last + 1)
        is_inside = (times >= self.times[0] - slack) & (times <= self.times[-1] + slack)
        return np.where(is_inside, np.interp(times, self.times[near], self.values[near]), np.nan)

    def has_gap_at(self, times: NDArray[np.float64]) -> bool:
        if len(self.times) < 2:
            return False
        before = self.times[(self.times.searchsorted(times, "right") - 1).clip(0)]
        after = self.times[self.times.searchsorted(times).clip(max=len(self.times) - 1)]
        longest = max(_LEAST_GAP_SECONDS, _LEAST_GAP_STEPS * self.step)
        return bool((after - before > longest).any())


@dataclass(kw_only=True)
class ClipSignal:
    """The table at `path`, in which a clip's video starts at `offset` seconds.

    `has_unit` says that the table states the unit of its times. `remarks` say what the clip "had".
    These and `has_values` grow as its parts are cut. A clip that `is_excerpt` is only the start of
    its row's span, as `check` tries it, so the table need not reach it.
    """

    name: str
    path: str
    channels: Sequence[Channel]
    offset: float
    has_unit: bool
    is_excerpt: bool
    remarks: set[str] = field(default_factory=set)
    has_values: bool = False
    start: float | None = None

    def cut(self, part: DecodedPart) -> NDArray[np.float32]:
        seconds = np.array(part.timestamps_us) / MICROSECONDS
        times, slack = seconds + self.offset, (part.slack_us + 1) / MICROSECONDS
        values = np.stack([each.at(times, slack) for each in self.channels], 1).astype(np.float32)
        self.start = seconds[0] if self.start is None else min(self.start, seconds[0])
        self.has_values |= not np.isnan(values).all()
        if np.isnan(values).any():
            self.remarks.add("frames with no reading before or after them, which are NaN")
        if any(each.has_gap_at(times) for each in self.channels):
            self.remarks.add("frames in a long gap between readings, which was interpolated")
        if part.is_last and not self.is_excerpt:
            if not self.has_values:
                raise self._missed(self.start, seconds[-1])
            self._check_unit(part.end_us / MICROSECONDS)
        return values

    def check(self, start: float, end: float) -> None:
        """Raises what `cut` would for a clip of those seconds of the video, without its frames."""
        first, last = self._extent
        if last < start + self.offset or first > end + self.offset:
            raise self._missed(start, end)
        self._check_unit(end)

    @property
    def _extent(self) -> tuple[float, float]:
        filled = [each.times for each in self.channels if len(each.times)]
        return min(times[0] for times in filled), max(times[-1] for times in filled)

    def _missed(self, start: float, end: float) -> FaultError:
        first, last = self._extent
        advice = f"give the table's second at which the video starts in a column {self.name}_offset"
        if first > _EPOCH_SECONDS and not self.offset:
            advice = f"those are dates, so {advice}"
        if not self.has_unit:
            advice += ", and any other unit than seconds in the column's name, as in time_ms"
        return FaultError(
            "mismatch",
            f"{self.name} ({self.path}) runs from {first:.13g} to {last:.13g} s, and misses all "
            f"the clip's frames, at {start + self.offset:.13g} to {end + self.offset:.13g} s; "
            f"{advice}",
        )

    def _check_unit(self, end: float) -> None:
        """Milliseconds do overlap the video, as a slow and very long log.

        They count from 0 or from an offset in milliseconds, so only the rest of the log tells.
        """
        densest = max(self.channels, key=lambda each: len(each.times))
        if self.has_unit or len(densest.times) < 20 or densest.step < 0.5:
            return
        last, (earliest, latest) = densest.times[-1], _UNIX_SECONDS
        is_unix_time = earliest <= last < latest and densest.step < 100
        if last - self.offset > 500 * end and not is_unix_time:
            also = f", and the offset's {self.name}_offset_ms," * bool(self.offset)
            raise FaultError(
                "mismatch",
                f"{self.name} ({self.path}) has times up to {last:.13g}, {densest.step:.4g} apart, "
                f"for a clip that ends at {end:.4g} s; name their column time_ms{also} if they "
                "are milliseconds, or time_s if they are seconds",
            )


@dataclass(frozen=True, kw_only=True)
class Signal(StepArrays):
    """`channels` has the name of each of the D columns."""

    kind = "signal"
    format_version = 2
    channels: tuple[str, ...]

    @classmethod
    def of(cls, name: str, channels: Sequence[str]) -> Self:
        return cls(name=name, dtype="float32", shape=(len(channels),), channels=tuple(channels))

    @property
    def likely_bytes_a_frame(self) -> int:
        return self.bytes_a_frame

    def load(self, given: Any) -> Any:
        return required(self.name, given)

    def cut(self, loaded: ClipSignal, part: DecodedPart) -> NDArray[np.float32]:
        return loaded.cut(part)

    def recall(self, loaded: ClipSignal, earlier: DecodedPart) -> None:
        if not loaded.has_values:
            loaded.cut(earlier)

    def remarks_so_far(self, loaded: ClipSignal) -> Iterable[str]:
        return (f"In the signal {self.name}, {{clips}} had {each}" for each in loaded.remarks)

    def check(self, value: NDArray[np.float32], frames: int) -> str | None:
        if self.shape != (names := len(self.channels),):
            return f"has {self.name} of shape {self.shape}, and dataset.json names {names} channels"
        return super().check(value, frames)

    @property
    def meaning(self) -> str:
        return f"a signal, {super().meaning}: {abridge(self.channels, 12)}"
