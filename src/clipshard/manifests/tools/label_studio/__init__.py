"""Label Studio: timelines of frames, regions in seconds, and choices for a whole video."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from clipshard.errors import ManifestError
from clipshard.manifests.cells import show
from clipshard.manifests.columns import normal_name
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, Table, TableRow
from clipshard.manifests.tools.common.tiers import choose_tiers
from clipshard.manifests.tools.common.tool import Tool, span_table
from clipshard.manifests.tools.common.videos import VideoPlace, own_stems, place_video, place_videos
from .settings import LabellingConfig
from .tasks import Json, LabelledTask, is_export, read_tasks, stored_paths


def _read(source: SourceFile) -> Table:
    origin, tasks = source.origin, read_tasks(source)
    config = LabellingConfig(origin)
    counts: Counter[str] = Counter()
    for result in (result for task in tasks for result in task.results):
        if _gives_spans(result):
            counts[str(result.get("from_name"))] += 1
        else:
            origin.remarks[f"Did not use {{results}} of the type {show(result.get('type'))}"] += 1
    controls = choose_tiers(origin, counts, "control", may_mix=False)
    records = []
    for task, video in zip(tasks, _videos(origin, tasks, config), strict=True):
        taken = [r for r in task.results if _gives_spans(r) and str(r.get("from_name")) in controls]
        records += [row for result in taken for row in _rows(task, result, video, config)]
        origin.remarks["Made no clip of {tasks} with only other results"] += not taken
    spare = dict.fromkeys(normal_name(key) for task in tasks for key in task.data)
    return span_table(records, "label", spare=["task_id", "control", *spare])


def _gives_spans(result: Json) -> bool:
    """A box's labels and choices come as results of their own, with its key frames."""
    kind, value = result.get("type"), result.get("value")
    if not isinstance(value, dict) or "sequence" in value:
        return False
    return kind in ("timelinelabels", "choices") or (kind == "labels" and "start" in value)


def _videos(origin: Origin, tasks: list[LabelledTask], config: LabellingConfig) -> list[VideoPlace]:
    addresses = [config.address_of(task) for task in tasks]
    if addresses == [""]:
        return [place_video(origin, [], own_stems(origin))]
    if "" in addresses:
        raise ManifestError(
            f"{origin.name}:{tasks[addresses.index('')].place} names no video in its data; "
            "export the project again as JSON"
        )
    places = place_videos(origin, addresses, stored_paths)
    return [places[address] for address in addresses]


def _rows(
    task: LabelledTask, result: Json, video: VideoPlace, config: LabellingConfig
) -> Iterator[TableRow]:
    value = result["value"]
    cells = {
        **{normal_name(key): cell for key, cell in task.data.items()},
        "task_id": task.id,
        "control": result.get("from_name"),
        "label": value.get(result["type"]),
        "start": value.get("start"),
        "end": value.get("end"),
    }
    if "ranges" not in value and result["type"] != "timelinelabels":
        yield video.row(task.place, **cells)
        return
    ranges, rate = value.get("ranges"), config.rate_of(task)
    for each in ranges if ranges and isinstance(ranges, list) else [ranges]:
        if frames := _frames(each):
            span = {"start": (frames[0] - 1) / rate, "end": frames[1] / rate}
            yield video.row(task.place, **cells | span)
        else:
            problem = f"its range is {show(each)}; give a start and an end, in frames from 1"
            yield video.row(task.place, problem, **cells)


def _frames(stated: Any) -> tuple[Fraction, Fraction] | None:
    """A range's first and last frame, from 1."""
    try:
        first, last = (Fraction(str(float(stated[side]))) for side in ("start", "end"))
    except (LookupError, TypeError, ValueError, OverflowError):
        return None
    return (first, last) if 1 <= first <= last else None


TOOL = Tool(fits=is_export, read=_read, suffix=".json", yields_to=("video",))
