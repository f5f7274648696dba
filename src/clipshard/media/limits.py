"""What the decoder refuses to attempt. Each limit is well above what cameras and editors write."""

from clipshard.errors import FaultError
from clipshard.options import values

MAX_SIDE = 16_384
MAX_PIXELS = values.MAX_PIXELS
MAX_MEMORY_BYTES = 4 * 10**9  # of a decoder process, on top of the parts that it holds
MAX_PART_BYTES = 1024 * 10**6  # the largest `part_size`, which leaves room in a record for tensors
MAX_PAUSE_US = 3600 * 10**6  # that `fps` fills with repeats, or `audio` with sound


def check_frame_size(height: int, width: int, *, subject: str = "its frames are") -> None:
    """Raises `FaultError` for a frame that is past the limits."""
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise FaultError(
            "too_large",
            f"{subject} {height}x{width}; the limits are {MAX_SIDE:,} pixels a side "
            f"and {MAX_PIXELS:,} in all",
        )
