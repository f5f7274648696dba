"""A video stream's packets, in decoding order, with times that can be used and losses marked."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Final

import av
from av.packet import PacketSideData

from clipshard.media.timing import FOREVER
from clipshard.records.codecs.base import Tick
from .bitstream import Bitstream
from .chains import AviChain
from .container import Container, Packet, has_side_data
from .losses import Losses
from .slots import NANOSECONDS, Slot, Trouble, on_one_clock, with_neighbours
from .start import from_first_key

_DEFAULT_RATE = Fraction(25)  # FFmpeg's too
_MILLISECOND = Fraction(1, 1000)
_SETTINGS: Final = ("palette", "new_extradata")


class Track:
    """The main video stream of a container, which this owns. Times are nanoseconds.

    `source_fps` is the rate of a stream that has neither times nor a rate of its own.
    """

    def __init__(
        self,
        container: Container,
        stream: av.VideoStream,
        beat: Tick,
        *,
        trusts_times: bool,
        source_fps: Fraction | None,
    ) -> None:
        self.container, self.stream, self._beat = container, stream, beat
        container.keep_only(stream)
        self.bitstream = Bitstream(stream.codec_context)
        if container.clock_may_restart and stream.codec_context.name in ("h264", "hevc"):
            container.stop_guessing_times()  # the guess assumes MPEG-2's frame reordering
        self.time_base = Fraction(stream.time_base or 1)
        self._scale = (self.time_base * NANOSECONDS).as_integer_ratio()
        self.is_timed = container.has_times and trusts_times
        # An AVI only numbers its packets, so reordered frames have no display times.
        self.has_display_times = self.is_timed and container.kind != "avi"
        self.stated_rate = self._read_rate()
        self.rate = self.stated_rate or (None if self.is_timed else source_fps) or _DEFAULT_RATE
        self.period = round(NANOSECONDS / self.rate)
        # Rounding to milliseconds moves fast frames by more than a span's bounds allow for.
        self._is_clock_coarse = self.time_base == _MILLISECOND and 500 < self.rate < 1000
        self._chain = AviChain(container.file) if container.counts_chunks else None
        self._is_at_start = True
        self._settings: dict[str, PacketSideData] = {}

    def nanoseconds(self, ticks: int) -> int:
        return ticks * self._scale[0] // self._scale[1]

    def seek(self, time: int) -> bool:
        self._is_at_start = False
        return self.container.seek(self.stream, time * self._scale[1] // self._scale[0])

    def key_frame_before(self, time: int) -> int | None:
        """About when the last key frame before `time` is, if the file has an index that says."""
        entries, ticks = self.stream.index_entries, time * self._scale[1] // self._scale[0]
        if self.container.kind not in ("mov", "avi") or not 0 <= ticks < FOREVER:
            return None
        place = entries.search_timestamp(ticks)
        return self.nanoseconds(entries[place].timestamp) if place >= 0 else None

    def slots(self) -> Iterator[Slot]:
        """From the next key frame to the end of the file."""
        losses = Losses(self.container, self.stream, self.period, self.declared_end())
        slots = self._read()
        if self.container.clock_may_restart:
            slots = on_one_clock(slots, self.period)
        for slot in with_neighbours(losses.mark(slots)):
            self._beat()
            yield slot

    def declared_end(self) -> int | None:
        """When the header says that the video ends. Only a hint."""
        stream, kind = self.stream, self.container.kind
        if kind == "avi":
            return self.nanoseconds(stream.frames) or None
        if stream.duration and kind != "matroska":
            return self.nanoseconds((stream.start_time or 0) + stream.duration)
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            return int((3600 * int(tag[1]) + 60 * int(tag[2]) + Fraction(tag[3])) * NANOSECONDS)
        return 1000 * self.container.duration_us if self.container.duration_us else None

    def _read_rate(self) -> Fraction | None:
        rates = [self.stream.guessed_rate, self.stream.average_rate]
        if self.has_display_times and not self.container.clock_may_restart:
            rates.reverse()
        if not self.container.has_times:
            rates = [rate for rate in rates if rate != _DEFAULT_RATE]
        if not self.is_timed and (self.stream.codec_context.framerate or 1000) < 1000:
            rates.insert(0, self.stream.codec_context.framerate)
        is_a_frame_a_tick = self.container.kind == "avi" or (
            self.container.kind == "mov" and 1 < self.stream.frames == self.stream.duration
        )
        for rate in filter(None, rates):
            # FFmpeg falls back on the time base's tick rate, which is not a frame rate.
            is_clock = not is_a_frame_a_tick and rate >= 1000 and rate * self.time_base == 1
            if 0 < rate <= 100_000 and not is_clock:
                return Fraction(rate)
        return None

    def _read(self) -> Iterator[Slot | None]:
        if has_key := self._is_at_start:
            packets = from_first_key(self.container, self.stream, self.bitstream)
        else:
            packets = self.container.packets(self.stream)
        self._is_at_start, is_first = False, True
        for number, packet in enumerate(packets):
            if packet is None:
                yield None
                continue
            if has_side_data(packet, *_SETTINGS):
                self._note_settings(packet)
            is_key = self.bitstream.is_key(packet)
            if is_key and is_first:
                for setting in self._settings.values():
                    packet.set_sidedata(setting)
            if has_key := has_key or is_key:
                is_first = False
                yield self._to_slot(packet, number, is_key)

    def _note_settings(self, packet: Packet) -> None:
        """A demuxer sends each change of these once, maybe with a packet that is never decoded."""
        for name in _SETTINGS:
            if packet.has_sidedata(name):
                self._settings[name] = packet.get_sidedata(name)

    def _to_slot(self, packet: Packet, number: int, is_key: bool) -> Slot:
        pts, dts = packet.pts, packet.dts
        if not self.has_display_times or (pts is None and not self.container.clock_may_restart):
            pts = dts
        time = None if pts is None else self._unrounded(pts)
        duration = self.nanoseconds(max(packet.duration or 0, 0))
        return Slot(
            packet,
            time if self.is_timed else number * self.period,
            duration if self.has_display_times else self.period,
            None if dts is None or not self.is_timed else self.nanoseconds(dts),
            is_key,
            not packet.is_discard and self.bitstream.shows_picture(memoryview(packet)),
            self._trouble_of(packet),
        )

    def _unrounded(self, ticks: int) -> int:
        if not self._is_clock_coarse:
            return self.nanoseconds(ticks)
        start = self.stream.start_time or 0
        frames = round((ticks - start) * self.time_base * self.rate)
        return self.nanoseconds(start) + round(frames * NANOSECONDS / self.rate)

    def _trouble_of(self, packet: Packet) -> Trouble | None:
        if not self.container.has_times:
            data = memoryview(packet)
            if self.bitstream.is_zeroed(data) or self.bitstream.has_stray_zeros(data):
                return "uncounted"
        if self._chain and not self._chain.reaches(packet.pos):
            return "uncounted"
        return "damaged" if packet.is_corrupt else None
