"""`BuildDataset`: the whole job as one transform."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

import apache_beam as beam
from apache_beam.pvalue import PBegin, PCollection

from clipshard.errors import OptionError
from clipshard.manifests.rows import Manifest
from clipshard.manifests.sources import Source, in_lists
from clipshard.options.keywords import BuildKeywords
from clipshard.planning.config import resolve_options
from clipshard.planning.job import Job
from clipshard.records.writing.folder import output_folder
from .decode import Decode
from .plan import ListShards, Plan
from .read import SourceStep, with_source
from .route import Route
from .serialize import serializing
from .steps import job_of
from .write import Append, DatasetOutputs, Write


class BuildDataset(beam.PTransform[PBegin, Any]):
    """Builds a dataset from `source` in the folder `output`, as `pipeline.build` would.

    `transform` is a step on `Clip`s, and `options` are those of `pipeline.build`. The result has
    two PCollections, which are filled once the dataset is finished: `output`, with its folder, and
    `rejections`, with a `pipeline.Rejection` for each row that was left out.

    A folder that is not empty is refused when the transform is applied. With `overwrite=True`,
    clipshard's own files in it are removed instead, once the job has its plan.
    """

    def __init__(
        self,
        source: Source,
        output: str | os.PathLike[str],
        *,
        transform: beam.PTransform[Any, Any] | None = None,
        **options: Unpack[BuildKeywords],
    ) -> None:
        super().__init__()
        check_transform(transform)
        self._source, self._folder = in_lists(source), output_folder(output)
        self._transform, self._options = transform, resolve_options(options).with_step(transform)

    def expand(self, begin: PBegin) -> Any:
        job = with_source(job_of(begin, self._options, self._folder), self._source)
        route = Route(self._source)
        reading = beam.ParDo(_ReadSources(job, route)).with_output_types(Manifest)
        manifest = begin | beam.Impulse() | "ReadManifest" >> reading
        outputs = follow_plan(manifest | Plan(job, refuses_if_hopeless=True), job, self._transform)
        route.end_in(self._folder)  # only now has the folder been checked
        return outputs


def follow_plan(
    plan: PCollection[bytes], job: Job, transform: Any, *, has_long_runs: bool = True
) -> DatasetOutputs:
    """Applies the steps from one packed `Stored[DatasetPlan]` to the finished dataset."""
    job = replace(job, encodes_early=transform is None)
    shards, *sides = plan | "PlanShards" >> ListShards(job)
    clips, copies, faults = shards | "DecodeClips" >> Decode(job, has_long_runs=has_long_runs)
    if transform is not None:
        clips = clips | "Transform" >> transform
    if transform is not None and job.options.reuse:  # a Flatten would have to shuffle pixels
        copied = copies | "SerializeCopies" >> serializing(job.options.quality)
        sides.append(copied | "AppendCopies" >> Append(job))
    records = clips | "SerializeClips" >> serializing(job.options.quality)
    outputs: DatasetOutputs = (records, *sides, faults) | "WriteShards" >> Write(job)
    return outputs


def check_transform(transform: object) -> None:
    if transform is not None and not isinstance(transform, beam.PTransform):
        raise OptionError(f"transform is {transform!r}; give a Beam step, as in beam.Map(step)")


class _ReadSources(SourceStep):
    def process(self, _: bytes) -> Iterator[Manifest]:
        yield self.read()
