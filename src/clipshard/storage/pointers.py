"""The small text files that Git LFS and git-annex check out in place of content not yet fetched."""

import re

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
