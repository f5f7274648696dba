"""Decodes a track into frames in display order, and works out which of them damage has touched.

Damage spreads from a packet to all that are decoded after it, up to the next key frame. FFmpeg
reports some of it only when the frame comes out, after frames that were made from it. So a frame
is held back until all that were decoded before it have been accounted for.
"""

import bisect
import collections
import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import av

from clipshard.media.demux.container import Packet, count_errors
from clipshard.media.demux.slots import REORDER_REACH, Slot, Trouble
from clipshard.media.demux.track import Track
from clipshard.media.limits import MAX_PIXELS
from clipshard.media.timing import FOREVER
from clipshard.pictures.decoders import configure_decoder

_MAX_DELAY = REORDER_REACH + 8  # packets; a frame that has not come out by then is lost
_ONLY_LOGS_DAMAGE = ("ffv1", "prores", "dnxhd", "gif")


@dataclass(slots=True)
class FrameGroup:
    """A key frame and what is decoded after it. `spoiled_from` is its first damaged packet."""

    time: int | None
    spoiled_from: int = FOREVER
    trouble: Trouble = "damaged"


@dataclass(slots=True, eq=False)
class Frame:
    """One displayed frame. It has no `image` if it was skipped or lost, and may have no `time`."""

    slot: Slot
    number: int  # in decoding order
    group: FrameGroup
    follows: FrameGroup | None  # the group before, if this is shown before its own key frame
    may_be_skipped: bool = False
    time: int | None = None
    image: av.VideoFrame | None = None
    trouble: Trouble | None = None
    is_local: bool = False

    @property
    def is_leading(self) -> bool:
        return self.follows is not None


