"""What a format of objects reads from a file, and what a build then stores."""

from collections import Counter

import clipshard
from clipshard.errors import Fault
from clipshard.manifests.finder import Finder
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, SeenSoFar
from clipshard.manifests.text import TextReader
from clipshard.manifests.tools import TOOLS
from clipshard.planning.config import resolve_options
from clipshard.records.fields.objects import Objects
from clipshard.records.objects.regions import Regions
from tests.support.builds import records_of


def read_tracks(format, path, **options):
    """Each video's tracks or the reason for its fault, by key; and the remarks."""
    shared = resolve_options(options), Finder(), TextReader(), Counter(), SeenSoFar()
    origin = Origin(str(path), path.name, str(path.parent), *shared)
    videos = TOOLS[format].read_objects(SourceFile(origin))
    found = {v.key: v.tracks.reason if isinstance(v.tracks, Fault) else v.tracks for v in videos}
    return found, +origin.remarks


def lone_tracks(format, path, **options):
    (tracks,) = read_tracks(format, path, **options)[0].values()
    return tracks


def ids_of(tracks):
    return tracks.track_ids[tracks.track].tolist()


def labels_of(tracks):
    return ["+".join(tracks.label_sets[each]) for each in tracks.labels]


def built_regions(source, output, **options):
    """Each clip's `Regions`, by its id."""
    clipshard.build(source, output, **{"short_side": 16, "max_rejected": 0, **options})
    parts = {}
    for record in records_of(output):
        parts.setdefault(record.id, []).append(record.values[Objects.name])
    return {id: Regions.join(each) for id, each in parts.items()}


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path
