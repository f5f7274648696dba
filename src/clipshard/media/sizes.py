"""The size of a stored frame, and where the picture lies in it. Sizes are (height, width)."""

from fractions import Fraction

from clipshard.options import Options
from clipshard.pictures.convert.display import centred, whole_pixels
from clipshard.pictures.geometry import Geometry, Size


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


def _scaled(height: int, width: int, scale: Fraction) -> Size:
    return whole_pixels(height * scale), whole_pixels(width * scale)
