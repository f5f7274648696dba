"""The catalog of a manifest whose videos have been scanned."""

from clipshard.manifests.rows import Manifest
from clipshard.options import Options
from .catalog import Catalog, make_catalog
from .cutting.rows import cut_manifest
from .scans import Scans


def scanned_catalog(manifest: Manifest, scans: Scans, options: Options) -> Catalog:
    """`scans` answer the manifest's `scan_requests`, of which there may be none."""
    return make_catalog(cut_manifest(manifest, scans, options), options)
