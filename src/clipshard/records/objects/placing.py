"""Which objects are on which of a video's frames, and where."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.records.parts import SourceVideo
from clipshard.records.spans import MICROSECONDS, slack_us
from .fitting import check_places, check_setting
from .sampling import Numbers, Sampling
from .tracks import Clock, Interpolation, Tracks

_TRIMMED = "{{clips}} ended before the first annotation, and got taken for a copy from {:g} s on"
_ONE_PAST = "{clips} had annotations on the frame after the video's last, which were left out"
_CROWDED = (
    "{clips} had an object at several times within one frame; the nearest to the frame's start "
    "was kept"
)
_UNTRACKED = "{clips} had objects with no track, whose gaps --interpolate cannot fill"


class Sightings(NamedTuple):
    """Objects on some frames, by frame and then by track.

    Each is on the frame at `places` among those, and follows from the key frame `keys`.
    """

    places: Numbers
    keys: Numbers


class Placement:
    """A video's tracks on its frames. Raises `FaultError` if they were not made on that video.

    Attributes:
        tracks: Without the key frames that are not used.
        is_annotated: For each of the video's frames.
    """

    def __init__(
        self, tracks: Tracks, video: SourceVideo, interpolates: bool, min_score: float | None
    ) -> None:
        self.remarks = set(check_setting(tracks.setting, video))
        check_places(tracks, video)
        self._video, self._length = video, len(video.times_us)
        self._clock, setting = tracks.setting.clock, tracks.setting
        self._start = self._trimmed_start(tracks)
        self._check_end(tracks)
        self.is_annotated = np.full(self._length, setting.annotated is None)
        marked = self._frames_at(np.append(tracks.at, setting.annotated or ()))
        self.is_annotated[marked[(marked >= 0) & (marked < self._length)]] = True
        if min_score is not None:
            tracks = _confident(tracks, min_score)
        self.tracks = tracks = self._one_a_frame(tracks)
        self._first = first = self._frames_at(tracks.at)
        has_next = np.diff(tracks.track, append=-1) == 0
        is_filled = interpolates and not setting.states_gaps
        is_tracked = tracks.track_ids[tracks.track] >= 0
        if is_filled and not is_tracked.all():
            self.remarks.add(_UNTRACKED)
        fills = is_filled & has_next & is_tracked
        link = np.where(
            fills & (tracks.link == Interpolation.NONE), Interpolation.LINEAR, tracks.link
        )
        after = np.where(has_next, np.roll(first, -1), self._length + 1)
        stop = np.where(link == Interpolation.NONE, np.minimum(first + 1, after), after)
        self._stop = np.where(tracks.is_absent, first, stop)
        self._moves = (link == Interpolation.LINEAR) & has_next & ~tracks.is_absent
        # A tool interpolates on its own clock; a gap in a table is filled by the frames' times.
        self._goes_by_time = self._clock is not Clock.FRAMES or is_filled
        if interpolates:
            self.is_annotated |= self._covered()

    def find(self, frames: Numbers) -> Sightings:
        """The objects on those frames, whose numbers ascend and may repeat."""
        keys, starts, counts = self._reach(frames)
        places = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
        order = np.argsort(places, kind="stable")
        order = order[self.is_annotated[frames[places[order]]]]
        return Sightings(places[order], np.repeat(keys, counts)[order])

    def count(self, frames: Numbers) -> int:
        """At most so many would `find` give."""
        return int(self._reach(frames)[2].sum())

    def is_key_frame(self, keys: Numbers, frames: Numbers) -> NDArray[np.bool_]:
        return np.asarray(self._first[keys] == frames)

    def interpolate(
        self, column: NDArray[np.float32], keys: Numbers, frames: Numbers
    ) -> NDArray[np.float32]:
        """A column of `tracks` for those sightings, which are on those frames."""
        now = self._video.times_us[frames] / MICROSECONDS if self._goes_by_time else frames
        # A key frame's time may lie just after the start of the frame that it is on.
        slack = slack_us(self._video.frame_rate) / MICROSECONDS if self._goes_by_time else 0
        is_early = (now < self._moment(keys) - slack) & self._moves[keys - 1]
        before = keys - is_early
        after = before + self._moves[before]
        start, end = self._moment(before), self._moment(after)
        is_between = (after > before) & (now > start + slack)
        share = np.divide(now - start, end - start, out=np.zeros(len(keys)), where=is_between)
        share = share.clip(0, 1).reshape(-1, *[1] * (column.ndim - 1))
        mixed = column[before] + share * (column[after] - column[before])
        is_known = ~np.isnan(mixed) | ~self.is_key_frame(keys, frames).reshape(share.shape)
        return np.where(is_known, mixed, column[keys]).astype(np.float32)

    def is_passed_over(self, sampling: Sampling) -> bool:
        """Whether a track, or the annotating itself, comes and goes between the frames taken."""
        if sampling.takes_all:
            return False
        found, marked = self.find(sampling.near), np.flatnonzero(self.is_annotated[sampling.near])
        tracks = np.pad(self.tracks.track[found.keys].astype(np.int64) + 1, (0, len(marked)))
        return any(map(len, sampling.lost(np.append(found.places, marked), tracks)))

    def _reach(self, frames: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """The key frames that bear on those frames, each with its first place and how many."""
        keys = np.flatnonzero((self._first <= frames[-1]) & (self._stop > frames[0]))
        starts = frames.searchsorted(self._first[keys])
        return keys, starts, frames.searchsorted(self._stop[keys]) - starts

    def _moment(self, keys: Numbers) -> NDArray[np.float64]:
        if self._clock is Clock.FRAMES and self._goes_by_time:
            return self._edges_us[self._first[keys]] / MICROSECONDS
        return self.tracks.at[keys] - self._start

    @property
    def _edges_us(self) -> Numbers:
        """When each frame starts, and then two more frames would."""
        video = self._video
        return np.append(video.times_us, video.end_us + np.arange(2) * video.step_us)

    def _frames_at(self, moments: NDArray[np.float64]) -> Numbers:
        """A moment after the video's end gives its length, or more."""
        if self._clock is Clock.FRAMES:
            return moments.astype(np.int64)
        times, edges = (moments - self._start) * MICROSECONDS, self._edges_us
        if self._clock is Clock.NEAREST:
            nearest = np.searchsorted((edges[:-1] + edges[1:]) / 2, times)
            is_in_last = times < self._video.end_us - slack_us(self._video.frame_rate)
            return np.where(is_in_last, nearest.clip(None, self._length - 1), nearest)
        return edges.searchsorted(times + slack_us(self._video.frame_rate), "right") - 1

    def _trimmed_start(self, tracks: Tracks) -> float:
        start = tracks.setting.trimmed_start
        first = np.append(tracks.at, tracks.setting.annotated or ()).min(initial=np.inf)
        if not start or not max(start, self._video.end_us / MICROSECONDS) <= first < np.inf:
            return 0
        self.remarks.add(_TRIMMED.format(start))
        return start

    def _check_end(self, tracks: Tracks) -> None:
        """Tools and decoders can differ by one frame over a video's length, and by no more."""
        frames = np.where(tracks.is_absent, 0, self._frames_at(tracks.at))
        if (is_late := frames > self._length).any():
            key = int(np.flatnonzero(is_late)[tracks.at[is_late].argmin()])
            at, seconds = tracks.at[key], self._video.end_us / MICROSECONDS + self._start
            where = f"is at {at:.3f} s, and the video ends at {seconds:.3f} s"
            if self._clock is Clock.FRAMES:
                where = f"is on frame {at:,.0f}, from 0, and the video has {self._length:,} frames"
            raise FaultError("mismatch", f"the annotation of {tracks.source_of(key)} {where}")
        if (frames == self._length).any():
            self.remarks.add(_ONE_PAST)

    def _one_a_frame(self, tracks: Tracks) -> Tracks:
        """Where unlinked key frames of a track are closer than frames, the nearest stays."""
        if self._clock is Clock.FRAMES or tracks.setting.states_gaps:
            return tracks
        frames = self._frames_at(tracks.at).clip(0, self._length)
        distance = abs((tracks.at - self._start) * MICROSECONDS - self._edges_us[frames])
        order = np.lexsort((distance, frames, tracks.track))
        is_first = (
            np.diff(tracks.track[order], prepend=-1) | np.diff(frames[order], prepend=-1)
        ) != 0
        if is_first.all():
            return tracks
        self.remarks.add(_CROWDED)
        return tracks.take(np.sort(order[is_first]))

    def _covered(self) -> NDArray[np.bool_]:
        size = self._length + 1
        opened, closed = (
            np.bincount(edge.clip(0, self._length), minlength=size)
            for edge in (self._first, self._stop)
        )
        return np.cumsum(opened - closed)[:-1] > 0


def _confident(tracks: Tracks, min_score: float) -> Tracks:
    least = np.float32(min_score)
    points = np.where((tracks.point_scores < least)[..., None], np.float32("nan"), tracks.points)
    is_empty = np.isnan(tracks.boxes).all(1) & np.isnan(points).all((1, 2)) & ~tracks.is_absent
    return replace(tracks, points=points).take(np.flatnonzero(~(tracks.scores < least) & ~is_empty))
