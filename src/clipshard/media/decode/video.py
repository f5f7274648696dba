"""A video file as a source: its time zero, its seeks, and each frame's time and end."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from fractions import Fraction

import av

from clipshard.errors import Fault, FaultError
from clipshard.media.convert.values import value_remarks
from clipshard.media.demux.choice import TrackChoice, choose_video
from clipshard.media.demux.clocks import has_one_clock
from clipshard.media.demux.container import Container, is_fully_indexed
from clipshard.media.demux.keeping import keeper_of
from clipshard.media.demux.rates import packet_rates
from clipshard.media.demux.slots import NANOSECONDS, Slot
from clipshard.media.demux.structure import has_palette_changes, is_cut_short
from clipshard.media.demux.track import Track
from clipshard.media.files import Files
from clipshard.media.limits import check_frame_size
from clipshard.media.packets import PacketRates
from clipshard.media.sources import Demand, TimedFrame
from clipshard.media.timing import FOREVER, FrameTable
from clipshard.options import Options
from clipshard.pictures.convert.depth import frame_depth_remarks
from clipshard.storage import File
from .audio import FileSoundtrack
from .frames import Frame, FrameDecoder
from .head import has_usable_times, nothing_decodes, rate_of, rate_remarks, read_display
from .originals import PacketMuxer, muxer_of
from .timeline import Timeline, ending_of, make_table
from .undecoded import undecoded_frames

_SECOND_US = 1_000_000
_SHORTEST_JUMP_US = 5 * _SECOND_US  # where no index says whether a seek would gain anything
_RUN_UP_US, _RUN_UP_FRAMES = 2 * _SECOND_US, 16  # whichever is longer
_FAR_US = 1000 * 3600 * _SECOND_US
_BATCH_PIXELS, _BATCH_FRAMES = 1_400_000, 16
_ORDER_FRAMES = 8  # in which frames that are stamped in decoding order show it
_FALSE_RANGE = (
    "The source of {clips} is gray of full range, though tagged as limited; kept its values. "
    "Others like it may have been stretched: encode with -color_range pc"
)


class VideoFile:
    """Opening decodes the first frame, which fixes time zero and the size. See `VideoSource`.

    It has a `muxer` if it is to be stored as it is.
    """

    def __init__(self, file: File, files: Files, options: Options, track: int | None) -> None:
        self.remarks: frozenset[str] = frozenset()
        self._file, self._files, self._options = file, files, options
        self._asked_track = track
        self._demand: Demand | None = None
        self._trusts_times = self._decodes = self._needs_pixels = True
        self.fallback: str | None = None
        self.muxer: PacketMuxer | None = None
        self._chosen: TrackChoice | None = None
        self._head: Iterator[Frame] | None = None  # the first decoding pass, until a seek ends it
        self._again: Iterator[Slot] | None = None  # that pass's slots, while it may be replaced
        self._track = self._open_track()
        self._keeper = keeper_of(self._track) if options.encoding == "source" else None
        self.choice: object = self._track.stream.index
        self._is_indexed = is_fully_indexed(self._track.stream)  # before reading adds to the index
        try:
            self._begin()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._track.container.close()

    def soundtrack(self, sample_rate: int) -> FileSoundtrack | None:
        if not self.has_audio:
            return None
        if len(self._track.container.streams.audio) > 1:
            self.remarks |= {"The source of {clips} has several audio tracks; took the default one"}
        seek_stream = self._track.stream.index if self.can_seek else None
        track, zero = self._track, Fraction(self._timeline.zero, NANOSECONDS)
        if not track.is_timed:  # its frames are counted from 0, whatever the file's clock says
            zero = (track.stream.start_time or 0) * track.time_base
        return FileSoundtrack(self._open_container, zero, sample_rate, seek_stream)

    def timed_frames(self, demand: Demand) -> Iterator[TimedFrame]:
        self._demand, self._again = demand, None
        timed_frames, reached_us, tried_us = self._from_start(), 0, 0
        while True:
            needed_us = demand.next_needed_us()
            if needed_us > tried_us and self._is_worth_seeking(reached_us, needed_us):
                if self._keeper and reached_us:
                    self._keeper.finish_group()
                timed_frames, tried_us = self._from(needed_us), needed_us
            batch = self._next_batch(timed_frames, reached_us, demand.next_end_us())
            yield from batch
            if batch[-1].is_last:
                return
            reached_us = batch[-1].end_us

    def stop_decoding(self) -> bool:
        """Makes `timed_frames` go by the packets alone and give no images, if it can."""
        if self._packets_match_frames and self._decodes:
            again = self._head and self._again
            self._head = self._undecoded(again, has_sought=False) if again else None
            self._decodes, self._checks_keys, self._again = False, False, None
        return not self._decodes

    def forgo_pixels(self) -> None:
        """Frames will be decoded only to notice damage, so their pixels may be wrong."""
        if self._decodes and self._track.stream.name == "h264":
            self._needs_pixels, self._head = False, None

    def table(self) -> FrameTable:
        if not self._packets_match_frames:
            return make_table(self._from_start(), self._listed_frames)
        return make_table(self._scan(), self._listed_frames)

    def end_us(self) -> int:
        return self.ending()[0]

    def ending(self) -> tuple[int, Fault | None]:
        if not self._packets_match_frames:
            return ending_of(self._from(self._declared_us or _FAR_US))
        for target_us in self._seek_targets(self._declared_us or _FAR_US):
            if self._track.seek(self._timeline.to_file_time(target_us)):
                end_us, loss = ending_of(self._timeline.from_packets(self._track.slots()))
                if end_us:
                    return end_us, loss
        return ending_of(self._scan())

    def estimate_end_us(self) -> int:
        return self._declared_us or ending_of(self._scan())[0]

    def packet_rates(self, seconds: float) -> PacketRates:
        """For a video that is so long."""
        return packet_rates(self._track, self._file.size, seconds)

    def _listed_frames(self) -> int:
        """The number of frames in an MP4's index, including any whose data is missing."""
        if self._track.container.kind != "mov":
            return 0
        return sum(not entry.is_discard for entry in self._track.stream.index_entries)

    def _open_container(self) -> Container:
        return Container(self._files.open(self._file))

    def _open_track(self) -> Track:
        container = self._open_container()
        try:
            if self._chosen is None:
                self._chosen = self._choose_stream(container)
                self.has_others, self.remarks = self._chosen.has_others, self._chosen.remarks
            stream = container.streams[self._chosen.stream_index]
            assert isinstance(stream, av.VideoStream)
            check_frame_size(stream.height, stream.width)
            if not self._needs_pixels:  # deblocking is a fifth of the work, and finds no damage
                stream.codec_context.options["skip_loop_filter"] = "all"
        except BaseException:
            container.close()
            raise
        beat, rate = self._files.beat, self._options.source_fps
        return Track(container, stream, beat, trusts_times=self._trusts_times, source_fps=rate)

    def _choose_stream(self, container: Container) -> TrackChoice:
        if len(container.streams.video) < 2:
            return choose_video(container, self._asked_track, self._options)
        with contextlib.closing(Container(self._files.open(self._file), probes=True)) as probed:
            return choose_video(probed, self._asked_track, self._options)

    def _scan(self) -> Iterator[TimedFrame]:
        """Every frame, from the packets alone.

        It has a track of its own. The decoder of the other has seen the first packets, which may
        be the only ones with a palette or parameter sets.
        """
        track = self._open_track()
        with contextlib.closing(track.container):
            yield from self._timeline.from_packets(track.slots())

    def _rewind(self) -> None:
        """Reopens the file, since seeking to the start is not reliable in every format."""
        self._head = None
        old, self._track = self._track, self._open_track()
        old.container.close()

    def _begin(self) -> None:
        frames, head = self._read_head()
        if self._track.is_timed and len(head) > 1 and not has_usable_times(self._track, head):
            self._trusts_times = False
            self._rewind()
            frames, head = self._read_head()
        track = self._track
        image = next((frame.image for frame in head if frame.image is not None), None)
        if image is None:
            raise nothing_decodes(track, head)
        if len(head) == 1 and track.container.is_images:
            raise FaultError("no_video_stream", "it is a still image, not a video")
        check_frame_size(image.height, image.width)
        self._head = itertools.chain(_consuming(head), frames)
        self._timeline = Timeline(track, head)
        self._packets_match_frames = (
            track.bitstream.has_one_frame_a_packet
            and not image.interlaced_frame
            and track.is_timed
            and track.container.kind != "mpeg"
            and (track.has_display_times or not track.stream.codec_context.has_b_frames)
        )
        self.zero_us, self.tick_us = self._timeline.zero // 1000, track.nanoseconds(1) // 1000 + 1
        self.display = read_display(track.stream, image)
        self.remarks |= self._pixel_remarks(image) | rate_remarks(track, self._options.source_fps)
        self.frame_rate = rate_of(track, head)
        self._run_up_us = max(_RUN_UP_US, round(_RUN_UP_FRAMES * _SECOND_US / self.frame_rate))
        # A container's key-frame flags are checked against the bitstream, or else the decoder.
        self._checks_keys = image.key_frame and not track.bitstream.has_units
        self.has_audio = bool(track.container.streams.audio)
        self._declared_us = self._timeline.to_us(track.declared_end() or -FOREVER)
        if self._options.encoding == "source":
            self._keep_or_fall_back(head, frames, image)

    def _keep_or_fall_back(
        self, head: list[Frame], rest: Iterator[Frame], first: av.VideoFrame
    ) -> None:
        track, keeper = self._track, self._keeper
        if keeper and track.stream.codec_context.has_b_frames and not head[0].slot.has_true_time:
            head += itertools.islice(rest, _ORDER_FRAMES)
        zero = self._timeline.zero
        found = muxer_of(track, keeper, head, first, self.display, zero, self._options)
        if isinstance(found, PacketMuxer):
            self.muxer = found
            return
        if keeper:
            keeper.is_needed = False
        self.fallback, self._keeper = found, None

    def _pixel_remarks(self, first: av.VideoFrame) -> frozenset[str]:
        if self._options.color == "gray16":
            return value_remarks(first)
        false_range = {_FALSE_RANGE} if self.display.has_false_range else set()
        return frame_depth_remarks(first) | false_range

    def _read_head(self) -> tuple[Iterator[Frame], list[Frame]]:
        """The frames up to the first image, and at least two; and the rest to come."""
        slots, head, has_image = self._slots(has_sought=False), [], False
        if self._options.trust_videos:
            slots, self._again = itertools.tee(slots)
        frames = iter(FrameDecoder(self._track, slots, self._wants))
        for frame in frames:
            head.append(frame)
            has_image = has_image or frame.image is not None
            if has_image and len(head) > 1:
                break
        return frames, head

    def _slots(self, *, has_sought: bool) -> Iterator[Slot]:
        slots = self._track.slots()
        return self._keeper.keep(slots, has_sought=has_sought) if self._keeper else slots

    def _decode(self, *, has_sought: bool = False) -> Iterator[Frame]:
        slots = self._slots(has_sought=has_sought)
        if not self._decodes:
            return self._undecoded(slots, has_sought=has_sought)
        return iter(FrameDecoder(self._track, slots, self._wants))

    def _undecoded(self, slots: Iterator[Slot], *, has_sought: bool) -> Iterator[Frame]:
        zero = None if has_sought else self._timeline.zero
        return undecoded_frames(slots, zero, reorders=self._track.bitstream.has_units)

    def _wants(self, slot: Slot) -> bool:
        if self._demand is None or slot.time is None:
            return True
        to_us = self._timeline.to_us
        previous_us = -FOREVER if slot.previous == -FOREVER else to_us(slot.previous)
        next_us = FOREVER if slot.next == FOREVER else to_us(slot.next)
        return self._demand.wants(previous_us, to_us(slot.time), next_us)

    def _next_batch(
        self, timed_frames: Iterator[TimedFrame], after_us: int, until_us: int
    ) -> list[TimedFrame]:
        """Small frames are decoded several in a row, which keeps the decoder in the CPU cache."""
        most = min(_BATCH_PIXELS // (self.display.height * self.display.width), _BATCH_FRAMES)
        batch = []
        for timed in timed_frames:
            if timed.end_us > after_us or timed.is_last:
                batch.append(timed)
                if len(batch) >= most or timed.is_last or timed.end_us >= until_us:
                    return batch
        raise FaultError("damaged", "it is damaged: a second read found fewer frames")

    def _from_start(self) -> Iterator[TimedFrame]:
        # A generator, so that nothing is opened again unless it is read.
        if self._head is None:
            self._rewind()
        frames, self._head, self._again = self._head or self._decode(), None, None
        yield from self._timeline.timed_frames(frames)

    def _from(self, needed_us: int) -> Iterator[TimedFrame]:
        """Frames from no later than `needed_us`. Seeks land late in many files, so it checks."""
        # Where times are guessed, those of the first frames after a seek may be wrong.
        is_exact = self._track.has_display_times and not self._track.container.clock_may_restart
        needed_us -= 0 if is_exact and self._packets_match_frames else self._run_up_us
        for target_us in self._seek_targets(needed_us):
            if not self._track.seek(self._timeline.to_file_time(target_us)):
                continue
            frames = self._decode(has_sought=True)
            frames = itertools.dropwhile(lambda frame: frame.time is None, frames)
            timed_frames = self._timeline.timed_frames(frames)
            starts = (each for each in timed_frames if self._may_start(each, needed_us))
            first = next(starts, None)
            if first is not None and not first.is_gap and first.time_us <= needed_us:
                return itertools.chain([first], timed_frames)
        return self._from_start()

    def _may_start(self, timed: TimedFrame, needed_us: int) -> bool:
        """False for the frames between a key frame that proves to be none and a true one."""
        is_key = isinstance(timed.image, av.VideoFrame) and timed.image.key_frame
        is_kept = timed.kept is not None or self._keeper is None
        return (is_kept and (is_key or not self._checks_keys)) or timed.time_us > needed_us

    def _seek_targets(self, time_us: int) -> Iterator[int]:
        """Ever earlier seek targets. If all of them fail, the caller reads from the start."""
        time_us, step_us = min(time_us, _FAR_US), _SECOND_US
        while time_us > 0 and self.can_seek:
            self._head = None
            yield time_us
            time_us, step_us = min(time_us, self._declared_us or _FAR_US) - step_us, 2 * step_us

    def _is_worth_seeking(self, reached_us: int, needed_us: int) -> bool:
        if needed_us - reached_us < _SECOND_US // 2:
            return False
        key = self._track.key_frame_before(self._timeline.to_file_time(needed_us))
        if key is None:
            return needed_us - reached_us > _SHORTEST_JUMP_US and self.can_seek
        margin_us = _SECOND_US // 4 if self._packets_match_frames else self._run_up_us + _SECOND_US
        return self._timeline.to_us(key) > reached_us + margin_us and self.can_seek

    @functools.cached_property
    def can_seek(self) -> bool:
        """Whether each timestamp has one position in the file. Not so if the clock restarts."""
        track = self._track
        if track.is_timed and track.container.kind == "avi":
            # FFmpeg rebuilds a missing index, but trusts a flawed one.
            file = track.container.file
            return (self._is_indexed or is_cut_short(file, "avi")) and not has_palette_changes(file)
        if not track.is_timed or not track.container.clock_may_restart:
            return track.is_timed
        with contextlib.closing(self._open_container()) as container:
            return has_one_clock(container, container.streams[track.stream.index])


def _consuming(frames: list[Frame]) -> Iterator[Frame]:
    """Removes each frame from the list as it is yielded, to free its image."""
    while frames:
        yield frames.pop(0)
