"""An observation's clock, which runs on through the videos that are queued in its first player."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from clipshard.errors import FaultError
from clipshard.manifests import paths
from clipshard.manifests.tables.table import Origin
from clipshard.manifests.tools.common.videos import VideoPlace
from clipshard.media.messages import VideoFacts
from clipshard.media.worker.decoder import Decoder

_LEEWAY = Fraction(1, 2)  # seconds by which programs differ on the length of one video


@dataclass(eq=False)
class Observation:
    """`videos` are in the order of play, and `lengths` has those that the file states.

    Old exports state only the `total`, and may not name the videos that have no events.
    """

    name: str
    videos: list[str] = field(default_factory=list)
    lengths: dict[str, Fraction] = field(default_factory=dict)
    total: Fraction | None = None
    offset: Fraction = Fraction(0)
    has_every_video: bool = True
    has_other_players: bool = False
    problem: str | None = None


class VideoStretch(NamedTuple):
    """Seconds of one video. An instant has no `end`."""

    video: str
    start: Fraction
    end: Fraction | None


class ObservationClock:
    """Measures the videos whose lengths it needs and the file does not state."""

    def __init__(
        self,
        origin: Origin,
        observation: Observation,
        places: Mapping[str, VideoPlace],
        decoder: Decoder,
    ) -> None:
        self._observation = observation
        videos, total = observation.videos, observation.total
        may_hide_one = not observation.has_every_video and total is not None
        self._lengths = [observation.lengths.get(video) for video in videos]
        for index, video in enumerate(videos if may_hide_one else videos[:-1]):
            if self._lengths[index] is None:
                self._lengths[index] = _measure(origin, places[video], decoder)
        known = [length for length in self._lengths if length is not None]
        self.hides_one = (
            may_hide_one
            and len(known) == len(videos)
            and (total or 0) - sum(known) > _LEEWAY * len(videos)
        )

    def stretches(self, start: Fraction, end: Fraction | None, named: str) -> list[VideoStretch]:
        """An event in each video that shows it. Raises `ValueError` if that cannot be told.

        `named` is the video in which the export says that it starts.
        """
        observation = self._observation
        start, end = start - observation.offset, None if end is None else end - observation.offset
        if start < 0:
            offset = f"{float(observation.offset):g}"
            raise ValueError(f"it starts before the video, as the time offset is {offset} s")
        found = list(self._divide(start, end, named))
        if observation.has_every_video:
            return found
        is_in_first = (end or start) <= (self._lengths[0] or 0) + _LEEWAY
        if (self.hides_one and not is_in_first) or not self._agrees(found[0], named):
            raise ValueError(
                "the lengths of the videos that the export names do not fit its times, so one is "
                "missing or changed; give the .boris project, or export again from BORIS 8 or later"
            )
        return found

    def _agrees(self, first: VideoStretch, named: str) -> bool:
        videos = self._observation.videos
        return named in ("", first.video) or (
            videos.index(named) + 1 == videos.index(first.video) and first.start < _LEEWAY
        )

    def _divide(self, start: Fraction, end: Fraction | None, named: str) -> Iterator[VideoStretch]:
        *earlier, last = self._observation.videos
        for video, length in zip(earlier, self._lengths, strict=False):
            if length is None and video == named:  # its row is rejected with the video's fault
                yield VideoStretch(video, start, end)
                return
            if length is None:
                raise ValueError(
                    f"its time depends on the length of {video}, which the file does not state "
                    "and which cannot be opened; put that video in place, or give --video-root"
                )
            if start < length:
                yield VideoStretch(video, start, None if end is None else min(end, length))
                if end is None or end <= length:
                    return
            start, end = max(start - length, Fraction(0)), None if end is None else end - length
        yield VideoStretch(last, start, end)


def _measure(origin: Origin, place: VideoPlace, decoder: Decoder) -> Fraction | None:
    try:
        _, file = paths.locate(paths.places_of(place.cell, place.hints, origin), origin)
    except FaultError:
        return None
    facts = decoder.probe(file, origin.options)
    return Fraction(round(facts.seconds * 1000), 1000) if isinstance(facts, VideoFacts) else None
