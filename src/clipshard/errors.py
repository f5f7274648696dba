"""The errors that clipshard raises on purpose. Each message gives the value and the fix."""

from dataclasses import dataclass
from typing import Literal


class ClipshardError(Exception):
    """The base of every error below."""


class OptionError(ClipshardError, ValueError):
    """An option or argument is wrong."""


class ManifestError(ClipshardError):
    """A manifest, or a file that an option names, cannot be used at all."""


class OutputError(ClipshardError):
    """The output folder is in use, or holds something that this build must not replace."""


class BuildError(ClipshardError):
    """The job started and failed. What it had finished is kept for the next attempt."""


class TooManyRejectedError(BuildError):
    """More rows were rejected than `max_rejected` allows, or none was left."""


class StorageError(ClipshardError):
    """A read or write failed for a reason that is not the file's content, even after retries."""


class DatasetError(ClipshardError):
    """A dataset or record file is missing, unfinished, damaged or too new."""


class ClipshardWarning(UserWarning):
    """Something that the user should know before the work ends."""


class UnknownKindError(LookupError):
    """Names an encoding or a kind of field that this version lacks. Never reaches a user."""


# docs/reference/faults.md says what each means.
FaultKind = Literal[
    "bad_row", "missing", "unreadable", "no_video_stream", "truncated", "damaged", "empty_span",
    "too_large", "timeout", "crashed", "mismatch", "filtered", "paused",
]  # fmt: skip


@dataclass(frozen=True)
class Fault:
    """Why a row is left out: a `kind` to count by, and a `reason` for a person to read."""

    kind: FaultKind
    reason: str


class FaultError(Exception):
    """Carries a `Fault` up to the code that turns it into rejected rows. Never reaches a user."""

    def __init__(self, kind: FaultKind, reason: str) -> None:
        super().__init__(kind, reason)
        self.fault = Fault(kind, reason)
