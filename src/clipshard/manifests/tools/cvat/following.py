"""One task's tracks, followed from shape to shape by CVAT's rules."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter, itemgetter

import numpy as np

from clipshard.errors import Fault
from clipshard.manifests.tools.common.drafts import TracksDraft
from clipshard.records.objects.tracks import Interpolation, Setting, Tracks
from .elements import ShapeElement, TrackElement
from .meta import CvatTask
from .shapes import KINDS, Attributes, CvatShape, read_shape

MOST_FILLED = 20_000_000  # coordinates of a task that are worked out between key frames

_FEW = 20  # shapes, which are quicker one by one
_BOX_COLUMNS = itemgetter("frame", "outside", "occluded", "keyframe", "xtl", "ytl", "xbr", "ybr")


class TaskTracks:
    """`names` are the file's named points, and `point_labels` the labels that name their one."""

    def __init__(
        self, where: str, task: CvatTask, names: Sequence[str], point_labels: set[str]
    ) -> None:
        self._task, self._point_labels = task, point_labels
        self._places = {name: place for place, name in enumerate(names)}
        setting = Setting(
            file=where,
            size=task.size,
            least_length=task.frames[-1] + 1,
            keypoint_names=tuple(names),
            states_gaps=True,
        )
        self._draft = TracksDraft(task.line, setting)
        self._deleted: set[int] = set()
        self._filled = 0
        self.is_empty = True

    def add(self, track: TrackElement) -> None:
        self.is_empty, left_out = False, self._draft.left_out
        left_out.update(track.others)
        kinds = {shape.kind for shape in track.shapes}
        if "points" in kinds and track.label not in self._point_labels:
            left_out["unnamed point set"] += 1
        elif others := kinds.difference(KINDS):
            left_out[min(others)] += 1
        else:
            self._add(track)

    def finish(self, *, is_annotated: bool) -> Tracks | Fault:
        if is_annotated:
            self._draft.empty = [n for n in self._task.frames if n not in self._deleted]
        return self._draft.finish()

    def _add(self, track: TrackElement) -> None:
        name = track.attributes.get("id", f"line {track.line}").strip()
        labels = (track.label,) if track.label else ()
        if self._add_plain_boxes(track, name, labels):
            return
        shapes = sorted(self._shapes(track), key=attrgetter("frame"))
        lists_every_frame = not all(shape.is_key for shape in shapes)
        shapes += [] if lists_every_frame else self._held(shapes)
        for shape in self._filled_in(shapes, lists_every_frame):
            self._draft.add(
                shape.line,
                shape.frame,
                name,
                labels=labels,
                box=shape.box,
                points=shape.points,
                outline=shape.outline,
                link=Interpolation.NONE if shape is shapes[-1] else Interpolation.LINEAR,
                is_absent=shape.is_outside,
                is_occluded=shape.is_occluded,
                is_generated=not shape.is_key,
            )

    def _add_plain_boxes(self, track: TrackElement, name: str, labels: tuple[str, ...]) -> bool:
        """Adds the usual track, an upright box on every frame, at once. Returns whether it is."""
        elements, frames = track.shapes, self._task.frames
        if len(elements) < _FEW or any(
            kind != "box" or "rotation" in attributes for kind, _, attributes, _ in elements
        ):
            return False
        try:
            table = np.array([_BOX_COLUMNS(each.attributes) for each in elements], np.float64)
        except (KeyError, ValueError):
            return False
        at, flags = table[:, 0] - self._task.offset, table[:, 1:4]
        is_absent, is_occluded, is_key = flags.T == 1
        is_usual = (
            (abs(table) < 1e9).all()
            and np.isin(flags, (0, 1)).all()
            and (np.diff(at) == frames.step).all()
            and all(end.is_integer() and int(end) in frames for end in at[[0, -1]].tolist())
            and (is_absent[-1] or not is_key.all() or at[-1] == frames[-1])
        )
        if is_usual:
            self._draft.add_boxes(
                np.array([each.line for each in elements]),
                at,
                name,
                labels,
                table[:, 4:],
                np.where(at < at[-1], Interpolation.LINEAR, Interpolation.NONE),
                is_absent=is_absent,
                is_occluded=is_occluded,
                is_generated=~is_key,
            )
        return bool(is_usual)

    def _shapes(self, track: TrackElement) -> Iterator[CvatShape]:
        """With the video's own frame numbers."""
        frames, offset = self._task.frames, self._task.offset
        for element in track.shapes:
            kind, line, attributes, _ = element
            try:
                points = self._named_points(track, element)
                shape = read_shape(kind, line, attributes, points, len(self._places))
            except ValueError as error:
                self._draft.refuse(line, f"the {kind} {error}; mend it, or export again")
                return
            if offset:
                shape = shape._replace(frame=shape.frame - offset)
            if shape.frame in frames:
                yield shape
            elif not shape.is_outside or shape.frame < frames[-1]:
                first, last = frames[0] + offset, frames[-1] + offset
                step = f" in steps of {frames.step}" if frames.step > 1 else ""
                self._draft.refuse(
                    line,
                    f"the {kind} is on frame {shape.frame + offset}, and its task has the frames "
                    f"{first} to {last}{step}; export the task again, by itself",
                )

    def _named_points(
        self, track: TrackElement, element: ShapeElement
    ) -> Sequence[tuple[int, Attributes]]:
        if element.kind == "points":
            return [(self._places[track.label], element.attributes)]
        if element.kind != "skeleton":
            return ()
        names = [part.get("label", "").strip() for part in element.parts]
        if "" in names or len(set(names)) < len(names):
            raise ValueError("has points that lack a label of their own")
        return [(self._places[name], part) for name, part in zip(names, element.parts, strict=True)]

    def _held(self, shapes: list[CvatShape]) -> list[CvatShape]:
        """The last shape again on the task's last frame, if it stays until then."""
        frames = self._task.frames
        if not shapes or (last := shapes[-1]).is_outside or last.frame == frames[-1]:
            return []
        # A shape drawn on one frame is exported as a track. CVAT ends that with an outside shape
        # only if this sum, which includes a project's offset, is under the task's last frame.
        is_single = len(shapes) == 1 and last.frame + self._task.offset + frames.step >= frames[-1]
        return [] if is_single else [last._replace(frame=frames[-1], is_key=False)]

    def _filled_in(self, shapes: list[CvatShape], lists_every_frame: bool) -> Iterator[CvatShape]:
        """With a shape for each frame on which a straight line between two would be wrong."""
        step = self._task.frames.step
        yield from shapes[:1]
        for before, after in pairwise(shapes):
            if after.frame - before.frame > step and not before.is_outside:
                between = range(before.frame + step, after.frame, step)
                if lists_every_frame:
                    self._deleted.update(between)  # an export skips frames deleted in CVAT
                elif not before.moves_linearly_to(after) and self._may_fill(before, len(between)):
                    yield from (before.towards(after, frame) for frame in between)
            yield after

    def _may_fill(self, shape: CvatShape, count: int) -> bool:
        self._filled += count * len(shape.values)
        if self._filled > MOST_FILLED:
            problem = f"over {MOST_FILLED:,} coordinates lie between key frames; divide the task"
            self._draft.refuse(shape.line, problem)
        return self._filled <= MOST_FILLED
