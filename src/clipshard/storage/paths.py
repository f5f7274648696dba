"""Local paths and `scheme://` addresses, as text."""

import os
import posixpath
import re

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_remote(path: str) -> bool:
    return _SCHEME.match(path) is not None and not path.startswith("file://")


def absolute(path: str | os.PathLike[str]) -> str:
    """`path` in a form that means the same in any working folder, with no slash at its end."""
    spelled = os.fspath(path)
    if is_remote(spelled):
        return spelled.rstrip("/")
    return os.path.abspath(os.path.expanduser(spelled.removeprefix("file://")))


def join(folder: str, *names: str) -> str:
    return (posixpath.join if is_remote(folder) else os.path.join)(folder, *names)


def parent(path: str) -> str:
    return posixpath.dirname(path) if is_remote(path) else os.path.dirname(path)


def name_of(path: str) -> str:
    return posixpath.basename(path) if is_remote(path) else os.path.basename(path)


def redact(text: str) -> str:
    """`text` without the passwords and signed queries that the addresses in it may carry."""
    text = re.sub(r"(://)[^/\s:@]*:[^/\s@]*@", r"\1", text)
    return re.sub(r"(://[^\s?]*)\?\S*=\S*", r"\1", text)
