"""The `<meta>` of an export: which frames of which videos were annotated, and with what labels."""

import re
from collections import Counter
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from clipshard.errors import ManifestError
from clipshard.manifests.cells import show
from clipshard.manifests.tools.common.xml_files import line_of, parse_xml
from clipshard.pictures.geometry import Size

MOST_FRAMES = 10_000_000

_END = re.compile(r"</meta\s*>")
_AGAIN = 'export it again as "CVAT for video 1.1"'


@dataclass(frozen=True, kw_only=True)
class CvatTask:
    """A task or a job.

    Attributes:
        video: Its file's name, or else the task's. A job has neither.
        frames: Those of the video that were shown to be annotated.
        offset: What a project's export adds to each frame's number.
    """

    id: str
    line: int
    video: str
    subset: str
    size: Size | None
    frames: range
    offset: int


@dataclass(frozen=True)
class CvatMeta:
    """`labels` has the names of each label's points, which only a skeleton has."""

    tasks: list[CvatTask]
    labels: dict[str, list[str]]


def read_meta(where: str, text: str) -> CvatMeta:
    """Raises `ManifestError`."""
    end = _END.search(text)
    meta = parse_xml(where, f"{text[: end.end()]}</annotations>" if end else text).find("meta")
    paths = ("task", "job", "project/tasks/task")
    found = [] if meta is None else [task for path in paths for task in meta.iterfind(path)]
    if meta is None or not found:
        raise ManifestError(f"{where} has no <meta> with a task or a job; {_AGAIN}")
    # A project numbers the frames of a subset's tasks on from one another.
    offsets: Counter[str] = Counter()
    tasks = []
    for element in found:
        subset = _text(element, "subset")
        tasks.append(task := _task(where, element, meta, offsets[subset]))
        offsets[subset] += task.frames.start + task.frames.step * len(task.frames)
    return CvatMeta(tasks, _labels(meta))


def _task(where: str, task: Element, meta: Element, offset: int) -> CvatTask:
    def number(name: str, stated: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", stated):
            raise ManifestError(f"{where}:{line_of(task)} has the {name} {show(stated)}; {_AGAIN}")
        return int(stated)

    def either(path: str) -> str:
        return _text(task, path) or _text(meta, path)

    start = number("start_frame", _text(task, "start_frame") or "0")
    step = number("step", _text(task, "frame_filter").rpartition("=")[2].strip() or "1") or 1
    if stop := number("stop_frame", _text(task, "stop_frame") or "0"):
        frames = range(start, stop + 1, step)
    else:
        frames = range(start, start + number("size", _text(task, "size")) * step, step)
    if not frames or frames[-1] >= MOST_FRAMES:
        raise ManifestError(
            f"{where}:{line_of(task)} has frames from {start:,} to {frames.stop - 1:,}; "
            f"they must ascend, and stay under {MOST_FRAMES:,}"
        )
    sides = {side: either(f"original_size/{side}") for side in ("height", "width")}
    height, width = (number(side, stated or "0") for side, stated in sides.items())
    return CvatTask(
        id=_text(task, "id"),
        line=line_of(task),
        video=either("source") or _text(task, "name"),
        subset=_text(task, "subset"),
        size=(height, width) if height and width else None,
        frames=frames,
        offset=offset,
    )


def _labels(meta: Element) -> dict[str, list[str]]:
    labels: dict[str, list[str]] = {}
    for label in meta.iterfind(".//labels/label"):
        name, parent = _text(label, "name"), _text(label, "parent")
        labels.setdefault(parent or name, []).extend([name] if parent else [])
    return {name: points for name, points in labels.items() if name}


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
