"""Label Studio: timelines of frames, regions in seconds, choices for a whole video, and boxes."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from clipshard.errors import ManifestError
from clipshard.manifests.cells import show
from clipshard.manifests.columns import normal_name
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, Table, TableRow
from clipshard.manifests.tools.common.annotated import AnnotatedVideo
from clipshard.manifests.tools.common.object_rows import refer_to
from clipshard.manifests.tools.common.tiers import choose_tiers
from clipshard.manifests.tools.common.tool import Tool, note_unused, span_table
from clipshard.manifests.tools.common.videos import (
    VideoPlace,
    own_stems,
    place_video,
    place_videos,
    plain_path,
)
from .boxes import read_tracks, regions_of
from .settings import LabellingConfig
from .tasks import UNANNOTATED, Json, LabelledTask, is_export, is_of_box, read_tasks, stored_paths

_OF_SPANS = ("start", "end", "control")  # which a task's data must not fill


class _Export:
    """The tasks of a file, and the results in them that `--tier` leaves."""

    def __init__(self, source: SourceFile) -> None:
        self.origin = origin = source.origin
        tasks = read_tasks(source)
        regions = {task.place: regions_of(task) for task in tasks}
        counts = Counter(_control(region) for each in regions.values() for region in each)
        controls = choose_tiers(origin, counts, "control", may_mix=True)
        self._regions = {
            place: [region for region in each if _control(region) in controls]
            for place, each in regions.items()
        }
        # Where boxes were drawn, a task that was submitted without any shows no object.
        self.boxed = list(dict.fromkeys(_shown(r) for each in self._regions.values() for r in each))
        self.tasks = [task for task in tasks if task.results or self.boxed]
        origin.remarks[UNANNOTATED] += len(tasks) - len(self.tasks)
        self.config = LabellingConfig(origin, self.tasks)

    def addresses(self, task: LabelledTask) -> dict[str, str]:
        """Its videos as stored, by the name of the tag that shows them."""
        names = (*self.boxed, *map(_shown, filter(_gives_spans, task.results)))
        return {name: self.config.address_of(task, name) for name in dict.fromkeys(names)}

    def objects(self) -> dict[tuple[int | str, str], AnnotatedVideo]:
        """By a task's place and a video's address."""
        found, keys = {}, Counter[str]()
        for task in self.tasks if self.boxed else ():
            addresses = self.addresses(task)
            for address in dict.fromkeys(addresses.values()):
                shown = [name for name in self.boxed if addresses[name] == address]
                regions = [each for each in self._regions[task.place] if _shown(each) in shown]
                rate = self.config.rate_of(task, shown[0]) if regions else Fraction(1)
                paths = [plain_path(path) for path in stored_paths(address) if path]
                key = f"{task.id or ''}:{posixpath.basename(paths[0]) if paths else ''}"
                keys[key] += 1
                found[task.place, address] = AnnotatedVideo(
                    key=key if keys[key] == 1 else f"{key}:{keys[key]}",
                    place=task.place,
                    tracks=read_tracks(self.origin.name, task, regions, rate, bool(shown)),
                    paths=paths,
                    may_be_renamed=True,
                )
        return found


def _read_objects(source: SourceFile) -> list[AnnotatedVideo]:
    if found := _Export(source).objects():
        return list(found.values())
    raise ManifestError(f"{source.origin.name} has no VideoRectangle boxes; give a file with some")


def _read(source: SourceFile) -> Table:
    origin, export = source.origin, _Export(source)
    controls, objects = _span_controls(origin, export.tasks), export.objects()
    refs = dict(zip(objects, refer_to(source, list(objects.values())), strict=True))
    records: list[TableRow] = []
    for task, videos in zip(export.tasks, _videos(export), strict=True):
        addresses, rows = export.addresses(task), list[TableRow]()
        cells = {normal_name(key): cell for key, cell in task.data.items()} | {"task_id": task.id}
        taken = [r for r in task.results if _gives_spans(r) and _control(r) in controls]
        for result in taken:
            ref = {"objects": refs[task.place, addresses[_shown(result)]]} if refs else {}
            rows += _rows(task, result, videos[_shown(result)], export.config, cells | ref)
        spanned = {addresses[_shown(result)] for result in taken}
        for address, name in {addresses[name]: name for name in export.boxed}.items():
            if address not in spanned:
                whole = {"objects": refs[task.place, address], **dict.fromkeys(_OF_SPANS)}
                whole |= {"label": None} if controls else {}
                rows.append(videos[name].row(task.place, **cells | whole))
        for name in (*export.boxed, *map(_shown, taken)):
            videos[name].credit(origin, task.place)
        origin.remarks["Made no clip of {tasks} with only other results"] += not rows
        records += rows
    note_unused(origin, (_other_data(task, export) for task in export.tasks))
    spare = dict.fromkeys(normal_name(key) for task in export.tasks for key in task.data)
    fields = ["label"] * bool(controls) + ["objects"] * bool(refs)
    return span_table(records, *fields, spare=["task_id", "control", *spare])


def _span_controls(origin: Origin, tasks: list[LabelledTask]) -> set[str]:
    """The one to take, or those of `--tier`. Results that give nothing are counted."""
    counts: Counter[str] = Counter()
    for result in (result for task in tasks for result in task.results):
        if _gives_spans(result):
            counts[_control(result)] += 1
        elif not is_of_box(result):
            origin.remarks[f"Did not use {{results}} of the type {show(result.get('type'))}"] += 1
    return choose_tiers(origin, counts, "control", may_mix=False)


def _control(result: Json) -> str:
    return str(result.get("from_name"))


def _gives_spans(result: Json) -> bool:
    """A box's labels and choices come as results of their own, with its key frames."""
    kind, value = result.get("type"), result.get("value")
    if not isinstance(value, dict) or "sequence" in value:
        return False
    return kind in ("timelinelabels", "choices") or (kind == "labels" and "start" in value)


def _shown(result: Json) -> str:
    """The name of the tag that shows what was labelled. A task may show several videos."""
    return str(result.get("to_name"))


def _other_data(task: LabelledTask, export: _Export) -> Json:
    videos = export.addresses(task).values()
    return {
        normal_name(key): cell for key, cell in task.data.items() if videos and cell not in videos
    }


def _videos(export: _Export) -> list[dict[str, VideoPlace]]:
    """Of each task, by the name of the tag that shows them."""
    origin, tasks = export.origin, export.tasks
    addresses = list(map(export.addresses, tasks))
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
    task: LabelledTask, result: Json, video: VideoPlace, config: LabellingConfig, of_task: Json
) -> Iterator[TableRow]:
    value = result["value"]
    cells = {
        **of_task,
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


TOOL = Tool(
    fits=is_export, read=_read, read_objects=_read_objects, suffix=".json", yields_to=("video",)
)
