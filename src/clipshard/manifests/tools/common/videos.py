"""From the path that a tool stored, often on another machine, to where the video may lie now."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from clipshard import storage
from clipshard.manifests.finder import VIDEO_SUFFIXES, resolve, suffix_of
from clipshard.manifests.tables.table import Hints, Origin, TableRow

_WEB = re.compile(r"https?://[^/]*([^?#]*).*", re.IGNORECASE | re.DOTALL)
_FILE_URL = re.compile(r"^file:(//(localhost)?(?=/))?", re.IGNORECASE)
_FROM_ELSEWHERE = re.compile(r"/|~/|\w+:")
_MOST_FOLDERS = 3


class VideoPlace(NamedTuple):
    """A row's `video` cell, the `path` that it stands for, and hints of where else to look."""

    cell: str
    path: str
    hints: Hints

    def credit(self, origin: Origin, part: object = None) -> None:
        """Records that this file, or `part` of it, annotates the video."""
        origin.seen.coders.setdefault(self.path, set()).add((origin.name, part))

    def row(self, place: int | str, problem: str | None = None, /, **cells: object) -> TableRow:
        """A row of this video. One with a `problem` stays rejected in `rejected.jsonl`."""
        hints = self.hints._replace(problem=problem) if problem else self.hints
        return TableRow(place, {**cells, "video": self.cell}, hints)


def place_videos(
    origin: Origin,
    stored: Iterable[str],
    paths_of: Callable[[str], list[str]] = lambda path: [path],
    *,
    may_be_folders: bool = False,
) -> dict[str, VideoPlace]:
    """The place of each video that a file names. A lone one may also have the file's own stem.

    Where two have one name, as `day1/cam.mp4` and `day2/cam.mp4` do, each keeps enough folders
    to tell them apart. `paths_of` gives the paths that a tool's own kind of address stands for.
    """
    plain = {address: tuple(map(plain_path, paths_of(address))) for address in stored}
    names = {paths: _names(paths) for paths in plain.values()}
    users = Counter(name for each in names.values() for name in each)
    stems = own_stems(origin) if len(plain) == 1 else []
    places = {
        paths: _choose(
            origin, paths, [n for n in each if users[n] == 1] or [paths[0]], stems, may_be_folders
        )
        for paths, each in names.items()
    }
    return {address: places[paths] for address, paths in plain.items()}


def place_video(
    origin: Origin, stored: Sequence[str], stems: Sequence[str], *, may_be_folder: bool = False
) -> VideoPlace:
    """The place of a file's one video, from any paths that it stores and its own `stems`."""
    paths = list(map(plain_path, stored))
    return _choose(origin, paths, _names(paths), stems, may_be_folder)


def place_in_layout(origin: Origin, base: str, names: Sequence[str]) -> VideoPlace:
    """The first of `names` that is a video or a folder of frames, in --video-root or `base`."""
    finder, roots = origin.finder, [origin.root] * bool(origin.options.video_root) + [base]
    tries = [
        (name if root == origin.root else resolve(root, name), name)
        for root in roots
        for name in names
    ]
    for cell, name in tries:
        path = resolve(origin.root, cell)
        if files := finder.videos_at(path) or finder.frames_at(path):
            return _place_of(origin, cell, name, files)
    (cell, name), *others = tries
    spare = [other for other, _ in others if not finder.holds(resolve(origin.root, other))]
    hints = Hints(also_try=spare, as_written=name if name != cell else None)
    return VideoPlace(cell, resolve(origin.root, cell), hints)


def own_stems(origin: Origin) -> list[str]:
    return [_stem(storage.name_of(origin.path).removesuffix(".gz"))]


def plain_path(stored: str) -> str:
    """The path in a `file:` or web address, or in a Windows path."""
    path = stored.strip().replace("\\", "/")
    if web := _WEB.fullmatch(path):
        return unquote(web[1])
    return unquote(_FILE_URL.sub("", path)) if _FILE_URL.match(path) else path.removeprefix("./")


def _names(paths: Sequence[str]) -> list[str]:
    """The relative paths that a video may have now, best first: tails, and then their stems."""
    names = []
    for spelled in dict.fromkeys((*paths, *map(unquote, paths))):
        names += [spelled] * (not _FROM_ELSEWHERE.match(spelled)) + _tails(spelled)
    names += [_stem(name) for name in names if suffix_of(name) in VIDEO_SUFFIXES]
    return list(dict.fromkeys(filter(None, names)))


def _tails(path: str) -> list[str]:
    parts = [part for part in path.split("/") if part.strip(".") and not part.endswith(":")]
    return ["/".join(parts[-count:]) for count in range(min(len(parts), _MOST_FOLDERS + 1), 0, -1)]


def _choose(
    origin: Origin,
    stored: Sequence[str],
    names: list[str],
    stems: Sequence[str],
    may_be_folder: bool,
) -> VideoPlace:
    """Puts first the name that finds a video. A clip's id is made of it, so it is never absolute.

    If none finds a file, the likeliest comes first and the rest are left to `paths.locate`.
    Unless it `may_be_folder`, only that first one may be a folder of frames.
    """
    beside, has_root = storage.parent(origin.path), origin.options.video_root is not None
    whole = [name for name in names if suffix_of(name) in VIDEO_SUFFIXES] or names
    shortest = min(whole, key=lambda name: (name.count("/"), len(name)), default=None) or stems[-1]
    # Under --video-root, videos may lie in folders named as those of the tool's files.
    own = [tail for s in stems for tail in (_tails(f"{beside}/{s}") if has_root else [s])]
    near = [(name, name) for name in names]
    absolute = [path for path in stored if path.startswith("/")]
    exact = [(path, _below(origin.root, path) or shortest) for path in absolute]
    tries = [*near, *exact] if has_root else [*exact, *near]
    tries += [(resolve(beside, name), name) for name in names if has_root]
    by_stem = [(name, name) for name in own]
    by_stem += [(resolve(beside, stem), stem) for stem in stems if has_root]
    for cell, written in (*tries, *by_stem):
        path = resolve(origin.root, cell)
        files = origin.finder.videos_at(path)
        if files := files or (origin.finder.frames_at(path) if may_be_folder else []):
            if names and (cell, written) not in tries:
                note = "Found {videos} by the annotation file's own name, not by the one it stores"
                origin.remarks[note] += 1
            return _place_of(origin, cell, written, files)
    buckets = [path for path in stored if "://" in path]
    if may_be_folder and exact:
        shortest = exact[0][1]  # a dataset's own place for its frames, if that is under the root
    spare = [name for name in (*names, *own) if not origin.finder.holds(resolve(origin.root, name))]
    others = dict.fromkeys(name for name in (*spare, *buckets) if name != shortest)
    return VideoPlace(shortest, resolve(origin.root, shortest), Hints(also_try=list(others)))


def _place_of(origin: Origin, cell: str, written: str, files: list[storage.File]) -> VideoPlace:
    path, problem = files[0].path, None
    if len(files) == 1 and origin.finder.find(resolve(origin.root, cell)) != files[0]:
        cell = posixpath.join(posixpath.dirname(cell), storage.name_of(path))  # past a namesake
    if len(files) > 1 and not origin.options.path_template:
        names = " or ".join(sorted(storage.name_of(file.path) for file in files))
        problem = f"its video could be {names}; move one away"
    return VideoPlace(cell, path, Hints(problem, as_written=written if written != cell else None))


def _below(root: str, path: str) -> str | None:
    return path.removeprefix(f"{root}/") if path.startswith(f"{root}/") else None


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0]