class FrameDecoder:
    """One pass over a track's `slots`. `wants` says which images will be kept."""

    def __init__(self, track: Track, slots: Iterable[Slot], wants: Callable[[Slot], bool]) -> None:
        self._track, self._slots, self._wants = track, slots, wants
        self._codec = track.stream.codec_context
        self._only_logs_damage = self._codec.name in _ONLY_LOGS_DAMAGE
        self._pending: dict[int, Frame] = {}  # in the decoder, in decoding order
        self._held: collections.deque[Frame] = collections.deque()  # in display order
        self._times: list[int] = []  # of the held frames, as a heap
        self._previous_group = self._group = FrameGroup(None)
        self._first_group: FrameGroup | None = None
        self._is_progressive: bool | None = None
        self._is_skipping = self._has_restarted = False
        self._first_out: tuple[int, int] | None = None  # its number and time, since the last drain
        # After damage, times taken from packets are unreliable until the next key frame is output.
        self._doubt: Trouble | None = None
        self._doubted_until = -FOREVER
        if not self._codec.is_open:
            self._codec.options["max_pixels"] = str(2 * MAX_PIXELS)
            configure_decoder(self._codec)
        self._codec.skip_frame = "DEFAULT"

    def __iter__(self) -> Iterator[Frame]:
        for number, slot in enumerate(self._slots):
            if slot.is_key:
                self._start_group(slot)
            self._send(slot, number)
            while self._held and self._is_settled(self._held[0]):
                yield self._release()
        self._drain()
        while self._held:
            yield self._release()

    @property
    def _has_borrowed_times(self) -> bool:
        """Whether frames get the packets' times in order, so that a lost frame shifts the rest."""
        return not self._track.has_display_times and self._codec.has_b_frames

    def _start_group(self, key: Slot) -> None:
        if self._group.spoiled_from < FOREVER:
            self._drain()  # so that the next group decodes exactly as it would after a seek
        self._previous_group, self._group = self._group, FrameGroup(key.time)
        self._first_group = self._first_group or self._group

    def _send(self, slot: Slot, number: int) -> None:
        key_time = self._group.time
        is_leading = slot.time is not None and key_time is not None and slot.time < key_time
        follows = self._previous_group if is_leading and slot.packet is not None else None
        frame = Frame(slot, number, self._group, follows)
        if slot.is_shown:
            self._pending[number] = frame
        if slot.trouble:
            self._spoil(frame, slot.trouble)
        if slot.packet is None:
            return
        frame.may_be_skipped = self._may_skip(slot) and not (slot.is_shown and self._wants(slot))
        if frame.may_be_skipped != self._is_skipping:
            self._is_skipping = frame.may_be_skipped
            self._codec.skip_frame = "NONREF" if self._is_skipping else "DEFAULT"
        slot.packet.pts = number  # identifies the output image, even if the file's times are bad
        images, has_failed = self._decode(slot.packet)
        if has_failed and not self._track.bitstream.is_headers(memoryview(slot.packet)):
            self._spoil(frame, "damaged")
        for image in images:
            self._receive(image, frame)

    def _decode(self, packet: "Packet | None") -> tuple[list[av.VideoFrame], bool]:
        """The images that come out, and whether decoding failed."""
        errors = count_errors() if self._only_logs_damage else None
        try:
            images = self._codec.decode(packet)
        except av.FFmpegError:
            return [], True
        return images, errors is not None and count_errors() > errors

    def _may_skip(self, slot: Slot) -> bool:
        """Frames are skipped by their packets' times, so those must be display times."""
        track = self._track
        has_true_times = slot.has_true_time or not self._codec.has_b_frames
        can_tell = track.has_display_times and has_true_times and bool(self._is_progressive)
        return can_tell and track.bitstream.has_disposable_frames and not slot.is_overlapped

    def _receive(self, image: av.VideoFrame, latest: Frame | None) -> None:
        frame = self._pending.pop(-1 if image.pts is None else image.pts, None)
        if frame is None:  # a packet's second frame
            if latest is None or not latest.slot.is_shown:
                return
            frame = Frame(Slot(latest.slot.packet, None), latest.number, latest.group, None)
        frame.image = image
        if self._first_out is None:
            self._note_first(frame, latest or frame)
        self._is_progressive = self._is_progressive is not False and not image.interlaced_frame
        if image.is_corrupt:
            self._spoil(frame, "damaged")
        for other in [each for each in self._pending.values() if self._is_passed(each, frame)]:
            self._give_up(other)
        self._hold(frame, len(self._held))

    def _note_first(self, frame: Frame, latest: Frame) -> None:
        self._first_out = frame.number, frame.slot.time or 0
        if self._doubt and self._group.spoiled_from == FOREVER:
            self._doubted_until = latest.slot.time or 0

    def _is_doubted(self, time: int | None) -> bool:
        return time is not None and time <= self._doubted_until

    def _is_passed(self, waiting: Frame, frame: Frame) -> bool:
        """Whether `waiting` will never come out, now that `frame` has."""
        if frame.number - waiting.number > (_MAX_DELAY if self._codec.has_b_frames else 0):
            return True
        if not (waiting.may_be_skipped or waiting.is_leading or waiting.trouble):
            return False
        if waiting.slot.time is None or frame.slot.time is None:
            return waiting.number < frame.number and waiting.trouble is not None
        return waiting.slot.time < frame.slot.time

    def _give_up(self, frame: Frame) -> None:
        """Accounts for a packet that gave no image."""
        del self._pending[frame.number]
        if frame.is_leading and frame.group is self._first_group:
            return  # it needs frames from before the start
        keeps_place = frame.may_be_skipped or self._is_doubted(frame.slot.time)
        if not (keeps_place or self._trouble_of(frame) or self._blame_missing(frame)):
            return
        time = FOREVER if frame.slot.time is None else frame.slot.time
        self._hold(frame, bisect.bisect(self._held, time, key=lambda held: held.slot.time or 0))

    def _blame_missing(self, frame: Frame) -> bool:
        """Marks damage if a packet gave neither its image nor an error, and returns whether so."""
        is_due = self._track.bitstream.has_one_frame_a_packet and self._is_progressive
        if frame.is_leading or frame.slot.time is None or not is_due:
            return False
        first_number, first_time = self._first_out or (FOREVER, FOREVER)
        if frame.number > first_number and frame.slot.time > first_time:
            self._spoil(frame, "damaged")
        elif self._has_restarted:  # some streams build up their first image over many packets
            frame.trouble = "damaged"
        return frame.trouble is not None

    def _hold(self, frame: Frame, place: int) -> None:
        if frame.trouble and frame.is_leading and frame.group is self._first_group:
            return
        self._held.insert(place, frame)
        if frame.slot.time is not None:
            heapq.heappush(self._times, frame.slot.time)

    def _drain(self) -> None:
        for image in self._decode(None)[0]:
            self._receive(image, None)
        for frame in list(self._pending.values()):
            self._give_up(frame)
        self._codec.flush_buffers()
        self._first_out, self._has_restarted = None, True

    def _spoil(self, frame: Frame, trouble: Trouble) -> None:
        frame.trouble = trouble
        packet, group = frame.slot.packet, frame.group
        if frame.is_leading and group is self._first_group:
            return
        if self._has_borrowed_times:
            self._doubt, self._doubted_until = trouble, FOREVER
        elif packet is not None and not frame.slot.trouble:
            frame.is_local = self._track.bitstream.is_disposable(memoryview(packet))
        if not frame.is_local and frame.number < group.spoiled_from:
            group.spoiled_from, group.trouble = frame.number, trouble
        if not frame.is_local and (kept := frame.slot.kept):  # whose group may be the longer
            kept.group.spoiled_from = min(kept.group.spoiled_from, kept.index)

    def _trouble_of(self, frame: Frame) -> Trouble | None:
        group, previous = frame.group, frame.follows
        if frame.number >= group.spoiled_from:
            frame.is_local = False
            return frame.trouble or group.trouble
        if previous is not None and previous.spoiled_from < FOREVER:
            frame.is_local = False
            return previous.trouble
        return frame.trouble

    def _is_settled(self, frame: Frame) -> bool:
        time = -FOREVER if frame.slot.time is None else frame.slot.time
        for waiting in self._pending.values():
            if waiting.number < frame.number or (waiting.slot.time or FOREVER) < time:
                return False
        return True

    def _release(self) -> Frame:
        frame = self._held.popleft()
        frame.trouble = self._trouble_of(frame)
        # Taking the earliest held time also repairs files that are stamped in decoding order.
        frame.time = None if frame.slot.time is None else heapq.heappop(self._times)
        if self._doubt and self._is_doubted(frame.time):
            frame.trouble = frame.trouble or self._doubt
        return frame
