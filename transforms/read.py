"""`ReadManifest`: sources to rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import apache_beam as beam
from apache_beam.pvalue import PBegin, PCollection, TaggedOutput

from clipshard.columnar import Column
from clipshard.errors import BuildError, ManifestError, StorageError
from clipshard.manifests.lerobot.choices import with_implied_options
from clipshard.manifests.read import read_manifest
from clipshard.manifests.rows import Manifest, Row
from clipshard.manifests.sources import Source, in_lists
from clipshard.options.keywords import BuildKeywords
from clipshard.planning.config import resolve_options
from clipshard.planning.job import Job
from clipshard.planning.plan import stash
from .route import Late, LateJob, Route
from .steps import Bypass, JobStep, job_of


class Remainder(NamedTuple):
    """A manifest without its usable rows, and how many of those there were."""

    manifest: Manifest
    rows: int


class ReadManifest(beam.PTransform[PBegin, PCollection[Row]]):
    """Reads `source`, finds its files, and yields a `Row` for each usable row.

    `source` and `options` are those of `pipeline.build`. Files are read on a worker. A list of
    dicts or a DataFrame travels inside the job, or if it is large, through the output folder.
    """

    def __init__(self, source: Source, **options: Unpack[BuildKeywords]) -> None:
        super().__init__()
        self._source, self._options = in_lists(source), resolve_options(options)

    def expand(self, begin: PBegin) -> PCollection[Row]:
        job = with_source(job_of(begin, self._options), self._source)
        route = Route(self._source)
        job = LateJob(**vars(job), late_folder=route.folder, late_encodes_early=route.encodes_early)
        read = beam.ParDo(_Read(job, route)).with_outputs("remainder", main="rows")
        outputs = begin | "Start" >> beam.Impulse() | "Read" >> read
        outputs.rows.element_type, outputs.remainder.element_type = Row, bytes
        return Bypass("ReadManifest", job, route, (outputs.remainder,)).leave_on(outputs.rows)


def with_source(job: Job, source: Source) -> Job:
    """Every step has the options from the start, so the launcher adds those that sources imply."""
    job.connect()
    try:
        return replace(job, options=with_implied_options(job.options, source))
    except StorageError:  # workers may reach what it cannot, and `SourceStep` has the last word
        return job


class SourceStep(JobStep):
    def __init__(self, job: Job, route: Route) -> None:
        super().__init__(job)
        self._source = route.source

    def read(self) -> Manifest:
        try:
            source = self._source.value.load() if isinstance(self._source, Late) else self._source
        except BuildError as error:
            raise BuildError(
                f"{error}. That file held the rows given in memory, for one run of the job; "
                "to run it again, build the graph again, or give the rows as a manifest file"
            ) from None
        if with_implied_options(self.job.options, source) != self.job.options:
            raise ManifestError(
                "a source is a LeRobot dataset that could not be seen when the pipeline was made; "
                "put it where the launcher can read it, or give stream, depth and frame_tensor"
            )
        return read_manifest(source, self.job.options)


class _Read(SourceStep):
    def process(self, _: bytes) -> Iterator[Any]:
        manifest = self.read()
        yield from manifest.rows
        remainder = Remainder(replace(manifest, rows=Column()), len(manifest.rows))
        yield TaggedOutput("remainder", stash(remainder, self.job.folder))
