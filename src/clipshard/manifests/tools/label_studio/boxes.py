"""`VideoRectangle` regions: boxes in percent, of which only the key frames are stored."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from clipshard.errors import Fault
from clipshard.manifests import cells
from clipshard.manifests.tools.common.drafts import TracksDraft
from clipshard.records.objects.tracks import Clock, Interpolation, Setting, Tracks
from .tasks import Json, LabelledTask, gives_boxes, is_of_box

_NUMBERS = ("frame", "x", "y", "width", "height")
_FLAGS = {"true": True, "1": True, "false": False, "0": False, "none": False}
_TIME_SLACK = 0.006  # seconds, for times with two decimals


def regions_of(task: LabelledTask) -> list[Json]:
    """A result for each region. Its labels may come in a second one, with the same key frames."""
    regions: dict[str, list[Json]] = {}
    for result in filter(is_of_box, task.results):
        value = result["value"]
        twins = regions.setdefault(str(result.get("id") or value.get("sequence")), [])
        first = next((t for t in twins if t.get("from_name") != result.get("from_name")), None)
        if first is None:
            twins.append(dict(result))
        else:
            labels = value.get("labels") or first["value"].get("labels")
            first |= {} if gives_boxes(first) else result
            first["value"] = {**first["value"], "labels": labels}
    return [result for twins in regions.values() for result in twins if gives_boxes(result)]


def stated_rate(results: Iterable[Json]) -> Fraction | None:
    """The frames a second that all key frames agree on, as Label Studio writes `frame / rate`."""
    pairs = [
        (_number(key.get("frame")), _number(key.get("time")))
        for result in filter(gives_boxes, results)
        for key in _sequence(result)
        if isinstance(key, dict)
    ]
    pairs = [(frame, time) for frame, time in pairs if math.isfinite(frame + time)]
    last, seconds = max(pairs, default=(0, 0))
    if last < 1 or seconds < 1e-6:
        return None
    is_rounded = all(time == round(time, 3) for _, time in pairs)
    slack = _TIME_SLACK if is_rounded else 1e-4
    for rate in (round(last / seconds), round(last / seconds, 6)):
        if rate and all(abs(frame / rate - time) <= slack for frame, time in pairs):
            return Fraction(str(rate))
    return None


def read_tracks(
    file: str, task: LabelledTask, regions: Sequence[Json], rate: Fraction, is_annotated: bool
) -> Tracks | Fault:
    """Frame `n` is the picture on screen at `(n - 1) / rate`, whatever the video's own rate."""
    lengths = (_number(region["value"].get("framesCount")) / rate for region in regions)
    stated = (*(_number(region["value"].get("duration")) for region in regions), *lengths)
    setting = Setting(
        file=file,
        clock=Clock.SHOWN,
        is_relative=True,
        duration=next((seconds for seconds in stated if seconds > 0), None),
        annotated=None if is_annotated else (),
        states_gaps=True,
    )
    draft = TracksDraft(task.place, setting)
    for number, region in enumerate(regions, 1):
        name = str(region.get("id") or number)
        place = f"{task.place} (region {name})"
        try:
            stated_labels = region["value"].get("labels")
            labels = cells.labels(stated_labels) if stated_labels else ()
            keys = sorted(map(_key_frame, _sequence(region)), key=lambda key: key[0])
            if not keys:
                raise ValueError("it has no key frames; delete it, or export again")
        except ValueError as error:
            draft.refuse(place, error)
            continue
        for frame, rectangle, goes_on, score in _turning_the_short_way(keys):
            draft.add(
                place,
                (frame - 1) / float(rate),
                name,
                labels=labels,
                rectangle=rectangle,
                score=_number(region.get("score")) if math.isnan(score) else score,
                link=Interpolation.LINEAR if goes_on else Interpolation.NONE,
            )
    return draft.finish()


_KeyFrame = tuple[float, list[float], bool, float]  # its frame, rectangle, `enabled` and score


def _key_frame(key: Any) -> _KeyFrame:
    """Raises `ValueError`."""
    if not isinstance(key, dict):
        raise ValueError(f"a key frame is {cells.show(key)}; export it again")
    given = {name: key.get(name) for name in _NUMBERS} | {"rotation": key.get("rotation") or 0}
    for name, cell in given.items():
        if not abs(_number(cell)) < 1e9:
            raise ValueError(f"a key frame's {name} is {cells.show(cell)}; give a number")
    frame, *sides, rotation = map(_number, given.values())
    if frame < 1:
        raise ValueError(f"a key frame is on frame {frame:g}; give frames from 1")
    if (is_enabled := _FLAGS.get(str(key.get("enabled")).strip().lower())) is None:
        raise ValueError(f"its enabled is {cells.show(key['enabled'])}; give true or false")
    return frame, [*(side / 100 for side in sides), rotation], is_enabled, _number(key.get("score"))


def _turning_the_short_way(keys: list[_KeyFrame]) -> Iterator[_KeyFrame]:
    """With each angle within half a turn of the one before."""
    angle = 0.0
    for frame, (*sides, stated), is_enabled, score in keys:
        angle += 180 - (180 - stated + angle) % 360
        yield frame, [*sides, angle], is_enabled, score


def _sequence(result: Json) -> list[Any]:
    return keys if isinstance(keys := result["value"].get("sequence"), list) else []


def _number(cell: Any) -> float:
    """NaN for what is none."""
    try:
        return math.nan if isinstance(cell, bool) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
