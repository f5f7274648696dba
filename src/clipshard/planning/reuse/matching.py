"""Which stored clips are of the same video and span as a manifest's."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from clipshard import storage
from clipshard.manifests.recall import look_back
from clipshard.planning.clips import DraftClip
from clipshard.records.spans import Span, to_microseconds
from clipshard.storage import File, GoneFile
from .datasets import ClipCopy


class Matcher:
    """Finds the `stored` clips of the manifest's `clips`. The earlier ones are preferred."""

    def __init__(self, stored: Sequence[ClipCopy], clips: Sequence[DraftClip]) -> None:
        self.stored = stored
        self._stored: dict[Hashable, list[ClipCopy]] = defaultdict(list)
        for copy in stored:
            entry, file = copy.clip.entry, copy.clip.provenance.file
            self._stored[("id", entry.id) if entry.video is None else entry.video].append(copy)
            for key in [("path", file.path), _stamp(file)] if file else ():
                self._stored[key].append(copy)
        self._paths = {storage.redact(clip.file.path) for clip in clips if clip.file}
        self._files: dict[Hashable, set[str]] = defaultdict(set)
        for clip in clips:
            for key in (clip.video, _stamp(clip.file)) if clip.file else ():
                self._files[key].add(clip.file.path if clip.file else "")
        self._videos: dict[Hashable, _StoredVideo] = {}
        self._found = {clip.id: self._find(clip) for clip in clips}

    def same_span(self, clip: DraftClip) -> list[ClipCopy]:
        """The stored clips that show what `clip` asks for. One with its id comes first."""
        return self._found[clip.id]

    def same_video(self, clip: DraftClip) -> ClipCopy | None:
        """A stored clip of its video: the one with its id, if there is one."""
        if clip.file is None:
            return None
        video = self._video(clip, clip.file)
        return next(iter(video.by_id.get(clip.id) or video.copies), None)

    def count_dropped(self, clips: Iterable[DraftClip]) -> int:
        """The stored clips whose place none of these takes, by its span or by its id."""
        kept: set[tuple[str, int]] = set()
        for clip in clips:
            copies = self.same_span(clip) or [
                copy
                for copy in filter(None, [self.same_video(clip)])
                if copy.clip.entry.id == clip.id
            ]
            firsts = {c.dataset: _place(c) for c in reversed(copies) if _place(c) not in kept}
            kept.update(firsts.values())
        return len(self.stored) - len(kept)

    def _find(self, clip: DraftClip) -> list[ClipCopy]:
        row = clip.rows[0]
        if clip.file is None:  # a default id is then a line number, which an edit moves
            found = self._stored.get(("id", row.id), [])
            return sorted(found, key=lambda copy: not copy.dataset.has_exported(row))
        found = list(self._video(clip, clip.file).spanning(clip))
        exported = [copy for copy in found if copy.dataset.has_exported(row)]
        if (
            len(own := [c for c in exported if c.clip.entry.id == (row.id or clip.id)] or exported)
            == 1
        ):
            return own
        unplaced = [copy for copy in found if copy.clip.provenance.file is None]
        if len(unplaced) > 1 or len(self._files[clip.video]) > 1:
            # These are known only by a name, which several videos may have had.
            splits = {copy.clip.split for copy in unplaced}
            found = [c for c in found if c.clip.provenance.file or _is_own(c, clip, splits)]
        return sorted(found, key=lambda copy: copy.clip.entry.id != clip.id)

    def _video(self, clip: DraftClip, file: File) -> "_StoredVideo":
        key = clip.video, file.path
        if key not in self._videos:
            self._videos[key] = _StoredVideo(self._copies_of(clip, file))
        return self._videos[key]

    def _copies_of(self, clip: DraftClip, file: File) -> list[ClipCopy]:
        """By the video's path, or else by its name in the manifest, or as a file that moved."""
        named = self._stored.get(clip.video, [])
        unplaced = [copy for copy in named if copy.clip.provenance.file is None]
        placed = self._stored.get(("path", storage.redact(file.path))) or [
            copy for copy in named if (old := _path_of(copy)) and old not in self._paths
        ]
        if not placed and not file.is_folder and len(self._files[_stamp(file)]) == 1:
            alike = self._stored.get(_stamp(file), [])
            paths = list(set(map(_path_of, alike)))
            placed = alike if len(paths) == 1 and not look_back(paths[0], file.path) else []
        return placed + unplaced


class _StoredVideo:
    def __init__(self, copies: list[ClipCopy]) -> None:
        self.copies = copies
        self.by_id: dict[str, list[ClipCopy]] = defaultdict(list)
        self._by_span: dict[Hashable, list[ClipCopy]] = defaultdict(list)
        for copy in copies:
            known = copy.clip.provenance
            self.by_id[copy.clip.entry.id].append(copy)
            times = [("seconds", *known.times_us)] if known.times_us else []
            for key in dict.fromkeys([_span_key(known.span), *times]):
                self._by_span[key].append(copy)

    def spanning(self, clip: DraftClip) -> Iterator[ClipCopy]:
        yield from (sure := self._by_span.get(_span_key(clip.span), []))
        for copy in () if sure else self.by_id.get(clip.id, ()):
            if copy.clip.provenance.is_span_guessed and _may_span(copy, clip):
                yield replace(copy, is_span_sure=False)


def _may_span(copy: ClipCopy, clip: DraftClip) -> bool:
    """Whether the times that the records cover fit the span. Only the video can confirm it."""
    span, stored, dataset = clip.span, copy.clip.provenance.span, copy.dataset
    has_video = not isinstance(clip.file, GoneFile)
    if span.unit == "frames":
        if (span.start == 0) != (stored.start == 0):
            return False
        return has_video or (dataset.options.takes_every_frame and _fits_frames(span, copy))
    if to_microseconds(span.start) != to_microseconds(stored.start):
        return False
    return span.end is None or (span.end > (stored.end or 0) and (has_video or dataset.has_clamped))


def _fits_frames(span: Span, copy: ClipCopy) -> bool:
    """Whether a clip that has every frame has so many, and starts there at its own mean rate."""
    stored, frames = copy.clip.provenance.span, copy.clip.entry.frames
    rate = frames / ((stored.end or 0) - stored.start or 1)
    return span.end == span.start + frames and round(stored.start * rate) == span.start


def _is_own(copy: ClipCopy, clip: DraftClip, splits: set[str]) -> bool:
    is_elsewhere = clip.split in splits and clip.split != copy.clip.split
    return copy.clip.entry.id == clip.id and not is_elsewhere


def _span_key(span: Span) -> Hashable:
    return span.unit, to_microseconds(span.start), span.end and to_microseconds(span.end)


def _stamp(file: File) -> Hashable:
    """What stays the same when a file is moved to another folder."""
    return "stamp", storage.name_of(file.path), file.size, file.modified


def _place(copy: ClipCopy) -> tuple[str, int]:
    return copy.clip.path, copy.clip.entry.offset


def _path_of(copy: ClipCopy) -> str:
    return file.path if (file := copy.clip.provenance.file) else ""
