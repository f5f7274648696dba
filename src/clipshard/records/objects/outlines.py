"""Polygons and run lengths to pixels.

pycocotools does the decoding. Its C code trusts what it is given, so nothing reaches it unchecked.
"""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.lazy import coco_mask
from clipshard.pictures.geometry import Geometry, Size
from .tracks import Outline, Polygons, RunLengths

_MOST_PIXELS = 2**28
_MOST_TRACED = 2**22  # pixels along a polygon's edges, each of which takes 80 bytes to trace
# A number is up to 6 characters of 5 bits. All but its last have the sixth bit set.
_PACKED = re.compile(r"(?:[P-o]{0,5}[0-O])*+")


def box_around(outline: Outline) -> tuple[float, ...]:
    """xmin, ymin, xmax and ymax, or NaN if it is empty. Raises `ValueError` if it is unsound."""
    if isinstance(outline, Polygons):
        corners = np.concatenate([np.empty((0, 2)), *outline.rings])
        if not np.isfinite(corners).all():
            raise ValueError("a polygon with a coordinate that is no number")
        return (*corners.min(0), *corners.max(0)) if len(corners) else (math.nan,) * 4
    left, top, width, height = coco_mask.toBbox(_checked(outline)).tolist()
    if not outline.is_column_major:
        left, top, width, height = top, left, height, width
    top, left = top + outline.corner[0], left + outline.corner[1]
    return (left, top, left + width, top + height) if width else (math.nan,) * 4


def decode_runs(runs: RunLengths) -> NDArray[np.bool_]:
    """The pixels of its patch."""
    pixels = _decoded(_checked(runs))
    return pixels if runs.is_column_major else pixels.T


def fill_polygons(polygons: Polygons, geometry: Geometry, size: Size) -> NDArray[np.bool_]:
    """The pixels within any of them, in the picture that `geometry` leads to.

    Raises `ValueError` for edges far longer than any picture's.
    """
    scale, shift = np.array(geometry[1::-1]), np.array(geometry[:1:-1])  # x, then y
    rings = [ring * scale + shift for ring in polygons.rings if len(ring) > 2]
    if not rings:
        return np.zeros(size, bool)
    if any(abs(np.diff(ring, axis=0, prepend=0)).sum() > _MOST_TRACED for ring in rings):
        raise ValueError("a polygon that reaches far outside the frame")
    traced = coco_mask.frPyObjects([ring.ravel().tolist() for ring in rings], *size)
    return _decoded(coco_mask.merge(traced))


def _decoded(encoded: Any) -> NDArray[np.bool_]:
    return np.asarray(coco_mask.decode(encoded)).view(bool)


def _checked(runs: RunLengths) -> Any:
    """As pycocotools has them, to which a row-major patch is its own transpose."""
    height, width = runs.size
    if min(height, width) < 1 or height * width > _MOST_PIXELS:
        raise ValueError(f"a mask of {width} by {height} pixels")
    counts = _unpacked(runs.counts) if isinstance(runs.counts, str) else runs.counts
    if ((counts < 0) | (counts > _MOST_PIXELS)).any() or counts.sum() != height * width:
        raise ValueError(f"a mask whose runs do not add up to its {width} by {height} pixels")
    size = [height, width] if runs.is_column_major else [width, height]
    if isinstance(runs.counts, str):
        return {"size": size, "counts": runs.counts.encode()}
    return coco_mask.frPyObjects({"size": size, "counts": counts}, *size)


def _unpacked(packed: str) -> NDArray[np.int64]:
    """The runs of a packed string, which pycocotools neither checks nor shows."""
    if not packed or not _PACKED.fullmatch(packed):
        raise ValueError("a mask whose counts are not COCO's packed text")
    codes = np.frombuffer(packed.encode(), np.uint8).astype(np.int64) - ord("0")
    lasts = np.flatnonzero(codes < 32)
    firsts = np.append(0, lasts[:-1] + 1)
    digits = codes & 31
    digits[lasts] -= (digits[lasts] & 16) * 2  # the highest bit is the sign
    places = np.arange(len(codes)) - np.repeat(firsts, lasts - firsts + 1)
    counts = np.add.reduceat(digits * 32**places, firsts)
    # From the fourth on, each is the difference from the last run of its kind.
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts
