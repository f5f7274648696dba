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
from clipshard.manifests.tools.common.tool import Tool, note_unused, span_table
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
    records: list[TableRow] = []
    for task, videos in zip(tasks, _videos(origin, tasks, config), strict=True):
        taken = [r for r in task.results if _gives_spans(r) and str(r.get("from_name")) in controls]
        for result in taken:
            video = videos[_shown(result)]
            video.credit(origin, task.place)
            records += _rows(task, result, video, config)
        origin.remarks["Made no clip of {tasks} with only other results"] += not taken
    note_unused(origin, (_other_data(task, config) for task in tasks))
    spare = dict.fromkeys(normal_name(key) for task in tasks for key in task.data)
    return span_table(records, "label", spare=["task_id", "control", *spare])


def _gives_spans(result: Json) -> bool:
    """A box's labels and choices come as results of their own, with its key frames."""
    kind, value = result.get("type"), result.get("value")
    if not isinstance(value, dict) or "sequence" in value:
        return False
    return kind in ("timelinelabels", "choices") or (kind == "labels" and "start" in value)


def _shown(result: Json) -> str:
    """The name of the tag that shows what was labelled. A task may show several videos."""
    return str(result.get("to_name"))


def _addresses(task: LabelledTask, config: LabellingConfig) -> dict[str, str]:
    names = dict.fromkeys(map(_shown, filter(_gives_spans, task.results)))
    return {name: config.address_of(task, name) for name in names}


def _other_data(task: LabelledTask, config: LabellingConfig) -> Json:
    videos = _addresses(task, config).values()
    return {
        normal_name(key): cell for key, cell in task.data.items() if videos and cell not in videos
    }


def _videos(
    origin: Origin, tasks: list[LabelledTask], config: LabellingConfig
) -> list[dict[str, VideoPlace]]:
    """Of each task, by the name of the tag that shows them."""
    addresses = [_addresses(task, config) for task in tasks]
    if len(tasks) == 1 and set(addresses[0].values()) == {""}:
        return [dict.fromkeys(addresses[0], place_video(origin, [], own_stems(origin)))]
    for task, each in zip(tasks, addresses, strict=True):
        if "" in each.values():
            raise ManifestError(
                f"{origin.name}:{task.place} names no video in its data; "
                "export the project again as JSON"
            )
    stored = [address for each in addresses for address in each.values()]
    places = place_videos(origin, stored, stored_paths)
    return [{name: places[address] for name, address in each.items()} for each in addresses]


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
    ranges, rate = value.get("ranges"), config.rate_of(task, _shown(result))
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
