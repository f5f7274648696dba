"""Which paths are one file, through symbolic links or hard ones."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable

from .filesystem import File
from .paths import is_remote


def find_links(files: Iterable[File]) -> dict[str, str]:
    """For each path that leads to the same file as an earlier one, the first such path.

    Only files that agree in size and time of change are looked at again.
    """
    alike: dict[tuple[int, float], dict[str, None]] = defaultdict(dict)
    for file in files:
        alike[file.size, file.modified][file.path] = None
    links = {}
    for paths in alike.values():
        firsts: dict[Hashable, str] = {}
        for path in paths if len(paths) > 1 else ():
            if not is_remote(path) and (first := firsts.setdefault(_identity(path), path)) != path:
                links[path] = first
    return links


def _identity(path: str) -> Hashable:
    try:
        status = os.stat(path)
    except OSError:  # whoever reads it will report that
        return path
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
