"""Whether a file was joined from recordings that each start the clock again."""

import itertools

import av

from .container import Container

_EVEN_SAMPLES = 16
_EDGE_BYTES = 4096


def has_one_clock(container: Container, stream: av.stream.Stream) -> bool:
    """Whether timestamps rise across sampled byte offsets. Moves the read position."""
    times: list[int] = []
    for offset in _sample_offsets(container.file.size):
        container.seek(None, offset, in_bytes=True)
        stamps = (each.dts for each in container.packets(stream) if each is not None)
        times += itertools.islice((dts for dts in stamps if dts is not None), 1)
    return times == sorted(times)


def _sample_offsets(size: int) -> list[int]:
    """Offsets to look at, in order.

    A clock restart is missed if the new clock has caught up by the next sample. So each offset is
    at most 1.5 times the one before, which detects even a short intro joined to a long film.
    """
    tail = max(1, size - _EDGE_BYTES)
    places = {tail * sample // _EVEN_SAMPLES for sample in range(_EVEN_SAMPLES + 1)}
    place = tail
    while (place := place * 2 // 3) > _EDGE_BYTES:
        places.add(place)
    return sorted(places)
