"""The annotation files that rows name: read for the plan, and again by each worker."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from clipshard import storage
from clipshard.errors import Fault, FaultError, ManifestError
from clipshard.options import Options
from clipshard.records.objects.tracks import Tracks
from .columns import list_names
from .finder import VIDEO_SUFFIXES, Finder, suffix_of
from .object_refs import ObjectFile, ObjectsRef
from .tables.content import SourceFile
from .tables.table import Origin, SeenSoFar
from .text import TextReader
from .tools import TOOLS, root_of_objects
from .tools.common.annotated import AnnotatedVideo
from .tools.common.object_rows import count_left_out
from .tools.common.tracks_cache import recall, remember
from .tools.common.videos import plain_path


class ObjectFiles:
    """Reads each file once. `origin` has what the sources of one build share."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._read: dict[tuple[str, str | None], _FileVideos | Fault] = {}
        self._counted: set[tuple[str, str]] = set()

    def find(
        self,
        file: storage.File,
        name: str,
        video_paths: Sequence[str],
        format: str | None = None,
        key: str | None = None,
    ) -> ObjectsRef:
        """The objects of the video with that `key`, or else those paths. Raises `FaultError`."""
        if (file.path, format) not in self._read:
            self._read[file.path, format] = self._open(file, name, format)
        if isinstance(videos := self._read[file.path, format], Fault):
            raise FaultError(videos.kind, videos.reason)
        ref = videos.by_key.get(key or "") or videos.of(video_paths)
        if (file.path, ref.key) not in self._counted:
            self._counted.add((file.path, ref.key))
            self._origin.remarks.update(videos.remarks[ref.key])
        return ref

    def _open(self, file: storage.File, name: str, format: str | None) -> "_FileVideos | Fault":
        source = _source(self._origin, file.path, name, file.is_folder)
        try:
            found = ObjectFile(
                path=file.path,
                name=name,
                format=format or _detect(source),
                is_folder=file.is_folder,
            )
            videos = _read(source, found.format)
        except ManifestError as error:
            return Fault("unreadable", str(error))
        except FaultError as error:
            return error.fault
        remarks: dict[str, Counter[str]] = defaultdict(Counter)
        for video in videos:
            count_left_out(replace(self._origin, remarks=remarks[video.key]), [video])
        is_exact = any(video.is_named_exactly for video in videos)
        return _FileVideos(name, remember(found, videos), remarks, is_exact=is_exact)


class _FileVideos:
    """A file's videos, with what the summary should say of each one's key."""

    def __init__(
        self, name: str, refs: list[ObjectsRef], remarks: dict[str, Counter[str]], *, is_exact: bool
    ) -> None:
        self._is_exact = is_exact
        self._name, self._refs, self.remarks = name, refs, remarks
        self.by_key = {ref.key: ref for ref in refs}

    def of(self, paths: Sequence[str]) -> ObjectsRef:
        """A lone video, or the one whose name has the longest ending in common with a path."""
        if len(self._refs) == 1 and not self._is_exact:
            return self._refs[0]
        endings = sorted({e for path in paths for e in _endings(path)}, key=len, reverse=True)
        fits = next((self._by_ending[e] for e in endings if e in self._by_ending), {})
        if self._is_exact:  # day1/cam is not day2/cam
            fits = {key: ref for key, ref in fits.items() if _is_same_video(key, paths)}
        if len(fits) == 1:
            return next(iter(fits.values()))
        video = storage.name_of(paths[0])
        if fits:
            reason = f"{self._name} has several videos that could be {video}"
            advice = "give a file with just one of them"
        else:
            reason = f"{self._name} has no video named {video}"
            advice = "mend the name, or leave the cell blank if nothing is annotated"
        known = list_names([(*ref.paths, ref.key)[0] for ref in (fits or self.by_key).values()], 4)
        raise FaultError("mismatch", f"{reason}{f' (it has {known})' if known else ''}; {advice}")

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], dict[str, ObjectsRef]]:
        found: dict[tuple[str, ...], dict[str, ObjectsRef]] = defaultdict(dict)
        for ref in self._refs:
            for path in ref.paths or (ref.key,):
                for ending in _endings(path):
                    found[ending][ref.key] = ref
        return found


def load_tracks(ref: ObjectsRef, options: Options) -> Tracks:
    """Raises `FaultError` if the file is not as the plan saw it."""
    file = ref.file

    def read() -> Sequence[AnnotatedVideo]:
        texts = TextReader(options.text_encoding)
        origin = Origin("", "", "", options, Finder(), texts, Counter(), SeenSoFar())
        try:
            return _read(_source(origin, file.path, file.name, file.is_folder), file.format)
        except (ManifestError, FaultError):
            return ()

    if (tracks := recall(ref, read)) is None:
        reason = f"{file.name} is gone, or is not what it was when the build began"
        raise FaultError("mismatch", f"{reason}; build again once it has stopped changing")
    return tracks


def _source(origin: Origin, path: str, name: str, is_folder: bool) -> SourceFile:
    root = root_of_objects(path, is_folder, origin.options)
    return SourceFile(replace(origin, path=path, name=name, root=root), is_folder=is_folder)


def _detect(source: SourceFile) -> str:
    tools = {n: t for n, t in TOOLS.items() if t.read_objects and t.takes(source)}
    for name in sorted(tools, key=lambda name: tools[name].is_fallback):
        if tools[name].is_fallback or tools[name].fits(source):
            return name
    raise ManifestError(f"{source.origin.name} is in no known format of objects; give one file")


def _read(source: SourceFile, format: str) -> Sequence[AnnotatedVideo]:
    if not (tool := TOOLS.get(format)) or not tool.read_objects:
        raise ManifestError(f"{format!r} is no format of objects; remove it from the row")
    source.format = format
    return tool.read_objects(source)


def _is_same_video(name: str, paths: Sequence[str]) -> bool:
    """Whether the name is all of an ending of a path, or the other way round."""
    own = list(_endings(name))
    others = (list(_endings(path)) for path in paths)
    return any(own[0] in endings or endings[0] in own for endings in others)


def _endings(path: str) -> Iterator[tuple[str, ...]]:
    """Of `a/b.mp4`: `b`, and `a` with `b`."""
    path = plain_path(path).rstrip("/")
    parts = (posixpath.splitext(path)[0] if suffix_of(path) in VIDEO_SUFFIXES else path).split("/")
    return (tuple(parts[first:]) for first in range(len(parts)))
