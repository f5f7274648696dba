"""Which stored clips a manifest's clips are."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from clipshard.manifests.rows import base_id
from clipshard.planning.clips import DraftClip
from clipshard.storage import File
from .datasets import ClipCopy
from .videos import StoredVideos, span_key


class Matcher:
    """Finds the `stored` clips of the manifest's `clips`. The earlier ones are preferred."""

    def __init__(self, stored: Sequence[ClipCopy], clips: Sequence[DraftClip]) -> None:
        self.stored = stored
        self._videos = StoredVideos(stored, clips)
        self._by_id: dict[str, list[ClipCopy]] = defaultdict(list)
        for copy in stored:
            self._by_id[copy.clip.entry.id].append(copy)
        datasets = {copy.dataset for copy in stored}
        self._tags = tuple(dataset.tag for dataset in datasets)
        # What the manifest means by each name, in each split and in all of them (`None`).
        self._files: dict[Hashable, set[File]] = defaultdict(set)
        self._repeats: Counter[Hashable] = Counter()
        for clip in clips if any(copy.clip.provenance.file is None for copy in stored) else ():
            for split in {None, clip.split}:
                self._repeats[clip.video, split, span_key(clip.span)] += 1
                if clip.file and not self._videos.has_path(clip.file):
                    self._files[clip.video, split].add(clip.file)
        self._found = {clip.id: self._find(clip) for clip in clips}

    def same_span(self, clip: DraftClip) -> list[ClipCopy]:
        """The stored clips that show what `clip` asks for. One with its id comes first."""
        return self._found[clip.id]

    def same_video(self, clip: DraftClip) -> ClipCopy | None:
        """A stored clip of its video: the one with its id, if there is one."""
        videos = self._videos.of(clip.video, clip.file) if clip.file else ()
        found = [*(each.by_id.get(clip.id) for each in videos), *(each.copies for each in videos)]
        return next((copies[0] for copies in found if copies), None)

    def same_id(self, clip: DraftClip) -> ClipCopy | None:
        """The stored clip with the id that its row gives, whatever video that shows."""
        return next(iter(self._by_id.get(clip.rows[0].id or "", ())), None)

    def count_replaced(self, clips: Iterable[DraftClip]) -> dict[str, int]:
        """By id, how many stored clips each takes the place of: at most one of each dataset."""
        taken: set[tuple[str, int]] = set()
        counts = {}
        for clip in clips:
            alike = filter(None, (self.same_video(clip), self.same_id(clip)))
            copies = [*(c for c in alike if c.clip.entry.id == clip.id), *self.same_span(clip)]
            firsts = {c.dataset: _place(c) for c in reversed(copies) if _place(c) not in taken}
            taken.update(firsts.values())
            counts[clip.id] = len(firsts)
        return counts

    def _find(self, clip: DraftClip) -> list[ClipCopy]:
        if clip.file is None:
            return self._find_without_video(clip)
        by_file, by_name = (each.spanning(clip) for each in self._videos.of(clip.video, clip.file))
        if exported := _exported_as(clip, by_file + by_name):
            return [exported]
        if by_name:
            by_name = self._sure_of(clip, by_name) or _doubted(_own_first(clip, by_name))
        return _own_first(clip, by_file + by_name)

    def _find_without_video(self, clip: DraftClip) -> list[ClipCopy]:
        """Only an id that the row gives counts. A default one is a line, which an edit moves."""
        row = clip.rows[0]
        found = [c for c in self._by_id.get(row.id or "", ()) if c.clip.entry.video is None]
        if self._is_foreign(clip):
            return _doubted(found)
        return sorted(found, key=lambda copy: not copy.dataset.has_exported(row))

    def _sure_of(self, clip: DraftClip, by_name: list[ClipCopy]) -> list[ClipCopy]:
        """Those that show its video, of stored clips known by a name that others may have had.

        A default id does not tell, as its `#2` follows the order of the rows.
        """
        if self._is_foreign(clip):
            return []
        if len(own := [c for c in by_name if c.clip.entry.id == clip.rows[0].id]) == 1:
            return own
        for split in (None, clip.split):
            rivals = [copy for copy in by_name if split in (None, copy.clip.split)]
            is_one_video = self._files[clip.video, split] <= {clip.file}
            if (
                is_one_video
                and len(rivals) <= self._repeats[clip.video, split, span_key(clip.span)]
            ):
                return rivals
        return []

    def _is_foreign(self, clip: DraftClip) -> bool:
        """Whether it was exported from a dataset that the build does not reuse."""
        tag = clip.rows[0].exported_from
        return tag is not None and not tag.startswith(self._tags)


def _exported_as(clip: DraftClip, copies: list[ClipCopy]) -> ClipCopy | None:
    """The one of these from which its row was exported, if that is clear."""
    row = clip.rows[0]
    exported = [copy for copy in copies if copy.dataset.has_exported(row)]
    if len(exported) > 1:
        name = row.id or base_id(clip.video or "", clip.span)
        exported = [copy for copy in exported if copy.clip.entry.id == name]
    return exported[0] if exported else None


def _own_first(clip: DraftClip, copies: list[ClipCopy]) -> list[ClipCopy]:
    return sorted(copies, key=lambda c: (not c.is_span_sure, c.clip.entry.id != clip.id))


def _doubted(copies: list[ClipCopy]) -> list[ClipCopy]:
    """The likeliest, which keeps its split and is not copied."""
    return [replace(copy, may_be_another=True) for copy in copies[:1]]


def _place(copy: ClipCopy) -> tuple[str, int]:
    return copy.clip.path, copy.clip.entry.offset
