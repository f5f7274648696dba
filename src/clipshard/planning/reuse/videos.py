"""Which stored clips are of the same video as a manifest's, and which of those have its span."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from clipshard import storage
from clipshard.manifests.recall import look_back
from clipshard.planning.clips import DraftClip
from clipshard.records.spans import Span, to_microseconds
from clipshard.storage import File, GoneFile
from .datasets import ClipCopy


class StoredVideo:
    """Its stored clips, by span and by id."""

    def __init__(self, copies: list[ClipCopy]) -> None:
        self.copies = copies
        self.by_id: dict[str, list[ClipCopy]] = defaultdict(list)
        self._by_span: dict[Hashable, list[ClipCopy]] = defaultdict(list)
        self._by_times: dict[Hashable, list[ClipCopy]] = defaultdict(list)
        for copy in copies:
            known = copy.clip.provenance
            self.by_id[copy.clip.entry.id].append(copy)
            self._by_span[span_key(known.span)].append(copy)
            if known.times_us:
                self._by_times["seconds", *known.times_us].append(copy)

    def spanning(self, clip: DraftClip) -> list[ClipCopy]:
        """Those asked for with its span, or else covering its times, or else that may have it."""
        key = span_key(clip.span)
        guessed = (c for c in self.by_id.get(clip.id, ()) if c.clip.provenance.is_span_guessed)
        unsure = (replace(copy, is_span_sure=False) for copy in guessed if _may_span(copy, clip))
        return self._by_span.get(key) or self._by_times.get(key) or list(unsure)


class Candidates(NamedTuple):
    """A video as the datasets that keep files have it, and its name in those that keep none."""

    by_file: StoredVideo
    by_name: StoredVideo


class StoredVideos:
    """The videos of the `stored` clips, for a manifest that has these `clips`."""

    def __init__(self, stored: Sequence[ClipCopy], clips: Sequence[DraftClip]) -> None:
        files = {clip.file for clip in clips if clip.file}
        self._files_by_stamp: dict[Hashable, set[str]] = defaultdict(set)
        for file in files:
            self._files_by_stamp[stamp_of(file)].add(file.path)
        paths = {storage.redact(file.path) for file in files}
        self._copies: dict[Hashable, list[ClipCopy]] = defaultdict(list)
        for copy in stored:
            name, was = copy.clip.entry.video, copy.clip.provenance.file
            keys: list[Hashable] = [("path", was.path) if was else ("name alone", name)]
            if was and was.path not in paths:  # only then may it be elsewhere now
                keys += [("name", name, stamp_of(was)), ("name", name), stamp_of(was)]
            for key in keys:
                self._copies[key].append(copy)
        # Cached methods would make a cycle, and the garbage collector is paused.
        self._videos: dict[Hashable, StoredVideo] = {}
        self._found: dict[Hashable, Candidates] = {}

    def of(self, name: str | None, file: File) -> Candidates:
        if (found := self._found.get((name, file))) is None:
            found = self._found[name, file] = self._candidates(name, file)
        return found

    def has_path(self, file: File) -> bool:
        return ("path", storage.redact(file.path)) in self._copies

    def _candidates(self, name: str | None, file: File) -> Candidates:
        """By the video's path, or else by its name in the manifest, or as a file that moved."""
        keys = ("path", storage.redact(file.path)), ("name", name, stamp_of(file)), ("name", name)
        key: Hashable = next((key for key in keys if key in self._copies), None)
        if key is None and self._has_moved(file):
            key = stamp_of(file)
        return Candidates(self._video(key), self._video(("name alone", name)))

    def _video(self, key: Hashable) -> StoredVideo:
        if key not in self._videos:
            self._videos[key] = StoredVideo(self._copies.get(key, []))
        return self._videos[key]

    def _has_moved(self, file: File) -> bool:
        """Whether just one stored file was like it, and that one is no longer in its place."""
        if file.is_folder or len(self._files_by_stamp[stamp_of(file)]) > 1:
            return False
        alike = (copy.clip.provenance.file for copy in self._copies.get(stamp_of(file), ()))
        paths = {was.path for was in alike if was}
        return len(paths) == 1 and not look_back(paths.pop(), file.path)


def span_key(span: Span) -> Hashable:
    return span.unit, to_microseconds(span.start), span.end and to_microseconds(span.end)


def stamp_of(file: File) -> Hashable:
    """What stays the same when a file is moved to another folder."""
    return "stamp", storage.name_of(file.path), file.size, file.modified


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
