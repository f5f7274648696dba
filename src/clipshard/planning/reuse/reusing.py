"""Decides which of a manifest's clips are copied, and what the new dataset keeps with them."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, compress
from typing import Any

import numpy as np

from clipshard import storage
from clipshard.columnar import Column, TextMap
from clipshard.errors import Fault
from clipshard.manifests.cells import Marker
from clipshard.manifests.finder import is_hidden
from clipshard.media.decode.stills.base import DEFAULT_RATE
from clipshard.options import Options, flag_of
from clipshard.planning.clip_columns import Drafts, PlannedClips
from clipshard.planning.clips import DraftClip
from clipshard.records.fields.base import Field
from clipshard.records.names import Names
from clipshard.records.parts import tells_of_trust
from clipshard.records.rejections import PAUSED
from clipshard.storage import File, GoneFile
from .datasets import ClipCopy, ReusedClips, ReusedDataset
from .families import Families
from .matching import Match, Matcher
from .streams import stream_changes

_CHANGED = "the video has changed since"


@dataclass(frozen=True, slots=True)
class CopyChoice:
    """What was found for one clip: the number of its `copy`, or -1 and maybe an `obstacle`.

    The rest are of a copy: whether some video `is_gone`, whether a change to one `is_untold`, and
    whether the dataset's plan has looked at it, so that it `is_sampled`.
    """

    match: Match
    copy: int = -1
    obstacle: str | None = None
    is_span_sure: bool = True
    is_gone: bool = False
    is_untold: bool = False
    is_sampled: bool = False


class Reuse:
    """The `stored` clips of `options.reuse`, of which datasets the `first` one's choices count.

    Once it is made, each of the `clips` that can be copied has its `copy`. `choices` has one for
    each clip.
    """

    def __init__(self, options: Options, clips: Drafts) -> None:
        self._options, self.clips, self.stored = options, clips, ReusedClips(options.reuse)
        self.datasets, self.first = self.stored.datasets, self.stored.datasets[0]
        self._newest_images: dict[str, float] = {}  # of the families in hand
        self._new_files: dict[str, File] = {}  # by id, where a folder of frames takes another rate
        families = Families(self.stored, clips)
        choices = Column(self._choose(families))
        self.choices: Column[CopyChoice] = Column(choices.take(np.argsort(families.order)))
        clips.set_files(self._new_files)
        clips.set_copies(self.stored.copies, *map(self.choices.each, ("copy", "is_span_sure")))
        self._refuse_to_mix()

    def matches(self, field: str) -> Iterator[Any]:
        """That attribute of each clip's `Match`."""
        return self.choices.each(f"match.{field}")

    @cached_property
    def step(self) -> str | None:
        """As `History.step`."""
        steps = {copy.dataset.history.step for copy in self.clips.copies() if copy}
        if self._options.step is not None or steps <= {None}:
            return self._options.step
        return steps.pop() if len(steps) == 1 else ""

    def fixed_names(self) -> Names:
        """The indices that a file gave the first dataset, unless this build has such a file."""
        names, history, options = self.first.names, self.first.history, self._options
        keeps_classes = history.has_fixed_classes and not options.classes
        is_for_frames = names.classes in ((), names.frame_classes)
        is_for_objects = (names.classes or names.frame_classes) in ((), names.object_classes)
        return Names(
            names.classes if keeps_classes else (),
            names.frame_classes if keeps_classes and is_for_frames else (),
            names.vocabulary if history.has_fixed_vocabulary and not options.vocabulary else (),
            names.object_classes if keeps_classes and is_for_objects else (),
        )

    def kept_field(self, name: str) -> Field | None:
        """The stored field, if some clip is to keep its stored value."""
        copies = (clip.copy for clip in self.clips if name in clip.kept_fields)
        fields = (copy.dataset.planned_schema.field(name) for copy in copies if copy)
        return next((field.widened() for field in fields if field), None)

    def sample(self) -> dict[str, Sequence[float]]:
        """What the datasets' plans saw of the videos that are copied, as `History.sample`."""
        return {
            clip.video: seen
            for clip in self.clips.where(self.choices.each("is_sampled"))
            if clip.copy and clip.video and (seen := _sample_of(clip.copy))
        }

    def count_replaced(self, planned: PlannedClips) -> list[int]:
        """How many stored clips each takes the place of: at most one of each dataset."""
        ends = list(accumulate(self.stored.counts))
        is_taken, counts = bytearray(ends[-1]), []
        is_planned = np.isin(self.clips.places, planned.places)
        for numbers in compress(self.matches("replaceable"), is_planned):
            firsts = {bisect(ends, each): each for each in reversed(numbers) if not is_taken[each]}
            for number in firsts.values():
                is_taken[number] = True
            counts.append(len(firsts))
        return counts

    def _choose(self, families: Families) -> Iterator[CopyChoice]:
        splits = list(self.stored.clips.each("split"))
        by_id = TextMap(self.stored.clips.each("entry.id"), range(len(splits)))
        for stored, clips in families:
            matcher = Matcher(stored, clips, self.datasets)
            self._newest_images = _date_images(clips, matcher)
            for clip in clips:
                number = by_id.get(given) if (given := clip.rows[0].id) else None
                match = matcher.match(clip, None if number is None else (number, splits[number]))
                yield self._choose_copy(clip, matcher.same_span(clip), match)

    def _choose_copy(self, clip: DraftClip, copies: list[ClipCopy], match: Match) -> CopyChoice:
        obstacles = [(self._obstacle(clip, copy), copy) for copy in copies]
        if copy := next((copy for obstacle, copy in obstacles if obstacle is None), None):
            if clip.file and (rate := _rate_for(clip, copy)) != clip.file.frame_rate:
                self._new_files[clip.id] = replace(clip.file, frame_rate=rate)
            return CopyChoice(
                match,
                copy.number,
                is_span_sure=copy.is_span_sure,
                is_gone=bool(clip.gone_file),
                is_untold=_is_untold(clip, copy),
                is_sampled=bool(_sample_of(copy)),
            )
        if clip.fault:
            return CopyChoice(match)
        obstacle = obstacles[0][0] if obstacles else None
        cause = obstacle or "--reuse has no clip of this video and span"
        if gone := clip.gone_file:
            missing = Fault("missing", f"there is no video at {gone.path}, and {cause}")
            self.clips.fail(clip.id, PAUSED if clip.id in self._paused_ids else missing)
        elif kept := clip.kept_fields:
            cause = cause if clip.file or obstacle else "--reuse has no clip with this id"
            what = "objects are" if clip.objects is Marker.STORED else f"{kept[0]} is"
            reason = f"its {what} (stored), but {cause}; give its file"
            self.clips.fail(clip.id, Fault("mismatch", reason))
        return CopyChoice(match, obstacle=obstacle)

    @cached_property
    def _paused_ids(self) -> set[str]:
        return {name for dataset in self.datasets for name in dataset.rejected_ids("paused")}

    def _obstacle(self, clip: DraftClip, copy: ClipCopy) -> str | None:
        """Why a stored clip of the same span is not what this build would make."""
        dataset, step = copy.dataset, self._options.step
        if copy.may_be_another:
            return f"{dataset.name} may mean another clip by that name, which only its export tells"
        if step is not None and (not step or step != dataset.history.step):
            return f"{dataset.name} was not made by a step with this resume_key"
        if clip.file is None:
            return None
        if others := self._other_options[dataset]:
            return f"{dataset.name} has another {others}"
        if not self._options.trust_videos and _is_unchecked(copy):
            return f"{dataset.name} has not checked the frames; give --trust-videos to copy them"
        if not self._options.source_fps and _has_another_rate(clip, copy):
            return "its annotations give its folder of frames another rate"
        newest = max(self._newest_images.get(file.path, 0) for file in clip.files.values())
        if newest > dataset.written_at or _has_changed(clip.file, copy):
            return _CHANGED
        return next(stream_changes(clip, copy.clip.provenance), None)

    @cached_property
    def _other_options(self) -> dict[ReusedDataset, str]:
        return {
            dataset: " and ".join(map(flag_of, dataset.other_frame_options(self._options)))
            for dataset in self.datasets
        }

    def _refuse_to_mix(self) -> None:
        """Without its step, a dataset that one made cannot take in frames straight from a video."""
        first = self.first
        if self._options.step is not None or first.history.step is None or self.step is None:
            return
        filtered = first.rejected_ids("filtered")
        reason = (
            f"a step made the frames of {first.name}, and this clip would have to be decoded; "
            "give that step again, with its resume_key"
        )
        dropped = Fault("filtered", f"filtered: the step of {first.name} dropped it")
        mismatch = Fault("mismatch", reason)
        uncopied = self.clips.where(not copy for copy in self.clips.copies())
        uncopied.where(name in filtered for name in uncopied.ids()).clear_faults()
        for name, path in zip(uncopied.ids(), uncopied.first("file.path"), strict=True):
            if name in filtered or path or first.step_fields:
                uncopied.fail(name, dropped if name in filtered else mismatch)


