"""A frame's objects and mask, as the page draws them over it."""

import base64
import colorsys
import io
from collections.abc import Mapping
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from clipshard.pictures.geometry import Size
from clipshard.records.fields.masks import Masks, decode_mask
from clipshard.records.fields.objects import Objects
from clipshard.records.objects.rasters import VOID
from clipshard.records.objects.regions import Regions
from clipshard.text import shorten

_MOST_OBJECTS = 100
_LABEL_CHARS = 40
_GOLDEN_TURN = 0.381966  # of the hue circle, so that near numbers get far colours
_OPACITY = 120


def overlay_of(values: Mapping[str, Any], frame: int, size: Size) -> dict[str, Any]:
    """From a record's values, for a thumbnail of that size. Raises `ValueError` for a bad mask."""
    if not isinstance(regions := values.get(Objects.name), Regions):
        return {}
    regions = regions[frame : frame + 1]
    rows = groupby(range(len(regions.ids)), regions.ids.__getitem__)
    overlay: dict[str, Any] = {
        "annotated": bool(regions.is_annotated[0]),
        "count": len(set(regions.ids.tolist())),
        "objects": [_object(regions, list(each)) for _, each in islice(rows, _MOST_OBJECTS)],
    }
    masks = values.get(Masks.name)
    if isinstance(masks, list) and (tint := _tinted(masks[frame], regions, size)):
        overlay["mask"] = tint
    return overlay


def _object(regions: Regions, rows: list[int]) -> dict[str, Any]:
    """It has a row for each of its labels."""
    first, track = rows[0], int(regions.ids[rows[0]])
    name = regions.track_names[first] if track >= 0 else ""
    points = enumerate(_percent(regions.points[first]))
    return {
        "box": _percent(regions.boxes[first]),
        "color": "#" + bytes(_color(track)).hex(),
        "labels": [shorten(each, _LABEL_CHARS) for each in regions.label_names[rows] if each],
        "track": shorten(name, _LABEL_CHARS),
        "ignored": bool(regions.is_ignored[first]),
        "points": [[number, x, y] for number, (x, y) in points if not np.isnan(x)],
    }


def _tinted(png: bytes, regions: Regions, size: Size) -> str | None:
    """A see-through PNG in the tracks' colours, unless all of the mask is void."""
    small = Image.fromarray(decode_mask(png)).resize(size[::-1], Image.Resampling.NEAREST)
    if small.getextrema() == (VOID, VOID):
        return None
    tracks = dict(zip(regions.mask_values.tolist(), regions.ids.tolist(), strict=True))
    shown = np.unique(pixels := np.asarray(small)).tolist()
    looks = {0: (0, 0, 0, 0), VOID: (128, 128, 128, _OPACITY)}
    palette = [looks.get(value) or (*_color(tracks.get(value, value)), _OPACITY) for value in shown]
    tinted = Image.fromarray(np.searchsorted(shown, pixels).astype(np.uint8))
    tinted.putpalette([channel for color in palette for channel in color], "RGBA")
    tinted.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _color(track: int) -> list[int]:
    """Objects that nobody followed are all white."""
    light = colorsys.hsv_to_rgb(track % 1009 * _GOLDEN_TURN % 1, 0.7 * (track >= 0), 1)
    return [round(255 * channel) for channel in light]


def _percent(fractions: NDArray[np.float32]) -> Any:
    return (100 * fractions.astype(np.float64)).round(2).tolist()
