"""Opens a file with FFmpeg, which may read that file and nothing else."""

import collections
import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, TypeAlias, cast

import av
from av.packet import PktSideDataT
from av.stream import Discard, Disposition

from clipshard.errors import FaultError
from clipshard.media.files import OpenFile
from .structure import describe_unreadable, has_palette_changes, is_mp4

Packet: TypeAlias = "av.Packet[Any]"

# Formats that hold their own data: no playlists, scripts or patterns. Sound files are here to be
# told apart from files that are not media at all.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,live_flv,asf,ogg,mxf,nut,rm,dv,gxf,wtv,ivf,nsv,nuv,swf,dhav,"
    "ifv,cine,ser,r3d,bink,smk,yuv4mpegpipe,gif,apng,mjpeg,mpjpeg,mjpeg_2000,jpeg_pipe,png_pipe,"
    "webp_pipe,bmp_pipe,h261,h263,h264,hevc,vvc,av1,obu,apv,m4v,mpegvideo,vc1,dirac,dnxhd,"
    "cavsvideo,avs2,avs3,aac,ac3,eac3,aiff,amr,au,caf,flac,mp3,wav,w64"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
# Probing decodes several frames, only to learn what an MP4's header already states.
_NO_PROBING = {"codec_whitelist": "none", "probesize": "32"}
_NO_TIMESTAMPS = cast(int, av.format.Flags.no_timestamps.value)
_GUESS_TIMES = cast(int, av.container.Flags.gen_pts.value)
_BY_INDEX = cast(int, av.container.Flags.sort_dts.value)
_ONLY_LOGS_LOSS = ("matroska", "flv", "asf", "ogg")  # these skip what they cannot parse
_MOST_FAILED_READS = 100


class Container:
    """An open media file. `kind` is FFmpeg's first name for its format, such as `mov`.

    An MP4's pixel formats are known only with `probes`.
    """

    def __init__(self, file: OpenFile, *, probes: bool = False) -> None:
        self.file = file
        errors = count_errors()
        try:
            self._container = _open_with(file, {}) if probes else _open(file)
        except BaseException:
            file.close()
            raise
        self.kind = self._container.format.name.partition(",")[0]
        self.counts_chunks = self.kind == "avi" and not self._container.flags & _BY_INDEX
        self.streams = self._container.streams
        self.duration_us = self._container.duration
        self.is_images = self.kind.endswith("_pipe")  # one image file after another
        self.has_times = not (self._container.format.flags & _NO_TIMESTAMPS or self.is_images)
        self.clock_may_restart = self.kind in ("mpegts", "mpeg")
        self._logged_while_opening = count_errors() > errors
        self._lost_data_unseen = self.kind in ("matroska", "flv") and self._logged_while_opening

    def close(self) -> None:
        self._container.close()
        self.file.close()

    def keep_only(self, stream: av.stream.Stream) -> None:
        """Makes the demuxer skip the other streams."""
        for other in self.streams:
            if other.index != stream.index:
                other.discard = Discard.all

    def stop_guessing_times(self) -> None:
        """Leaves a packet without a time if the file gives it none."""
        self._container.flags &= ~_GUESS_TIMES

    def seek(self, stream: av.stream.Stream | None, offset: int, *, in_bytes: bool = False) -> bool:
        """Seeks to the key frame before `offset`, in the stream's time base. May land late."""
        self._lost_data_unseen = False
        try:
            self._container.seek(offset, stream=stream, unsupported_byte_offset=in_bytes)
        except (av.FFmpegError, OverflowError):
            return False
        finally:
            self.file.check()
        return True

    def packets(self, stream: av.stream.Stream) -> Iterator["Packet | None"]:
        """The stream's packets from here on, with `None` wherever the demuxer lost data."""
        if "enc_key_id" in stream.metadata:  # Matroska's
            raise encrypted()
        if self._lost_data_unseen and len(stream.index_entries):
            # The demuxer lost data while probing. Read from the start again to locate the loss.
            self.seek(stream, stream.index_entries[0].timestamp)
        failures = 0
        while failures < _MOST_FAILED_READS:
            try:
                for packet in self._demux(stream):
                    failures = 0
                    yield packet
                return
            except IndexError:  # PyAV raises it at the end of a file that added streams midway
                return
            except av.FFmpegError:
                self.file.check()
                if not failures:
                    yield None
                failures += 1

    def loses_data_before_key(self, index: int) -> bool:
        """Whether the demuxer skips data before the first key frame of the stream `index`."""
        if not self._logged_while_opening:
            return False
        # Probing reads far ahead, and its errors do not say where they were. So read without it.
        position = self.file.tell()
        try:
            with _captured_errors() as errors, _open_with(self.file, _NO_PROBING) as again:
                next(each for each in again.demux(again.streams[index]) if each.is_keyframe)
        except (av.FFmpegError, IndexError, StopIteration):  # such as a stream found by probing
            self.file.check()
        finally:
            self.file.seek(position)
        return any(author == self._container.format.name for _, author, _ in errors)

    def count_first_packets(self, streams: list[av.VideoStream]) -> collections.Counter[int]:
        seen: collections.Counter[int] = collections.Counter()
        if all(each.frames for each in streams):
            return seen
        try:
            for packet in itertools.islice(self._container.demux(*streams), 32 * len(streams)):
                seen[packet.stream.index] += bool(packet.size)
        except av.FFmpegError:
            pass  # the decoding pass will hit the same error, and report it
        self.file.check()
        return seen

    def main_audio(self) -> av.AudioStream | None:
        def rank(stream: av.AudioStream) -> tuple[bool, bool]:
            return stream.codec_context is not None, Disposition.default in stream.disposition

        return max(self.streams.audio, key=rank, default=None)

    def _demux(self, stream: av.stream.Stream) -> Iterator["Packet | None"]:
        errors, only_logs_loss = count_errors(), self.kind in _ONLY_LOGS_LOSS
        for packet in self._container.demux(stream):
            self.file.check()
            if only_logs_loss and count_errors() > errors and self._demuxer_logged():
                yield None
            if self.kind == "mov" and has_side_data(packet, "encryption_info"):
                raise encrypted()
            if packet.size:
                yield packet
            if only_logs_loss:
                errors = count_errors()

    def _demuxer_logged(self) -> bool:
        """Whether the last error in the log is the demuxer's, and not a codec parser's."""
        _, author, _ = av.logging.get_last_error()[1] or (0, "", "")
        return author == self._container.format.name