def _date_images(clips: Sequence[DraftClip], matcher: Matcher) -> dict[str, float]:
    """The latest change in each known folder of images, which the folder's own time misses."""

    def newest(folder: str) -> float:
        with suppress(*storage.FILE_FAULTS):
            files = storage.list_folder(folder)
            shown = (file for file in files if not is_hidden(storage.name_of(file.path)))
            return max((file.modified for file in shown), default=0)
        return math.inf  # decoding reports the fault

    files = {file for clip in clips if matcher.same_span(clip) for file in clip.files.values()}
    folders = [file.path for file in files if file.is_folder and not isinstance(file, GoneFile)]
    return dict(zip(folders, storage.map_threaded(newest, folders), strict=True))


def _is_unchecked(copy: ClipCopy) -> bool:
    facts = copy.clip.provenance.facts
    return facts is not None and tells_of_trust(facts.remarks)


def _has_changed(file: File, copy: ClipCopy) -> bool:
    if (was := copy.clip.provenance.file) and _is_dated(was):
        return not was.is_same_version(file)
    return file.modified > copy.dataset.written_at


def _rate_for(clip: DraftClip, copy: ClipCopy) -> Fraction | None:
    """The rate of its folder of frames. Objects that are kept keep the one that they stated."""
    file = copy.clip.provenance.file if clip.objects is Marker.STORED else clip.file
    return file.frame_rate if file else None


def _has_another_rate(clip: DraftClip, copy: ClipCopy) -> bool:
    was = copy.clip.provenance.file
    rates = was and was.frame_rate, _rate_for(clip, copy)
    return len({rate or DEFAULT_RATE for rate in rates}) > 1


def _sample_of(copy: ClipCopy) -> Sequence[float] | None:
    return copy.dataset.history.sample.get(copy.clip.entry.video or "")


def _is_untold(clip: DraftClip, copy: ClipCopy) -> bool:
    if clip.file is None or isinstance(clip.file, GoneFile):
        return False
    was = copy.clip.provenance.file
    return any(file.is_folder for file in clip.files.values()) or not was or not _is_dated(was)


def _is_dated(file: File) -> bool:
    return bool(file.size or file.modified)
