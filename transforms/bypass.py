"""How the plan and the rejections go round whatever stands between two of the transforms.

Each transform leaves a `Bypass` on its output. The next one finds it by walking up the graph.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from apache_beam.pvalue import PCollection
from apache_beam.typehints.typehints import KV

from clipshard.collector import collector_paused
from clipshard.errors import OptionError

from .job import Job

BY_SHARD = KV[str, bytes]  # the element type of packed values, keyed by shard name

_ATTRIBUTE = "_clipshard_bypass"


@dataclass(frozen=True)
class Bypass:
    """`step` names the transform that left this. `sides` are its and earlier side outputs.

    `load` reads the manifest.
    """

    step: str
    job: Job
    load: Callable[[], object]
    sides: dict[str, PCollection[Any]] = field(default_factory=dict)

    def onward(self, step: str, **sides: PCollection[Any]) -> Self:
        return replace(self, step=step, sides=self.sides | sides)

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


def pack(value: object) -> bytes:
    """A shuffle copies bytes as they are, but rebuilds objects each time that it handles them."""
    with collector_paused():
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def unpack(data: bytes) -> Any:
    with collector_paused():
        return pickle.loads(data)
