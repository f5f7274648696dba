"""What looking at a catalog's videos has shown."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from clipshard.columnar import Column, Indices, first_seen, is_first
from clipshard.errors import Fault
from clipshard.media.messages import VideoFacts
from clipshard.planning.clip_columns import PlannedClips
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.spans import Span

StreamFacts = Mapping[str, VideoFacts]


def clip_seconds(span: Span, facts: VideoFacts) -> float:
    start, end = facts.locate(span)
    return max(0.0, min(end, facts.seconds or end) - start)


@dataclass(frozen=True)
class ProbedClips:
    """Clips, and the `places` in `found` of their videos' facts. Those at 0 have none."""

    clips: PlannedClips
    places: Indices
    found: Column[StreamFacts]

    def at(self, indices: Indices) -> "ProbedClips":
        return ProbedClips(self.clips.at(indices), self.places[indices], self.found)

    def where(self, truths: Iterable[object]) -> "ProbedClips":
        return self.at(np.flatnonzero(np.fromiter(map(bool, truths), bool)))

    def seen(self) -> "ProbedClips":
        """Those whose streams were all probed."""
        return self.at(np.flatnonzero(self.places))

    def facts(self) -> Iterator[StreamFacts]:
        return self.found.take(self.places)

    def first_facts(self) -> Iterator[VideoFacts]:
        """Those of the first stream, for clips that were `seen`."""
        return (each[FIRST_STREAM] for each in self.facts())

    def __len__(self) -> int:
        return len(self.places)


class Findings:
    """`faults`, and the `remarks` on objects, are by clip id. Threads may add to it."""

    def __init__(self, clips: PlannedClips) -> None:
        self.faults: dict[str, Fault] = {}
        self.remarks: dict[str, set[str]] = {}
        self._all = ProbedClips(clips, np.zeros(len(clips), np.int64), Column([{}]))
        self._lock = threading.Lock()

    def add(self, indices: Sequence[int], facts: StreamFacts) -> None:
        """Takes the facts that the clips at those indices share."""
        with self._lock:
            self._all.places[list(indices)] = len(self._all.found)
            self._all.found.append(facts)

    def usable(self) -> ProbedClips:
        """The clips with no fault so far."""
        return self._all.where(name not in self.faults for name in self._all.clips.ids())

    def videos(self) -> ProbedClips:
        """A clip of each first stream that was probed."""
        seen = self._all.seen()
        return seen.at(np.flatnonzero(is_first(first_seen(seen.clips.first("file")))))
