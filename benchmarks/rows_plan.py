"""Does what `build` does before it starts a job, for a manifest of `benchmarks.rows`.

Ten million files would take longer to make than to plan. So only the first folder of videos is
there, and its listing stands for those of the others, with their own names and times of change.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from clipshard import storage
from clipshard.manifests.read import read_manifest
from clipshard.options import Options
from clipshard.planning.catalog import make_catalog
from clipshard.planning.digests import digests_of
from clipshard.planning.job import Job
from clipshard.planning.plan import store_plan
from .rows_sketch import sketch_dataset


def plan(manifest: str, output: str, *given: str) -> None:
    """Takes options as `name=value`. With `sketch=`, it sketches nine clips in ten in `output`."""
    values = dict(each.split("=", 1) for each in given)
    is_sketch = values.pop("sketch", None) is not None
    options = Options.parse(values)
    videos = Path(manifest.rpartition("-")[0])
    first, list_truly = storage.list_folder(str(videos / "000000")), storage.iterate_folder

    def list_folder(folder: str) -> Iterator[storage.File]:
        if Path(folder).parent != videos:
            yield from list_truly(folder)
            return
        thousands = Path(folder).name
        for file in first:
            name = thousands + file.path[-len("000.mp4") :]
            yield storage.File(f"{folder}/{name}", file.size, file.modified + int(name[:-4]))

    with patch.object(storage, "iterate_folder", list_folder):
        catalog = make_catalog(read_manifest(manifest, options), options)
    catalog.refuse_if_hopeless(options)
    if is_sketch:
        most = catalog.clips.where(number % 10 for number in range(len(catalog.clips)))
        sketch_dataset(replace(catalog, clips=most), options, output)
        return
    digests_of(catalog)
    store_plan(catalog, Job(options, output))


if __name__ == "__main__":
    plan(*sys.argv[1:])
