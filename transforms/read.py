"""`ReadManifest`: sources to rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import PBegin, PCollection, TaggedOutput

from clipshard.manifests.read import Source, read_manifest
from clipshard.manifests.rows import Manifest, Row
from clipshard.planning.config import resolve_options
from clipshard.storage import remote

from .bypass import Bypass, pack
from .job import Job


class Remainder(NamedTuple):
    """A manifest without its usable rows, and how many of those there were."""

    manifest: Manifest
    rows: int


class ReadManifest(beam.PTransform[PBegin, PCollection[Row]]):
    """Reads `source`, finds its files, and yields a `Row` for each usable row.

    `source` and `options` are those of `pipeline.build`. Files are read on a worker; a list of
    dicts or a DataFrame travels inside the job, as with `beam.Create`.
    """

    def __init__(self, source: Source, **options: object) -> None:
        super().__init__()
        self._options = resolve_options(options)
        self._load = partial(read_manifest, source, self._options)

    def expand(self, begin: PBegin) -> PCollection[Row]:
        storage_options = remote.select_options(begin.pipeline.options.get_all_options())
        return _read(begin, self._load, Job(options=self._options, storage_options=storage_options))


class ReadStagedManifest(beam.PTransform[PBegin, PCollection[Row]]):
    """`ReadManifest` for `build`, which has read the sources already, in order to check them."""

    def __init__(self, load: Callable[[], Manifest], job: Job) -> None:
        super().__init__("ReadManifest")
        self._load, self._job = load, job

    def expand(self, begin: PBegin) -> PCollection[Row]:
        return _read(begin, self._load, self._job)


def _read(begin: PBegin, load: Callable[[], Manifest], job: Job) -> PCollection[Row]:
    read = beam.ParDo(_Read(load, job)).with_outputs("remainder", main="rows")
    outputs = begin | "Start" >> beam.Impulse() | "Read" >> read
    outputs.rows.element_type, outputs.remainder.element_type = Row, bytes
    bypass = Bypass("ReadManifest", job, load, {"remainder": outputs.remainder})
    return bypass.leave_on(outputs.rows)


class _Read(beam.DoFn):
    def __init__(self, load: Callable[[], Manifest], job: Job) -> None:
        self._load, self._job = load, job

    def process(self, _: bytes) -> Iterator[Any]:
        self._job.connect()
        manifest = self._load()
        yield from manifest.rows
        yield TaggedOutput(
            "remainder", pack(Remainder(replace(manifest, rows=[]), len(manifest.rows)))
        )
