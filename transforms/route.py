"""How steps learn what is settled after they are applied: the output folder, and rows saved there.

Beam keeps the very step that it is given, and pickles it for the workers when the pipeline is run.
"""

import pickle
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from clipshard.manifests.sources import Source
from clipshard.planning.job import Job
from clipshard.planning.plan import Stored, pack, unpack

T = TypeVar("T")

_REQUEST_BYTES = 10**6  # of rows in memory; Dataflow allows a job request 10 MB in all


@dataclass
class Late(Generic[T]):
    """A `value` that may change until the pipeline is run."""

    value: T


@dataclass(frozen=True, kw_only=True)
class LateJob(Job):
    """The job of the five separate transforms, of which only the last is given the folder."""

    late_folder: Late[str]
    late_encodes_early: Late[bool]

    def settled(self) -> "LateJob":
        folder = self.folder or self.late_folder.value
        return replace(self, folder=folder, encodes_early=self.late_encodes_early.value)


class Route:
    """The way from one `source` to its dataset, whose work folder holds whatever is bulky.

    A route that forks has no such folder, as the branch that finished first would empty it.
    """

    def __init__(self, source: Source) -> None:
        copy = _copy_of(source)
        self._bulk = copy if isinstance(copy, Stored) else None
        self.source = Late(copy) if isinstance(copy, Stored) else copy
        self.folder, self._steps, self._has_forked = Late(""), set[str](), False
        self.encodes_early = Late(False)

    def add(self, step: str) -> None:
        if step in self._steps:
            self._has_forked, self.encodes_early.value = True, False
            self._settle("")
        self._steps.add(step)

    def forgo_pixels(self) -> None:
        """Tells the decoder that no step on the way wants them."""
        self.encodes_early.value = not self._has_forked

    def end_in(self, folder: str) -> None:
        """Also saves a source that is too large for the job request."""
        if not self._has_forked:
            self._settle(folder)

    def _settle(self, folder: str) -> None:
        self.folder.value = folder
        if self._bulk and isinstance(self.source, Late):
            self.source.value = self._bulk.saved(folder, "source")


def _copy_of(source: Source) -> Source | Stored[Source]:
    """Compressed if it is bulky. The caller may go on to change its rows, for another dataset."""
    try:
        data = pack(source)
    except (pickle.PicklingError, AttributeError, TypeError):  # Beam's own pickler takes more
        return source
    copy: Source | Stored[Source]
    copy = Stored.from_packed(data) if len(data) > _REQUEST_BYTES else unpack(data)
    return copy
