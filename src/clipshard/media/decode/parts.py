"""Where a clip is cut into parts: by the weight of its pixels, sound and per-frame fields."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from clipshard.errors import FaultError
from clipshard.media.limits import MAX_PART_BYTES
from clipshard.options import Options
from clipshard.pictures.geometry import Size
from clipshard.records.colors import COLORS
from clipshard.records.schema import FIRST_STREAM
from clipshard.records.spans import MICROSECONDS
from clipshard.text import format_bytes

SAMPLE_BYTES = 4
_ROW_BYTES = 64  # at most, of a kept frame's time and its rows in the MP4's tables


def frame_weight(
    sizes: Mapping[str, Size], options: Options, field_bytes: int, kept: Collection[str] = ()
) -> int:
    """What a frame adds to a part, without its sound. `sizes` are the stored ones, by stream.

    The `kept` streams have no pixels in it, and their packets are weighed apart.
    """
    if options.flow:  # which is stored as an RGB picture
        field_bytes += math.prod(sizes[FIRST_STREAM]) * COLORS["rgb"].pixel_bytes
    colors = {name: COLORS[options.of_stream(name).color] for name in sizes}
    return field_bytes + sum(
        _ROW_BYTES if name in kept else height * width * colors[name].pixel_bytes
        for name, (height, width) in sizes.items()
    )


class TakenFrame(NamedTuple):
    """A prepared frame, which a clip takes `copies` times in a row, and its `number` if counted."""

    prepared: Any
    time_us: int
    copies: int
    number: int = 0


class Share(NamedTuple):
    """Copies of a frame that lie in one part, and the number of samples that go with them."""

    copies: int
    samples: int
    starts_part: bool


@dataclass
class PartCutter:
    """Deals one clip's frames to parts of at most `limit` bytes, though one frame always fits.

    Readers share a frame's sound equally between its copies in a record, and take a record's sound
    to start with its first frame. So copies that have sound stay together if any part can hold
    them, and otherwise get parts of their own.
    """

    limit: int
    frame_bytes: int
    held: int = 0

    def deal(self, frame: TakenFrame, samples: int) -> list[Share]:
        """`samples` is the length of the sound from this frame to the next one taken."""
        copies = frame.copies
        copy_bytes = self.frame_bytes + SAMPLE_BYTES * -(-samples // copies)
        if copy_bytes > MAX_PART_BYTES:
            raise _too_heavy(frame, copy_bytes, samples)
        weight = copies * self.frame_bytes + SAMPLE_BYTES * samples
        if self.held + weight <= self.limit:
            self.held += weight
            return [Share(copies, samples, starts_part=False)]
        most = max(1, self.limit // copy_bytes) if weight > self.limit else copies
        room = 0 if samples else max(0, self.limit - self.held) // copy_bytes
        shares = [Share(room, 0, starts_part=False)] if room else []
        for first in range(room, copies, most):
            stop = min(first + most, copies)
            count = samples * stop // copies - samples * first // copies
            shares.append(Share(stop - first, count, starts_part=first > 0 or self.held > 0))
        if not samples:
            self.held = shares[-1].copies * self.frame_bytes
        else:
            self.held = weight  # past the limit if the copies were divided, which ends their part
        return shares


def _too_heavy(frame: TakenFrame, size: int, samples: int) -> FaultError:
    advice = "take more frames, or lower --audio" if samples else "store smaller frame tensors"
    return FaultError(
        "too_large",
        f"its frame at {frame.time_us / MICROSECONDS:.2f} s takes {format_bytes(size)} with its "
        f"{'sound' if samples else 'tensors'}, too much for one record; {advice}",
    )
