"""What every step of one job knows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clipshard.options import Options
from clipshard.storage import remote

MANY_WORKERS = 256  # taken to be the size of a cluster, which a job is not told


@dataclass(frozen=True)
class Job:
    """`folder` is the output, for the steps that know it.

    Attributes:
        inputs: What `dataset.json` is to say of the inputs.
        is_resumable: Whether `build` has claimed the folder, so that its pieces may be kept.
        encodes_early: Whether the decoder may encode the frames, as no step wants pixels.
        workers: How many there may be, which only decides how finely the work is divided.
    """

    options: Options
    folder: str = ""
    storage_options: Mapping[str, object] = field(default_factory=dict, repr=False)
    inputs: Mapping[str, Any] = field(default_factory=dict)
    is_resumable: bool = False
    encodes_early: bool = False
    workers: int = MANY_WORKERS

    def connect(self) -> None:
        """Gives this process the storage options, which not every runner passes to its workers."""
        if self.storage_options:
            remote.configure(self.storage_options)
