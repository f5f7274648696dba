"""What a runner is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clipshard.options import Options


@dataclass(frozen=True, kw_only=True)
class BuildRequest:
    """One job, checked and ready to plan and run."""

    folder: str
    options: Options
    inputs: Mapping[str, Any]
    transform: Any
    beam_args: Sequence[str]
