"""Reads the sources before the job starts, to refuse hopeless ones and to recognise old ones."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from clipshard.errors import ManifestError
from clipshard.manifests.read import Source, read_manifest
from clipshard.manifests.rows import Catalog, Manifest, Row
from clipshard.options import Options
from clipshard.planning.catalog import make_catalog
from clipshard.records.rejections import describe_rejections
from clipshard.storage.filesystem import File
from clipshard.units import plural


@dataclass(frozen=True, kw_only=True)
class Survey:
    """`digests` change when the inputs do; each key says, for a person, what it covers."""

    clips: int
    splits: frozenset[str]
    has_video: bool
    rejection_limit: int
    digests: Mapping[str, str]


def survey_inputs(source: Source, options: Options) -> tuple[Manifest, Survey]:
    """Raises `ManifestError` if the job would fail even if every video decoded."""
    manifest = read_manifest(source, options)
    catalog = make_catalog(manifest.rows, options, manifest.rejections)
    rejections = manifest.rejections + catalog.rejections
    rows = catalog.count_rows(manifest)
    limit = options.rejection_limit(rows)
    if len(rejections) > limit or not catalog.entries:
        if not rejections:
            notes = "; ".join(manifest.notes + catalog.notes)
            raise ManifestError(f"there is no clip to build: {notes or 'the sources have no rows'}")
        allowed = f", and --max-rejected allows {limit:,}" if catalog.entries else ""
        any_missing = any(rejection.kind == "missing" for rejection in rejections)
        raise ManifestError(
            f"{len(rejections):,} of {plural(rows, 'row')} cannot be used{allowed}\n"
            f"{describe_rejections(rejections)}\n"
            + ("If the files are elsewhere, give --video-root. " if any_missing else "")
            + "clipshard check lists the problems"
        )
    digests = _digests(catalog) | {"the rows left out": _digest(each.kind for each in rejections)}
    return manifest, Survey(
        clips=len(catalog.entries),
        splits=frozenset(entry.split for entry in catalog.entries),
        has_video=catalog.schema.video is not None,
        rejection_limit=limit,
        digests=digests,
    )


def _digests(catalog: Catalog) -> dict[str, str]:
    entries = catalog.entries
    return {
        "the clips or their splits": _digest(
            (entry.id, entry.split, entry.span, entry.rows[0].video, entry.rows[0].group)
            for entry in entries
        ),
        "the classes or the schema": _digest([catalog.names, catalog.schema]),
        "the labels, text or tensors": _digest(
            (entry.labels, entry.tokens, *map(_annotations, entry.rows)) for entry in entries
        ),
        "the videos' sizes or times of change": _digest(
            _stable(entry.rows[0].file) for entry in entries
        ),
    }


def _annotations(row: Row) -> object:
    return row.labels, row.span, row.text, *map(_stable, (row.frame_labels, *row.extras.values()))


def _stable(value: object) -> object:
    """Something whose `repr` is complete, and does not say where a file lies."""
    if isinstance(value, File):
        return value.size, value.modified
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return value


def _digest(values: Iterable[object]) -> str:
    digest = hashlib.blake2b(digest_size=12)
    for value in values:
        digest.update(ascii(value).encode())
    return digest.hexdigest()
