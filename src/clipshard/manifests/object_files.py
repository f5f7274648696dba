"""The annotation files that rows name: read for the plan, and again by each worker."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from clipshard import storage
from clipshard.errors import Fault, FaultError, ManifestError
from clipshard.options import Options
from clipshard.records.objects.tracks import Tracks
from .columns import list_names
from .finder import VIDEO_SUFFIXES, Finder, suffix_of
from .object_refs import ObjectsRef
from .tables.content import SourceFile
from .tables.table import Origin, SeenSoFar
from .text import TextReader
from .tools import TOOLS, root_of_objects
from .tools.common.annotated import AnnotatedVideo
from .tools.common.object_rows import count_left_out, file_of
from .tools.common.tracks_cache import recall, remember
from .tools.common.videos import plain_path


class NameFit(NamedTuple):
    """The video at the path `video` was given the objects of `key` in the file at `file`."""

    file: str
    key: str
    video: str


class ObjectRequest(NamedTuple):
    """A row's file, its `name` for messages, and its `format` if that need not be told.

    `read_with` are the sources that an earlier build applied to it.
    """

    file: storage.File
    name: str
    format: str | None = None
    read_with: tuple[str, ...] = ()

    @property
    def key(self) -> Hashable:
        """Requests with one key give the same objects."""
        return self.file.path, self.format, self.read_with


class ObjectFiles:
    """Reads each file once. `origin` has what the sources of one build share.

    `fits` counts the parts of each video's path that end as its annotations' own name does.
    """

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._read: dict[Hashable, _FileVideos | Fault] = {}
        self.fits: dict[NameFit, int] = {}

    def read_ahead(self, requests: Iterable[ObjectRequest]) -> None:
        """Fetches many files at once."""
        firsts = {each.key: each for each in reversed(list(requests))}
        new = {key: each for key, each in firsts.items() if key not in self._read}
        self._read |= zip(new, storage.map_threaded(self._open, list(new.values())), strict=True)

    def find(self, request: ObjectRequest, key: str | None, paths: Sequence[str]) -> ObjectsRef:
        """The objects of the video with that `key`, or else those `paths`, its own the last.

        Raises `FaultError`.
        """
        if request.key not in self._read:
            self._read[request.key] = self._open(request)
        if isinstance(videos := self._read[request.key], Fault):
            raise FaultError(videos.kind, videos.reason)
        if key is not None and key in videos.by_key:
            ref = videos.by_key[key]
        else:
            ref, fit = videos.of(paths)
            self.fits |= {NameFit(ref.file.path, ref.key, paths[-1]): fit} if ref.paths else {}
        for owner in (None, ref.key):
            self._origin.remarks.update(videos.remarks.pop(owner, ()))
        return ref

    def _open(self, request: ObjectRequest) -> "_FileVideos | Fault":
        file, name, format, read_with = request
        remarks: dict[str | None, Counter[str]] = defaultdict(Counter)
        given = self._origin.given + read_with
        origin = replace(self._origin, remarks=remarks[None], given=given)
        source = _source(origin, file.path, name, file.is_folder)
        try:
            videos = _read(source, format or _detect(source))
        except ManifestError as error:
            return Fault("unreadable", str(error))
        except FaultError as error:
            return error.fault
        for video in videos:
            count_left_out(replace(origin, remarks=remarks[video.key]), [video])
        fits_any = len(videos) == 1 and (videos[0].may_be_renamed or not videos[0].paths)
        return _FileVideos(remember(file_of(source), videos), name, remarks, fits_any=fits_any)


class _FileVideos:
    """A file's videos. `remarks` are still to be made of each key, or under `None` of the file.

    One that `fits_any` has one video, whose name need not be that of a row's.
    """

    def __init__(
        self,
        refs: list[ObjectsRef],
        name: str,
        remarks: dict[str | None, Counter[str]],
        *,
        fits_any: bool,
    ) -> None:
        self._name, self._refs, self.remarks, self._fits_any = name, refs, remarks, fits_any
        self.by_key = {ref.key: ref for ref in refs}

    def of(self, paths: Sequence[str]) -> tuple[ObjectsRef, int]:
        """The video whose name has the longest ending in common with a path.

        The number is that ending's length.
        """
        endings = (each for path in paths for each in _endings(path) if each in self._by_ending)
        longest = max(endings, key=len, default=())
        fits = self._by_ending.get(longest, {})
        if len(fits) == 1 or self._fits_any:
            return next(iter(fits.values()), self._refs[0]), len(longest)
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
            for path in ref.paths or filter(None, [ref.key]):
                for ending in _endings(path):
                    found[ending][ref.key] = ref
        return found


def load_tracks(ref: ObjectsRef, options: Options) -> Tracks:
    """Raises `FaultError` if the file is not as the plan saw it."""
    file = ref.file

    def read() -> Sequence[AnnotatedVideo]:
        texts = TextReader(options.text_encoding)
        origin = Origin("", "", "", options, Finder(), texts, Counter(), SeenSoFar())
        origin = replace(origin, given=file.read_with)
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


def _endings(path: str) -> Iterator[tuple[str, ...]]:
    """Of `a/b.mp4`: `b`, and `a` with `b`."""
    path = plain_path(path).rstrip("/")
    parts = (posixpath.splitext(path)[0] if suffix_of(path) in VIDEO_SUFFIXES else path).split("/")
    return (tuple(parts[first:]) for first in range(len(parts)))