def _open(file: OpenFile) -> av.container.InputContainer:
    head = file.read_at(0, 16)
    if head[8:12] != b"AVI ":
        return _open_with(file, _NO_PROBING if is_mp4(head) else {})
    if has_palette_changes(file):  # which reading by the index would pass over
        return _open_with(file, {})
    # Follow the index if it is whole, so that a lost frame does not shift the rest.
    container = _open_with(file, {"fflags": "+sortdts"})
    if all(map(is_fully_indexed, container.streams.video)):
        return container
    container.close()
    return _open_with(file, {})


def _open_with(file: OpenFile, options: dict[str, str]) -> av.container.InputContainer:
    file.seek(0)
    try:
        container = av.open(
            file, "r", container_options=_OPTIONS | options, metadata_errors="replace"
        )
    except (av.FFmpegError, ValueError, MemoryError) as error:
        file.check()
        fault = describe_unreadable(file, getattr(error, "strerror", None) or str(error))
        raise FaultError(fault.kind, fault.reason) from None
    file.check()
    return container


def has_side_data(packet: Packet, *names: PktSideDataT) -> bool:
    """Whether it has any of these. Asking by name is slow, and most packets have none at all."""
    return any(packet.iter_sidedata()) and any(map(packet.has_sidedata, names))


def encrypted() -> FaultError:
    return FaultError("unreadable", "it is encrypted (DRM); use a copy that is not")


def is_fully_indexed(stream: av.VideoStream) -> bool:
    """Whether an AVI's index reaches the last frame that its header counts."""
    entries = stream.index_entries
    return len(entries) > 0 and 0 <= stream.frames - 1 - entries[-1].timestamp <= 1


@contextlib.contextmanager
def _captured_errors() -> Iterator[list[tuple[int, str, str]]]:
    """The level, author and text of each error that FFmpeg logs, even one that it just logged."""
    level = av.logging.get_level()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_skip_repeated(True)
        av.logging.set_level(level)


def count_errors() -> int:
    """How many errors FFmpeg has logged in this process."""
    if av.logging.get_level() is None:  # PyAV counts errors only once some level is set
        av.logging.set_level(av.logging.PANIC)
    count: int = av.logging.get_last_error()[0]
    return count
