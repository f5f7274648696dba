"""The text files and links that Git LFS and git-annex leave in place of content not yet fetched."""

import os
import re

from .filesystem import File
from .paths import is_remote

HEAD_BYTES = 64  # enough to tell one

_GIT_LFS = re.compile(rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/")
# An unlocked file, or a link that a file system without links holds as text.
_GIT_ANNEX = re.compile(rb"(/|(\.\./)*\.git/)annex/objects/")


def describe_pointer(head: bytes) -> str | None:
    """What a file that starts with `head` is, and the fix, to follow "it is"; or `None`."""
    if _GIT_LFS.match(head):
        return "a Git LFS pointer, whose content has not been fetched; run git lfs pull"
    if _GIT_ANNEX.match(head):
        return "a git-annex pointer, whose content has not been fetched; run git annex get"
    return None


def describe_link(path: str) -> str | None:
    """The same for a symbolic link that leads nowhere, as git-annex's do at first."""
    if is_remote(path) or not os.path.islink(path) or os.path.exists(path):
        return None
    target = os.readlink(path)
    return describe_pointer(os.fsencode(target)) or f"a link to {target}, which is not there"


def broken_links(folder: str) -> list[File]:
    """The links in `folder` that lead nowhere, which listings leave out, as empty files."""
    if is_remote(folder):
        return []
    try:
        with os.scandir(folder) as entries:
            links = sorted(entry.path for entry in entries if entry.is_symlink())
    except OSError:
        return []
    return [File(path, 0, 0.0) for path in links if not os.path.exists(path)]
