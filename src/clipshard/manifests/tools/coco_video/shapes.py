"""COCO's boxes and segmentations. What cannot be right raises `ValueError`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.manifests import cells
from clipshard.pictures.geometry import Size
from clipshard.records.objects.tracks import Outline, Polygons, RunLengths
from .videos import Json

_LARGEST = 1e9


def numbers_of(given: Any, name: str) -> list[float]:
    if not isinstance(given, list):
        raise ValueError(f"its {name} is {cells.show(given)}; give a list of numbers")
    return cells.numbers(given, [name] * len(given), decimal_comma=False)


def box_of(entry: Json) -> tuple[float, ...] | None:
    """Its corners. Four zeros stand for none."""
    given = numbers_of(entry.get("bbox") or [], "bbox")
    if given and len(given) != 4:
        raise ValueError(f"its bbox has {len(given)} numbers; give x, y, width and height")
    return (*given[:2], given[0] + given[2], given[1] + given[3]) if any(given) else None


def outline_of(entry: Json, size: Size | None) -> Outline | None:
    if not (given := entry.get("segmentation")):
        return None
    if not isinstance(given, dict):
        rings = [_ring(numbers_of(each, "polygon")) for each in _nested(given) if each != []]
        return Polygons(rings) if rings else None
    if (own := _size_of(given)) != size and size:
        raise ValueError(
            f"its mask is {own[1]} by {own[0]} pixels, and its image {size[1]} by {size[0]}; "
            "give the mask's size as [height, width]"
        )
    if isinstance(counts := given.get("counts"), str):
        return RunLengths(counts, own)
    return RunLengths(_whole_numbers(counts, "mask's counts"), own)


def stated_size(entries: Iterable[Json]) -> Size | None:
    """That of the first run-length mask, which covers the whole picture."""
    for entry in entries:
        listed = entry.get("segmentations")
        for given in listed if isinstance(listed, list) else [entry.get("segmentation")]:
            if isinstance(given, dict):
                return _size_of(given)
    return None


def is_box_again(entry: Json) -> bool:
    """Whether it has no segmentation, or one that is only the four corners of its box."""
    try:
        outline, box = outline_of(entry, None), box_of(entry)
    except ValueError:
        return False
    if not isinstance(outline, Polygons) or box is None:
        return outline is None and not entry.get("segmentations")
    corners = np.concatenate(outline.rings)
    gaps = np.minimum(abs(corners - box[:2]), abs(corners - box[2:]))
    return len(corners) == 4 and bool(gaps.max() <= 1)


def ignore_regions(image: Json) -> Iterator[Polygons]:
    """PoseTrack's, around people whom nobody annotated."""
    xs, ys = (_nested(image.get(f"ignore_regions_{axis}") or []) for axis in "xy")
    xs, ys = ([numbers_of(ring, "ignore region") for ring in rings] for rings in (xs, ys))
    if list(map(len, xs)) != list(map(len, ys)):
        raise ValueError("its ignore_regions_x and ignore_regions_y differ in length")
    for x, y in zip(xs, ys, strict=True):
        if len(x) > 2:
            yield Polygons([_ring(np.column_stack([x, y]).ravel().tolist())])


def _nested(given: Any) -> list[Any]:
    """A lone polygon may lack the list around it."""
    return (
        given if isinstance(given, list) and given[:1] and isinstance(given[0], list) else [given]
    )


def _ring(flat: list[float]) -> NDArray[np.float32]:
    if len(flat) % 2:
        raise ValueError(f"a polygon of it has {len(flat)} numbers; give x and y for each corner")
    return np.clip(flat, -_LARGEST, _LARGEST).astype(np.float32).reshape(-1, 2)


def _size_of(mask: Json) -> Size:
    size = _whole_numbers(mask.get("size"), "mask's size").tolist()
    if len(size) != 2:
        raise ValueError(f"its mask's size is {size}; give [height, width]")
    return size[0], size[1]


def _whole_numbers(given: Any, name: str) -> NDArray[np.int64]:
    numbers = np.array(numbers_of(given, name))
    if not ((abs(numbers) < _LARGEST) & (numbers == numbers.round())).all():
        raise ValueError(f"its {name} must be whole numbers")
    return numbers.astype(np.int64)
