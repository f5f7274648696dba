"""The size of a stored frame, and where the picture lies in it. Sizes are (height, width)."""

from dataclasses import dataclass
from fractions import Fraction

from clipshard.options import Options
from clipshard.pictures.geometry import Geometry, Size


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
    def size(self) -> Size:
        """The size on screen."""
        width = _nearest(self.width * self.pixel_aspect)
        return (width, self.height) if self.transposes else (self.height, width)

    @property
    def pixels(self) -> Size:
        """The size when upright, and not stretched."""
        return (self.width, self.height) if self.transposes else (self.height, self.width)


def stored_size(height: int, width: int, options: Options) -> Size:
    """The size at which frames are stored that a player shows at `height` x `width`."""
    if isinstance(options.size, tuple):
        return options.size
    if options.size == "source" or min(height, width) <= options.short_side:
        return height, width
    return _scaled(height, width, Fraction(options.short_side, min(height, width)))


def scaled_size(height: int, width: int, options: Options) -> Size:
    """The size of the whole picture, before it is cropped or padded about its centre."""
    stored = stored_size(height, width, options)
    if not isinstance(options.size, tuple) or options.fit == "stretch":
        return stored
    choose = max if options.fit == "crop" else min
    return _scaled(height, width, choose(Fraction(stored[0], height), Fraction(stored[1], width)))


def geometry_of(height: int, width: int, options: Options) -> Geometry:
    """From the picture that a player shows to the one that is stored."""
    scaled = scaled_size(height, width, options)
    sides = map(centred, scaled, stored_size(height, width, options))
    corner = (taken.start - filled.start for taken, filled in sides)
    return Geometry.resize((height, width), scaled).then(Geometry.crop(*corner))


def centred(have: int, want: int) -> tuple[slice, slice]:
    """The same stretch along a side of each length, in the middle of both."""
    length = min(have, want)
    first, second = (have - length) // 2, (want - length) // 2
    return slice(first, first + length), slice(second, second + length)


def _scaled(height: int, width: int, scale: Fraction) -> Size:
    return _nearest(height * scale), _nearest(width * scale)


def _nearest(length: Fraction) -> int:
    return max(1, int(length + Fraction(1, 2)))
