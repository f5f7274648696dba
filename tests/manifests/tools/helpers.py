from clipshard.manifests.object_files import load_tracks
from clipshard.planning.config import resolve_options
from clipshard.records.objects.regions import Regions
from tests.manifests.helpers import read
from tests.support.builds import records_of


def spans(found):
    """Each row's video, start and end, in seconds."""
    return [
        (row.video, float(row.span.start), row.span.end and float(row.span.end))
        for row in found.rows
    ]


def texts(found):
    return [row.text for row in found.rows]


def labels(found):
    return ["+".join(row.labels) for row in found.rows]


def reasons(found):
    return [f"{each.source}: {each.reason}" for each in found.rejections]


def tracks_in(path, **options):
    """The `Tracks` of each of a file's rows."""
    resolved = resolve_options(options)
    return [load_tracks(row.objects, resolved) for row in read(path, **options).rows]


def built_regions(folder):
    """The `Regions` of a dataset's only clip."""
    return Regions.join([record.values["boxes"] for record in records_of(folder)])
