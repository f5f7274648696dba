"""The catalog of a manifest whose videos have been scanned."""

from dataclasses import replace

from clipshard.manifests.rows import Manifest
from clipshard.options import Options
from .catalog import Catalog, make_catalog
from .cutting.rows import cut_manifest
from .scan_files import Scans, scans_to_keep


def scanned_catalog(manifest: Manifest, scans: Scans, options: Options) -> Catalog:
    """`scans` answer the manifest's `scan_requests`, of which there may be none."""
    catalog = make_catalog(cut_manifest(manifest, scans, options), options)
    return replace(catalog, scans=scans_to_keep(scans)) if options.cut else catalog
