"""How a file says that its frames are to be shown."""

import struct
from fractions import Fraction

import av

from clipshard.media.sizes import Display

_BOTTOM_FIELD_FIRST = (3, 5)  # as an AVFieldOrder
_MOST_STRETCH = 16  # a pixel aspect past this is a mistake


def read_display(stream: av.VideoStream, first: av.VideoFrame) -> Display:
    """From a stream and its first frame."""
    aspect = Fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
    matrix = first.side_data.get("DISPLAYMATRIX")
    # A point (x, y) is shown at (a x + c y, b x + d y), which is taken to the nearest right angle.
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
    transposes = abs(b) + abs(c) > abs(a) + abs(d)
    return Display(
        height=first.height,
        width=first.width,
        pixel_aspect=aspect if 1 / _MOST_STRETCH <= aspect <= _MOST_STRETCH else Fraction(1),
        transposes=transposes,
        flips_rows=(b if transposes else d) < 0,
        flips_columns=(c if transposes else a) < 0,
        is_bottom_field_first=stream.codec_context.field_order in _BOTTOM_FIELD_FIRST,
    )
