"""The videos that the `--reuse` datasets were built from, for the rows whose video is not found."""

import json
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from clipshard import storage
from clipshard.columnar import Column, TextMap, first_seen, is_first
from clipshard.errors import DatasetError, FaultError, ManifestError, OptionError
from clipshard.records.by_shard import map_shards
from clipshard.records.dataset import DatasetInfo, ShardInfo, load_index, load_info
from clipshard.records.provenance import Provenance, read_provenance, tag_of
from clipshard.records.spans import Span
from clipshard.storage import File, GoneFile


class Location(NamedTuple):
    """Where a video may be: the path as the manifest has it, and in full."""

    written: str
    path: str


class Recall:
    """Knows each video by its path, with or without its suffix, and by its name in the manifest.

    Its maps hold each file as JSON, which takes half the memory.
    """

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders: dict[str, str] = {}  # by tag
        self._askers: dict[str, str] = {}  # for each stored path, the first path taken for it
        self._other_paths: dict[str, str] = {}  # for each name that several videos had, the second
        videos, streams, unplaced = Column[tuple[str, File]](), Column[File](), Column[str]()
        try:
            for folder in folders:
                self._folders[tag_of(info := load_info(folder))] = folder
                for name, file, further in _videos_in(folder, info):
                    streams.extend(further)
                    if file:
                        videos.append((name, file))
                    else:
                        unplaced.append(name)
        except DatasetError as error:
            raise OptionError(f"--reuse needs a dataset: {error}") from None
        self._unplaced = TextMap(unplaced, range(len(unplaced)))  # in datasets that keep no paths
        self._learn_videos(videos)
        streams = Column(compress(streams, is_first(first_seen(streams.each("path")))))
        paths = (unicodedata.normalize("NFC", path) for path in streams.each("path"))
        self._streams = _by_path(paths, list(map(_to_json, streams)))

    def at_path(self, place: Location) -> File | None:
        found = self._by_path.get(storage.redact(place.path))
        return _gone(self._taken_for(place, _from_json(found))) if found else None

    def stream_at(self, path: str) -> File | None:
        """Never by its name alone, which could pair a video with another recording's stream."""
        found = self._streams.get(unicodedata.normalize("NFC", storage.redact(path)))
        return _gone(_from_json(found)) if found else None

    def folders_of(self, tag: str) -> tuple[str, ...]:
        """The dataset from which a row with that tag was exported, if it is one of these."""
        return tuple(folder for own, folder in self._folders.items() if tag.startswith(own))

    def by_name(self, place: Location, *, has_neighbours: bool) -> File | None:
        """The video of that name, for a manifest that has moved or has lost its `--video-root`.

        A name such as 001.mp4 is common. So it does not stand for a video elsewhere if the dataset
        was built from this place too, or if that video is still there while this place
        `has_neighbours`. Raises `FaultError` if several videos had the name.
        """
        named = self._by_name.get(place.written)
        if not named or root_of(place) in self._roots:
            return GoneFile(place.path, 0, 0.0) if place.written in self._unplaced else None
        file, other = _from_json(named), self._other_paths.get(place.written)
        if other or place.written in self._unplaced:
            raise FaultError(
                "missing",
                f"there is no video at {storage.redact(place.path)}, and --reuse has both "
                f"{file.path} and {other or 'a video whose path it does not keep'} as "
                f"{place.written}; give the whole path, or build from an export of each dataset",
            )
        if found := look_back(file.path, place.path):
            return None if has_neighbours else self._taken_for(place, found)
        return _gone(self._taken_for(place, file))

    def _taken_for(self, place: Location, file: File) -> File:
        """Raises `ManifestError` if a video that is missing from another folder was too."""
        own = file.path if file.path == place.path else place.path  # one string, if it can be
        first = self._askers.setdefault(file.path, own)
        if storage.parent(first) != storage.parent(place.path):
            raise ManifestError(
                f"there is no video at {storage.redact(first)} or {storage.redact(place.path)}, "
                f"and --reuse has only one as {place.written}; give --reuse for the dataset of "
                "each, or --video-root if they are the same video"
            )
        return file

    def _learn_videos(self, videos: Column[tuple[str, File]]) -> None:
        """Takes the name and the file of each clip."""
        is_new = is_first(first_seen((name, file.path) for name, file in videos))
        names, paths, files = Column[str](), Column[str](), list[str]()
        for name, file in compress(videos, is_new):
            names.append(name)
            paths.append(file.path)
            files.append(_to_json(file))
        self._by_name, self._by_path = TextMap(names, files), _by_path(paths, files)
        self._roots = set(map(root_of, map(Location, names, paths)))
        for name, path in compress(zip(names, paths, strict=True), ~is_first(first_seen(names))):
            self._other_paths.setdefault(name, path)


def _videos_in(folder: str, info: DatasetInfo) -> Iterator[tuple[str, File | None, list[File]]]:
    """For each clip that has a video: its name, its file if that is kept, and its streams'."""

    def load(shard: ShardInfo) -> list[tuple[str, File | None, list[File]]]:
        entries = load_index(folder, shard)
        sources = read_provenance(folder, info, shard) or [Provenance(Span())] * len(entries)
        return [
            (entry.video, known.file, [file for file, _ in known.streams.values()])
            for entry, known in zip(entries, sources, strict=True)
            if entry.video is not None
        ]

    for videos in map_shards(load, info.shards, lambda shard: shard.clips):
        yield from videos


def _by_path(paths: Iterable[str], files: list[str]) -> TextMap[str]:
    spellings = (each for path in paths for each in (path, posixpath.splitext(path)[0]))
    return TextMap(spellings, [file for file in files for _ in range(2)])


def _to_json(file: File) -> str:
    return json.dumps(file.to_json())


def _from_json(text: str) -> File:
    return File.from_json(json.loads(text))


def look_back(path: str, now: str) -> File | None:
    """The file that is still at its former `path`. A store that `now` is not on is not asked."""
    if storage.is_remote(path) and not now.startswith(path.partition("://")[0] + "://"):
        return None
    try:
        return storage.stat(path)
    except storage.FILE_FAULTS:
        return None


def _gone(file: File) -> GoneFile:
    return GoneFile(file.path, file.size, file.modified, file.is_folder, file.frame_rate)


def path_under(root: str, path: str) -> str | None:
    """The path from `root`, if it lies in that folder."""
    start = root.rstrip("/") + "/"
    return path.removeprefix(start) if path.startswith(start) else None


def root_of(place: Location) -> str:
    """The folder from which the written path leads to the video."""
    return storage.parent(place.path).removesuffix(posixpath.dirname(place.written)).rstrip("/")
