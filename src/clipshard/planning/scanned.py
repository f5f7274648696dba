"""The catalog of a manifest whose videos have been scanned."""

from dataclasses import replace

from clipshard.manifests.rows import Manifest
from clipshard.options import Options
from .catalog import Catalog, make_catalog
from .cutting.rows import cut_manifest
from .duplicates.videos import find_duplicates
from .scan_files import Scans, scans_to_keep
from .scans import needs_scan


def scanned_catalog(
    manifest: Manifest, scans: Scans, options: Options, *, duplicates: bool = False
) -> Catalog:
    """`scans` answer the manifest's `scan_requests`, of which there may be none."""
    found = find_duplicates(manifest, scans) if duplicates or options.group_duplicates else None
    catalog = make_catalog(cut_manifest(manifest, scans, options), options, found)
    return replace(catalog, scans=scans_to_keep(scans)) if needs_scan(options) else catalog
