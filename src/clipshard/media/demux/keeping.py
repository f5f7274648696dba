"""Keeps a track's packets as they go by, in the form that an MP4 holds them."""

from collections.abc import Callable, Iterable, Iterator

import av

from clipshard.media.limits import MAX_PART_BYTES
from clipshard.media.packets import GroupKey, KeptFrame, PacketGroup
from clipshard.pictures.packets.table import HIDDEN, LEADING, START
from .bitstream import Bitstream
from .packing import Av1Packing, Mpeg2Packing, Mpeg4Packing, Packing, Vp9Packing
from .slots import Slot
from .track import Track
from .units import H264Packing, HevcPacking

_MICROSECOND = 1000  # nanoseconds
_PACKINGS: dict[str, Callable[[av.VideoCodecContext, Bitstream], Packing]] = {
    "h264": H264Packing,
    "hevc": HevcPacking,
    "vp9": Vp9Packing,
    "av1": Av1Packing,
    "mpeg4": Mpeg4Packing,
    "mpeg2video": Mpeg2Packing,
}


class PacketKeeper:
    """Gives each slot its `kept` frame, unless its start is unknown or too far back.

    It holds only the latest two groups. `first` is the video's first packet.
    """

    def __init__(self, packing: Packing) -> None:
        self.packing, self.first = packing, b""
        self.is_needed = True
        self._group: PacketGroup | None = None
        self._first_key: GroupKey | None = None
        self._slots: Iterator[Slot] = iter(())

    def keep(self, slots: Iterable[Slot], *, has_sought: bool) -> Iterator[Slot]:
        """One pass, from the video's first key frame or after a seek."""
        self._group = None
        if not has_sought:
            self.packing.rewind()
        self._slots = self._keep(slots, is_first=not has_sought)
        return self._slots

    def finish_group(self) -> None:
        """Reads the rest of the latest group, so that what is stored owes nothing to a seek."""
        if (group := self._group) is not None:
            any(self._group is not group for _ in self._slots)

    def _keep(self, slots: Iterable[Slot], *, is_first: bool) -> Iterator[Slot]:
        earlier: PacketGroup | None = None
        time = size = 0
        for slot in slots:
            if slot.packet is not None and self.is_needed:
                time = self._time_after(time) if slot.time is None else slot.time
                data, flags, is_open = self.packing.pack(slot, is_first=is_first)
                if flags & START:
                    earlier, size = self._group, 0
                    self._group = PacketGroup(
                        GroupKey(time, slot.packet.pos, slot.is_shown), is_open
                    )
                    if is_first:  # what is shown before it either decodes from here, or never
                        earlier, is_first, self.first = self._group, False, data
                        self._first_key = self._group.key
                    elif earlier is not None:
                        earlier.next_key = self._group.key
                if (size := size + len(data)) > MAX_PART_BYTES:
                    self._group = None
                if data and (group := self._group) is not None:
                    start: PacketGroup | None = group
                    if time < group.key.time:
                        start, flags = earlier if group.is_open else group, flags | LEADING
                    if start is not None:
                        slot.kept = KeptFrame(group, len(group.data), start)
                    group.data.append(data)
                    group.times.append(time)
                    group.flags.append(flags if slot.is_shown else flags | HIDDEN)
                    group.ends.append(size)
            yield slot

    def _time_after(self, time: int) -> int:
        """For a packet that has none. Matroska drops those of a video's first leading frames."""
        key = self._group.key if self._group else None
        is_leading = key is not None and key == self._first_key and time <= key.time
        return time + (-_MICROSECOND if is_leading else 1)


def keeper_of(track: Track) -> PacketKeeper | None:
    """`None` for a codec whose packets are not kept."""
    codec = track.stream.codec_context
    packing = _PACKINGS.get(codec.codec.canonical_name)
    return PacketKeeper(packing(codec, track.bitstream)) if packing else None
