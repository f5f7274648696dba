"""Which stored clips a manifest's clips are."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from clipshard.manifests.rows import base_id
from clipshard.planning.clips import DraftClip
from clipshard.storage import File
from .datasets import ClipCopy, ReusedDataset
from .videos import StoredVideos, span_key


@dataclass(frozen=True, slots=True)
class Match:
    """What the stored clips are to one of a manifest's, whether or not it is copied.

    Attributes:
        splits: Those of the stored clips that show what it asks for.
        related_split: That of a stored clip of its video, or else of the one with its row's id.
        replaceable: The numbers of those whose place it may take, the likeliest first.
    """

    splits: tuple[str, ...]
    related_split: str | None
    replaceable: tuple[int, ...]


class Matcher:
    """Finds the `stored` clips of the manifest's `clips`. The earlier ones are preferred.

    It takes whole families, and all the `datasets` that the build reuses.
    """

    def __init__(
        self,
        stored: Sequence[ClipCopy],
        clips: Sequence[DraftClip],
        datasets: Sequence[ReusedDataset],
    ) -> None:
        self._videos = StoredVideos(stored, clips)
        self._by_id: dict[str, list[ClipCopy]] = defaultdict(list)
        for copy in stored:
            self._by_id[copy.clip.entry.id].append(copy)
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

    def match(self, clip: DraftClip, namesake: tuple[int, str] | None) -> Match:
        """`namesake` is the number and split of the stored clip with the id that its row gives.

        That one may show any video, and so be of another family.
        """
        same_span, of_video = self.same_span(clip), self._same_video(clip)
        own = [of_video.number] if of_video and of_video.clip.entry.id == clip.id else []
        own += [namesake[0]] if namesake and clip.rows[0].id == clip.id else []
        related = namesake[1] if namesake else None
        return Match(
            splits=tuple(copy.clip.split for copy in same_span),
            related_split=of_video.clip.split if of_video and not clip.episode else related,
            replaceable=(*own, *(copy.number for copy in same_span)),
        )

    def _same_video(self, clip: DraftClip) -> ClipCopy | None:
        """A stored clip of its video: the one with its id, if there is one."""
        videos = self._videos.of(clip.video, clip.file) if clip.file else ()
        found = [*(each.by_id.get(clip.id) for each in videos), *(each.copies for each in videos)]
        return next((copies[0] for copies in found if copies), None)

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
