"""How the five separate transforms pass the job and their side outputs round a user's steps.

Each leaves a `Bypass` on its output, and the next finds it by walking up the graph.
"""

from dataclasses import dataclass
from typing import Any

from apache_beam.pvalue import PCollection

from clipshard.errors import OptionError
from clipshard.planning.job import Job

_ATTRIBUTE = "_clipshard_bypass"


@dataclass(frozen=True)
class Bypass:
    """`step` names the transform that left this. `sides` are the side outputs so far."""

    step: str
    job: Job
    sides: tuple[PCollection[Any], ...]

    def leave_on(self, output: PCollection[Any]) -> PCollection[Any]:
        setattr(output, _ATTRIBUTE, self)
        return output


def find_bypass(elements: PCollection[Any], *, step: str, after: str) -> Bypass:
    """The bypass of the nearest transform upstream of `step`, which must be the one `after`."""
    found: dict[int, Bypass] = {}
    waiting = [elements]
    while waiting:
        each = waiting.pop()
        if bypass := getattr(each, _ATTRIBUTE, None):
            found[id(bypass)] = bypass
        elif each.producer is not None:
            waiting.extend(each.producer.inputs)
    if [bypass.step for bypass in found.values()] != [after]:
        raise OptionError(
            f"{step} must come after exactly one {after}, as in "
            "ReadManifest(...) | PlanShards() | DecodeClips() | SerializeClips() | WriteShards(...)"
        )
    return found.popitem()[1]
