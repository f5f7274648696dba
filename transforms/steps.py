"""What the steps of one graph share: the job's settings, its counters, and coders."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import apache_beam as beam
from apache_beam.coders.coders import Coder
from apache_beam.metrics.metric import Metrics
from apache_beam.pvalue import PCollection
from apache_beam.typehints.typehints import KV

from clipshard.options import Options
from clipshard.planning.plan import pack, unpack
from clipshard.records.rejections import Rejection
from clipshard.storage import remote

BY_SHARD = KV[str, bytes]  # the element type of packed values, keyed by shard name


@dataclass(frozen=True, kw_only=True)
class Job:
    """The options, and how the graph came to be.

    Attributes:
        is_resumable: That `build` holds the output folder, and has left only work to keep in it.
        encodes_early: That no step wants pixels, so the decoder may encode them.
        inputs: What `dataset.json` is to say of the inputs.
    """

    options: Options
    storage_options: Mapping[str, object] = field(default_factory=dict, repr=False)
    is_resumable: bool = False
    encodes_early: bool = False
    inputs: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, pipeline: beam.Pipeline, options: Options) -> Self:
        storage_options = remote.select_options(pipeline.options.get_all_options())
        return cls(options=options, storage_options=storage_options)

    def connect(self) -> None:
        """Gives this process the storage options, which not every runner passes to its workers."""
        if self.storage_options:
            remote.configure(self.storage_options)


class JobStep(beam.DoFn):
    """`folder` is the output, for a step that knows it."""

    def __init__(self, job: Job, folder: str = "") -> None:
        self.job, self.folder = job, folder

    def setup(self) -> None:
        self.job.connect()


class Gather(beam.PTransform[PCollection[bytes], PCollection[Iterable[bytes]]]):
    """Brings all the elements to one worker, as one element."""

    def expand(self, elements: PCollection[bytes]) -> Any:
        return (
            elements
            | "Key" >> beam.Map(lambda data: ("all", data)).with_output_types(tuple[str, bytes])
            | "Group" >> beam.GroupByKey()
            | "Values" >> beam.Values()
        )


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
