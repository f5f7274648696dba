"""How large a track's packets are likely to be, from the file's header and index alone."""

from itertools import islice

from clipshard.media.packets import PacketRates
from .track import Track

_ENTRIES = 1000  # of the index, which stand for all
_LEAST_SHARE = 0.02  # of a file's bytes that are taken for pictures, whatever its sound claims


def packet_rates(track: Track, file_bytes: int, seconds: float) -> PacketRates:
    if seconds <= 0:
        return PacketRates()
    whole, stream, kind = file_bytes / seconds, track.stream, track.container.kind
    sounds = filter(None, (each.codec_context for each in track.container.streams.audio))
    rate = max(whole - sum(each.bit_rate or 0 for each in sounds) / 8, _LEAST_SHARE * whole)
    if kind == "mov" and stream.bit_rate:  # which FFmpeg works out from the index
        rate = min(whole, stream.bit_rate / 8)
    entries = islice(stream.index_entries, _ENTRIES) if kind in ("mov", "avi") else ()
    keys = [entry.is_keyframe for entry in entries]
    return PacketRates(rate, len(keys) / max(1, sum(keys)) / float(track.rate))
