"""How a player shows a video's frames. It needs no FFmpeg. Sizes are (height, width)."""

from dataclasses import dataclass
from fractions import Fraction

from clipshard.pictures.geometry import Size


@dataclass(frozen=True, kw_only=True)
class Display:
    """How a player shows a video's decoded frames: stretched, then transposed, then flipped."""

    height: int
    width: int
    pixel_aspect: Fraction = Fraction(1)
    transposes: bool = False
    flips_rows: bool = False
    flips_columns: bool = False
    is_bottom_field_first: bool = False
    has_false_range: bool = False  # full-range gray that is tagged as limited

    @property
    def is_turned(self) -> bool:
        return self.transposes or self.flips_rows or self.flips_columns

    @property
    def size(self) -> Size:
        """The size on screen."""
        width = whole_pixels(self.width * self.pixel_aspect)
        return (width, self.height) if self.transposes else (self.height, width)

    @property
    def pixels(self) -> Size:
        """The size when upright, and not stretched."""
        return (self.width, self.height) if self.transposes else (self.height, self.width)


def centred(have: int, want: int) -> tuple[slice, slice]:
    """The same stretch along a side of each length, in the middle of both."""
    length = min(have, want)
    first, second = (have - length) // 2, (want - length) // 2
    return slice(first, first + length), slice(second, second + length)


def whole_pixels(length: Fraction) -> int:
    return max(1, int(length + Fraction(1, 2)))
