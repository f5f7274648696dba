"""What all the steps of one graph know."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clipshard.options import Options
from clipshard.storage import remote


@dataclass(frozen=True, kw_only=True)
class Job:
    """The options, and what only `build` can tell the steps.

    `resume_from` is a folder whose unfinished work may be kept. `encode_early` says that no step
    wants pixels, so the decoder may encode them. `inputs` goes into `dataset.json`.
    """

    options: Options
    storage_options: Mapping[str, object] = field(default_factory=dict, repr=False)
    resume_from: str | None = None
    encode_early: bool = False
    inputs: Mapping[str, Any] = field(default_factory=dict)

    def connect(self) -> None:
        """Gives this process the storage options, which not every runner passes to its workers."""
        if self.storage_options:
            remote.configure(self.storage_options)
