"""Finding the files that rows name, with one listing a folder."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.pictures.stills import IMAGE_NAME
from .recall import Recall

_COMMON_SUFFIXES = frozenset({
    ".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".h264",
    ".h265", ".hevc", ".ivf", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4",
    ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".qt", ".rm", ".rmvb", ".ts", ".vob", ".webm", ".wmv",
    ".y4m",
})  # fmt: skip
# Mostly recorders' own formats, which people convert and keep beside the copy.
_RARE_SUFFIXES = frozenset({
    ".266", ".3gp2", ".3gpp", ".amv", ".apng", ".av1", ".avc", ".bik", ".cine", ".dav", ".dvr-ms",
    ".gxf", ".h261", ".h263", ".h266", ".insv", ".ismv", ".m1v", ".m2p", ".m2t", ".mj2", ".mod",
    ".mpe", ".mpv", ".mqv", ".nsv", ".nut", ".nuv", ".obu", ".ogm", ".ser", ".smk", ".tod", ".trp",
    ".vro", ".vvc", ".wtv", ".xvid",
})  # fmt: skip
FOOTAGE_SUFFIXES = _COMMON_SUFFIXES | _RARE_SUFFIXES
_COMPANION_SUFFIXES = frozenset({".npy", ".gif"})
VIDEO_SUFFIXES = FOOTAGE_SUFFIXES | _COMPANION_SUFFIXES
STACK_SUFFIXES = frozenset({".tif", ".tiff"})
_WEB = ("http:", "https:", "ftp:", "rtsp:", "rtmp:")
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def best_of(files: list[storage.File]) -> list[storage.File]:
    """Of files with one stem, those that are the video, and not its original, preview or array."""
    for suffixes in (_COMMON_SUFFIXES, _RARE_SUFFIXES):
        if best := [file for file in files if suffix_of(file.path) in suffixes]:
            return best
    return [file for file in files if suffix_of(file.path) not in _COMPANION_SUFFIXES] or files


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def resolve(root: str, written: str) -> str:
    """Where a manifest's path points, given the base of relative paths."""
    if "://" in written or written.startswith("~/"):
        return storage.absolute(written)
    if os.path.isabs(written) or not storage.is_remote(root):
        return os.path.normpath(os.path.join(root, written))
    scheme, _, rest = root.partition("://")
    return f"{scheme}://{posixpath.normpath(f'{rest}/{written}')}"


class Finder:
    """Remembers every listing, so make one for each reading of the manifests."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self.recall = cache(Recall)  # which reads the datasets only if a video is not found

    def files_in(self, folder: str) -> list[storage.File]:
        """What is in `folder`, by name, without hidden files."""
        return [file for name, file in self._list(folder).named.items() if not is_hidden(name)]

    def path_in(self, folder: str, name: str) -> str | None:
        """The path of what has exactly that name. Unlike `find`, it costs nothing if none has."""
        found = self._list(folder).named.get(name)
        return found.path if found else None

    def find(self, path: str, suffixes: frozenset[str] = VIDEO_SUFFIXES) -> storage.File | None:
        """The file of that name, in any form of accents and case of suffix, or else of that stem.

        Raises `FaultError` if several files fit equally well.
        """
        folder, name = storage.parent(path), storage.name_of(path)
        listing = self._list(folder)
        if found := listing.named.get(name):
            return found
        fits = listing.by_name.get(_loose(name)) or [
            file
            for file in listing.by_stem.get(_loose(name), ())
            if suffix_of(file.path) in suffixes
        ]
        if not fits and suffixes is VIDEO_SUFFIXES:
            same_stem = listing.by_stem.get(_loose(name), ())
            fits = [file for file in same_stem if suffix_of(file.path) in STACK_SUFFIXES]
        if len(fits) > 1:
            fits = best_of(fits)
        if len(fits) > 1:
            names = " and ".join(storage.name_of(file.path) for file in fits)
            raise FaultError("bad_row", f"{path} could be {names}; give the whole name")
        if not fits and name.casefold() in listing.folded:
            return storage.stat(path)  # which finds it only on a disk that ignores case
        return fits[0] if fits else None

    def holds(self, path: str) -> bool:
        """Whether one video or more fits `path`."""
        try:
            return self.find(path) is not None
        except FaultError:
            return True

    def videos_at(self, path: str) -> list[storage.File]:
        """The files that fit `path` best. Unlike in `find`, a folder or a namesake hides none."""
        listing, name = self._list(storage.parent(path)), storage.name_of(path)
        exact = listing.named.get(name)
        fits = [exact] if exact else listing.by_name.get(_loose(name), [])
        if not fits or suffix_of(name) not in VIDEO_SUFFIXES:
            same_stem = listing.by_stem.get(_loose(name), ())
            fits = fits + [file for file in same_stem if suffix_of(file.path) in VIDEO_SUFFIXES]
        return best_of([file for file in fits if not file.is_folder])

    def frames_at(self, path: str) -> list[storage.File]:
        """The folder at `path`, if it holds images."""
        folder = self._list(storage.parent(path)).named.get(storage.name_of(path))
        if folder is None or not folder.is_folder:
            return []
        # Not through `_list`, which would remember every frame of every video.
        with suppress(*storage.FILE_FAULTS):
            names = (storage.name_of(file.path) for file in storage.list_folder(folder.path))
            return [folder] if any(map(IMAGE_NAME.fullmatch, names)) else []
        return []

    def has_footage(self, folder: str) -> bool:
        return self._list(folder).has_footage

    def trouble_with(self, folder: str) -> str | None:
        """Why the folder cannot be listed, if it cannot."""
        return self._list(folder).trouble

    def _list(self, folder: str) -> "_Listing":
        if folder not in self._listings and folder.lower().startswith(_WEB):
            self._listings[folder] = _Listing([], "it is a web address; download the file first")
        if folder not in self._listings:
            try:
                self._listings[folder] = _Listing(self._contents(folder))
            except storage.FILE_FAULTS as error:
                self._listings[folder] = _Listing([], error.strerror or str(error))
        return self._listings[folder]

    def _contents(self, folder: str) -> list[storage.File]:
        if files := storage.list_folder(folder):
            return files
        # The folder's name may be in the other normal form; macOS stores NFD.
        decomposed = unicodedata.normalize("NFD", folder)
        above = storage.parent(folder)
        if decomposed == folder or above == folder:
            return []
        fits = self._list(above).by_name.get(_loose(storage.name_of(folder)), [])
        return storage.list_folder(fits[0].path) if len(fits) == 1 else []


class _Listing:
    def __init__(self, files: list[storage.File], trouble: str | None = None) -> None:
        self.named = {storage.name_of(file.path): file for file in files}
        self.trouble = trouble

    @cached_property
    def by_name(self) -> dict[str, list[storage.File]]:
        found = defaultdict(list)
        for name, file in self.named.items():
            found[_loose(name)].append(file)
        return found

    @cached_property
    def has_footage(self) -> bool:
        return any(suffix_of(name) in FOOTAGE_SUFFIXES for name in self.named)

    @cached_property
    def folded(self) -> set[str]:
        return {name.casefold() for name in self.named}

    @cached_property
    def by_stem(self) -> dict[str, list[storage.File]]:
        found = defaultdict(list)
        for name, file in self.named.items():
            found[_loose(posixpath.splitext(name)[0])].append(file)
        return found


def _loose(name: str) -> str:
    """Lower-cases only the suffix, since ids such as YouTube's may differ only in case."""
    stem, suffix = posixpath.splitext(unicodedata.normalize("NFC", name))
    return stem + suffix.lower()
