"""CVAT for video: the `annotations.xml` of a task, a job or a project."""

from collections.abc import Iterable
from fractions import Fraction

from clipshard.collector import collector_paused
from clipshard.errors import ManifestError
from clipshard.manifests.cells import show
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import SPLIT_NAMES
from clipshard.manifests.tools.common.annotated import AnnotatedVideo
from clipshard.manifests.tools.common.tool import Tool
from clipshard.manifests.tools.common.xml_files import root_name
from clipshard.records.spans import Span
from .elements import TrackElement, read_elements
from .following import TaskTracks
from .meta import CvatMeta, read_meta

_NAMELESS = (
    "A CVAT job's export names no video, so NAME.zip or NAME.xml goes with the video NAME; "
    "otherwise list both in a manifest, and give --objects"
)
_UNTOUCHED = "Took no frame as annotated in {tasks} of a CVAT project without any track"


def _fits(source: SourceFile) -> bool:
    return root_name(source.head) == "annotations"


@collector_paused()
def _read_objects(source: SourceFile) -> list[AnnotatedVideo]:
    origin, text = source.origin, source.text
    where, meta = origin.name, read_meta(origin.name, text)
    names, point_labels = _point_names(
        meta, read_elements(where, text) if "<points" in text else ()
    )
    found = {task.id: TaskTracks(where, task, names, point_labels) for task in meta.tasks}
    is_lone = len(meta.tasks) == 1
    for track in read_elements(where, text):
        task_id = meta.tasks[0].id if is_lone else track.attributes.get("task_id", "").strip()
        if task_id not in found:
            raise ManifestError(
                f"{where}:{track.line} has the task_id {show(task_id)}, which is none of the "
                "project's; export it again"
            )
        found[task_id].add(track)
    origin.remarks[_UNTOUCHED] += 0 if is_lone else sum(each.is_empty for each in found.values())
    if not meta.tasks[0].video and not origin.options.objects:
        origin.remarks[_NAMELESS] += 1
    return [
        AnnotatedVideo(
            key=task.id,
            place=task.line,
            tracks=found[task.id].finish(is_annotated=is_lone or not found[task.id].is_empty),
            paths=[task.video] if task.video else [],
            may_be_renamed=True,
            span=Span(Fraction(task.frames[0]), Fraction(task.frames[-1] + 1), "frames"),
            split=task.subset.lower() if task.subset.lower() in SPLIT_NAMES else None,
            classes=list(meta.labels),
        )
        for task in meta.tasks
    ]


def _point_names(meta: CvatMeta, tracks: Iterable[TrackElement]) -> tuple[list[str], set[str]]:
    """The names of all points, and those of them that are the label of a lone point."""
    names: dict[str, None] = {}
    is_lone: dict[str, bool] = {}
    for track in tracks:
        for kind, _, attributes, parts in track.shapes:
            if kind == "skeleton":
                used = (part.get("label", "").strip() for part in parts)
                names |= dict.fromkeys((*meta.labels.get(track.label, ()), *used))
            elif kind == "points":
                is_one = ";" not in attributes.get("points", "").strip("; ")
                is_lone[track.label] = is_one and is_lone.get(track.label, True)
    lone = [label for label in {**meta.labels, **is_lone} if label and is_lone.get(label)]
    return list(filter(None, names | dict.fromkeys(lone))), set(lone)


TOOL = Tool(fits=_fits, read_objects=_read_objects, suffix=".xml")
