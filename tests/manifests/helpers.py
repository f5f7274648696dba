"""Manifests and catalogs from a few lines. No video is opened here, so empty files will do."""

from clipshard.manifests.read import read_manifest
from clipshard.planning.catalog import make_catalog
from clipshard.planning.config import resolve_options


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(source, **options):
    return read_manifest(source, resolve_options(options))


def catalog(source, **options):
    resolved = resolve_options(options)
    return make_catalog(read_manifest(source, resolved), resolved)


def labels_by_id(found):
    return {entry.id: entry.label_names for entry in found.clips}


def splits_by_id(found):
    return {entry.id: entry.split for entry in found.clips}


def has_note(found, *words):
    return any(all(word in note for word in words) for note in found.notes)
