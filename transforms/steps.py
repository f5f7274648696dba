"""What the steps of one graph share: their set-up, side outputs, counters and coders."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.coders.coders import Coder
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import PBegin, PCollection
from apache_beam.typehints.typehints import KV

from clipshard.errors import OptionError
from clipshard.media.worker import pool
from clipshard.options import Options
from clipshard.planning.job import Job
from clipshard.planning.plan import pack, unpack
from clipshard.records.rejections import Rejection
from clipshard.storage import remote
from clipshard.storage.remote import flags  # noqa: F401 (Beam finds its class)
from .route import LateJob, Route

BY_SHARD = KV[str, bytes]  # the element type of packed values, keyed by shard name


def job_of(begin: PBegin, options: Options, folder: str = "") -> Job:
    return Job(options, folder, remote.select_options(begin.pipeline.options.get_all_options()))


class JobStep(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self.job = job

    def setup(self) -> None:
        if isinstance(self.job, LateJob):
            self.job = self.job.settled()
        self.job.connect()


class DecodingStep(JobStep):
    def setup(self) -> None:
        super().setup()
        pool.hold()  # keeps this process's decoders running from one bundle to the next

    def teardown(self) -> None:
        pool.release()


class JobTransform(beam.PTransform[Any, Any]):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job


class Gather(beam.PTransform[PCollection[bytes], PCollection[Iterable[bytes]]]):
    """Brings all the elements to one worker, as one element. So give it references from `stash`."""

    def expand(self, elements: PCollection[bytes]) -> Any:
        return (
            elements
            | "Key" >> beam.Map(lambda data: ("all", data)).with_output_types(tuple[str, bytes])
            | "Group" >> beam.GroupByKey()
            | "Values" >> beam.Values()
        )


_ATTRIBUTE = "_clipshard_bypass"


@dataclass(frozen=True)
class Bypass:
    """How the five separate transforms pass the job and their side outputs round a user's steps.

    Each leaves one on its output, with its own name as `step`, and the next walks up to find it.
    """

    step: str
    job: Job
    route: Route
    sides: tuple[PCollection[Any], ...]

    def leave_on(self, output: PCollection[Any]) -> PCollection[Any]:
        setattr(output, _ATTRIBUTE, self)
        return output

    def lies_on(self, elements: PCollection[Any]) -> bool:
        """False if a user's step has come between."""
        return getattr(elements, _ATTRIBUTE, None) is self


def find_bypass(elements: PCollection[Any], *, step: str, after: str) -> Bypass:
    """The bypass of the nearest transform upstream of `step`, which must be the one `after`.

    `step` joins its route.
    """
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
    _, nearest = found.popitem()
    nearest.route.add(step)
    return nearest


class BulkyCoder(Coder):
    """Pickles, but asks an element for its size. Beam would pickle it just to find that out."""

    def encode(self, value: Any) -> bytes:
        return pack(value)

    def decode(self, encoded: bytes) -> Any:
        return unpack(encoded)

    def estimate_size(self, value: Any) -> int:
        return sys.getsizeof(value)


def count(name: str, amount: int) -> None:
    Metrics.counter("clipshard", name).inc(amount)


def count_rejections(rejections: Sequence[Rejection]) -> None:
    for kind, rows in Counter(rejection.kind for rejection in rejections).items():
        count(f"rejected_{kind}", rows)
