"""Shares a video's decoded sound between the clips of a run.

Audio decoders and resamplers carry state, so the samples depend a little on where decoding began.
It therefore begins at a clip's *anchor*, a round time that depends only on the clip's span. Clips
with one anchor share one pass, and a clip's samples are the same whatever else is read.
"""

import numpy as np

from clipshard.media.sources import VideoSource
from clipshard.records.spans import MICROSECONDS, MOST_SLACK_US, sample_at
from .audio import Samples
from .selection import Selection

_ANCHOR_STEPS_US = tuple(seconds * MICROSECONDS for seconds in (4, 8, 16, 32, 64))


class SharedSound:
    """The sound of one run, which is silence if the video has none."""

    def __init__(self, source: VideoSource, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self._source = source
        self._passes: list[_Pass] = []

    def reader(self, selection: Selection, first_frame_us: int) -> "SoundReader":
        """A reader for one clip, whose sound starts with its first frame."""
        origin = sample_at(max(0, _anchor_us(selection) - MOST_SLACK_US), self.sample_rate)
        position = sample_at(first_frame_us, self.sample_rate)
        for each in self._passes:
            if each.origin == origin and each.kept_from <= position:
                return SoundReader(each, position)
        for idle in [each for each in self._passes if not each.readers]:
            self._passes.remove(idle)
            idle.close()
        self._passes.append(_Pass(self._source, self.sample_rate, origin))
        return SoundReader(self._passes[-1], position)

    def close(self) -> None:
        while self._passes:
            self._passes.pop().close()


class SoundReader:
    """One clip's place in a pass, which keeps the samples from `position` on until `close`."""

    def __init__(self, shared: "_Pass", position: int) -> None:
        self.position, self._pass = position, shared
        shared.readers.add(self)

    def read(self, count: int) -> Samples:
        """The next `count` samples. Raises `FaultError` if any of them is lost."""
        start, stop = self.position, self.position + count
        samples = np.zeros(count, np.float32)
        if (track := self._pass.track) is None:
            self.position = stop
            return samples
        while self.position < stop:
            piece = self._pass.block_from(self.position)[: stop - self.position]
            samples[self.position - start :][: len(piece)] = piece
            self.position += len(piece)
        track.check(start, stop)
        return samples

    def close(self) -> None:
        self._pass.readers.discard(self)


class _Pass:
    """Decodes from the sample `origin` on, in blocks of a second, as far as its readers ask."""

    def __init__(self, source: VideoSource, sample_rate: int, origin: int) -> None:
        self.origin = self.kept_from = origin
        self.readers: set[SoundReader] = set()
        self.track = source.soundtrack(sample_rate)
        self._size = sample_rate
        self._blocks: list[Samples] = []  # end to end, from `kept_from`

    def block_from(self, position: int) -> Samples:
        """The samples from `position` to the end of its block."""
        assert self.track is not None
        while (end := self.kept_from + len(self._blocks) * self._size) <= position:
            needed = min(reader.position for reader in self.readers)
            spent = min((needed - self.kept_from) // self._size, len(self._blocks))
            del self._blocks[:spent]
            self.kept_from += spent * self._size
            self._blocks.append(self.track.read(end, end + self._size))
        number, offset = divmod(position - self.kept_from, self._size)
        return self._blocks[number][offset:]

    def close(self) -> None:
        if self.track is not None:
            self.track.close()


def _anchor_us(selection: Selection) -> int:
    """Anchors are about a clip's length apart, so few passes overlap and little is wasted."""
    length_us = selection.end_us - selection.start_us
    step_us = next((each for each in _ANCHOR_STEPS_US if each >= length_us), _ANCHOR_STEPS_US[-1])
    return selection.start_us - selection.start_us % step_us
