"""Collects a range of a clip's parts, just as they come in one pass over the whole clip."""

import zlib
from array import array
from collections.abc import Iterator
from dataclasses import replace

from clipshard.media.messages import Answer
from clipshard.media.sources import TimedFrame
from clipshard.records.bookmarks import ASTRAY, Bookmark, ClipLeg, Seams
from clipshard.records.parts import DecodedPart
from .audio import Samples
from .clips import ClipCollector, FrameCounter
from .encoding import FrameEncoder
from .selection import Selection


class LegCollector(ClipCollector):
    """Gives each part its `seams`, and stops at the `leg`'s last bookmark.

    Once it has missed one it goes on to the clip's end, as it does in a leg that has none.
    """

    def __init__(
        self, index: int, selection: Selection, encoder: FrameEncoder, leg: ClipLeg
    ) -> None:
        super().__init__(index, selection, encoder)
        self._expected = {ending.parts: ending for ending in leg.endings}
        self._sought = leg.start  # until its frame has been taken
        self._has_arrived = self._is_foreseen = False
        self._opening, self._trail, self._earlier_samples = "", 0, 0
        self._source_numbers: dict[int, int] = {}  # by time, of the frames in no finished part
        self._pixels = {mark.time_us: "" for mark in (leg.start, *leg.endings) if mark}
        if start := leg.start:
            selection.low_us, self._start_us = start.time_us, start.start_us
            self._number, self._first_frame, self._taken = start.parts, start.frames, start.frames
            self._trail, self._earlier_samples = start.trail, start.samples
            number = start.source_frame
            self._counter = FrameCounter(number is not None, number or 0, None, start.time_us)

    @property
    def is_taking(self) -> bool:
        return super().is_taking and not self._has_arrived

    def offer(self, timed: TimedFrame) -> Iterator[Answer]:
        if self._sought and timed.time_us < self._sought.time_us:
            return
        taken = self._taken
        yield from self._until_arrival(super().offer(timed))
        if self._taken == taken or not self.is_taking:
            return
        self._source_numbers[timed.time_us] = self._counter.seen - 1
        if timed.time_us in self._pixels:
            self._pixels[timed.time_us] = self._checksum()
        if self._sought and timed.time_us == self._sought.time_us:
            self._opening, self._sought = self._sought.seam(self._pixels[timed.time_us]), None
        elif self._sought:
            self.refuse(ASTRAY)

    def finish(self, video_end_us: int) -> Iterator[Answer]:
        if self._sought:
            self.refuse(ASTRAY)
        if not self._has_arrived:
            yield from self._until_arrival(super().finish(video_end_us))

    def _until_arrival(self, answers: Iterator[Answer]) -> Iterator[Answer]:
        for answer in answers:
            yield answer
            del answer  # or it would be held while the next part is made
            if self._has_arrived:
                self._release()
                return

    def _cut(self, end_us: int, *, is_last: bool, is_clamped: bool = False) -> DecodedPart:
        ending = self._bookmark(end_us)
        self._is_foreseen = self._expected.pop(ending.parts, None) == ending
        if not self._is_foreseen:
            self._expected.clear()
        part = super()._cut(end_us, is_last=is_last, is_clamped=is_clamped)
        self._has_arrived = self._is_foreseen and not self._expected
        closing = "" if is_last else ending.seam(self._pixels.get(end_us, ""))
        seams = Seams(self._opening, closing, ending, self._is_foreseen, self._has_arrived)
        self._opening, self._trail, self._earlier_samples = closing, ending.trail, ending.samples
        self._source_numbers = {t: n for t, n in self._source_numbers.items() if t >= end_us}
        return replace(part, seams=seams)

    def _bookmark(self, time_us: int) -> Bookmark:
        """Where the part in hand ends, if the next one begins with the frame at `time_us`."""
        return Bookmark(
            parts=self._number + 1,
            frames=self._first_frame + len(self._times_us),
            samples=self._earlier_samples + self._samples,
            trail=zlib.crc32(array("q", self._times_us), self._trail),
            start_us=max(time_us, self._start_us),
            time_us=time_us,
            source_frame=self._source_numbers.get(time_us) if self._counter.is_counting else None,
            is_entry=self._times_us[-1] != time_us,
        )

    def _read_sound(self) -> Samples | None:
        if not (self._sound and self._is_foreseen):
            return super()._read_sound()
        self._sound.position += self._samples
        return None

    def _checksum(self) -> str:
        """Of each stream's latest picture, and of the packet from which a kept one decodes."""
        assert self._latest
        chunks = [plane.tobytes() for stream in self._encoder.streams for plane in stream.picture]
        chunks += [self._latest.prepared[place].start.data[0] for place in self._encoder.keepers]
        return f"{zlib.crc32(b''.join(chunks)):08x}"
