"""A file of objects as a SOURCE: a row for each of its videos."""

from collections.abc import Iterable, Sequence

from clipshard.manifests.object_refs import ObjectFile, ObjectsRef
from clipshard.manifests.rows import WHOLE
from clipshard.manifests.tables.content import SourceFile
from clipshard.manifests.tables.table import Origin, Table, TableRow
from clipshard.options.values import exact_json
from clipshard.records.objects.tracks import Tracks
from clipshard.records.spans import Span
from .annotated import AnnotatedVideo
from .tool import span_table
from .tracks_cache import remember
from .videos import VideoPlace, own_stems, place_in_layout, place_video, place_videos

OBJECT_FIELDS = ("start_frame", "end_frame", "split", "objects")


def table_of_objects(source: SourceFile, videos: Sequence[AnnotatedVideo]) -> Table:
    return span_table(object_rows(source, videos), *OBJECT_FIELDS)


def table_in_layout(source: SourceFile, videos: Sequence[AnnotatedVideo], base: str) -> Table:
    """For a format whose `paths` are fixed places below the folder `base`."""
    stems = own_stems(source.origin)
    places = [place_in_layout(source.origin, base, video.paths or stems) for video in videos]
    return span_table(object_rows(source, videos, places), *OBJECT_FIELDS)


def object_rows(
    source: SourceFile,
    videos: Sequence[AnnotatedVideo],
    places: Sequence[VideoPlace] | None = None,
) -> list[TableRow]:
    """Rows for a `span_table` with `OBJECT_FIELDS`. `videos` are what `read_objects` gives.

    A format that finds the videos by its own rules gives their `places`.
    """
    origin, rows = source.origin, []
    places = _places(origin, videos) if places is None else places
    for video, ref, place in zip(videos, refer_to(source, videos), places, strict=True):
        place.credit(origin, video.key)
        rows.append(place.row(video.place, objects=ref, split=video.split, **_cells(video.span)))
    return rows


def refer_to(source: SourceFile, videos: Sequence[AnnotatedVideo]) -> list[ObjectsRef]:
    """The `objects` cell of each video's rows."""
    count_left_out(source.origin, videos)
    return remember(file_of(source), videos)


def file_of(source: SourceFile) -> ObjectFile:
    """What it takes to read the source again, once a tool has read it."""
    return ObjectFile(
        path=source.origin.path,
        name=source.origin.name,
        format=source.format,
        is_folder=source.is_folder,
        read_with=source.read_with,
    )


def count_left_out(origin: Origin, videos: Iterable[AnnotatedVideo]) -> None:
    for tracks in (video.tracks for video in videos if isinstance(video.tracks, Tracks)):
        for noun, count in tracks.setting.left_out.items():
            origin.remarks[f"Left out {{annotations}} of a kind that is not stored: {noun}"] += (
                count
            )


def _places(origin: Origin, videos: Sequence[AnnotatedVideo]) -> list[VideoPlace]:
    paths = {"\n".join(video.paths): list(video.paths) for video in videos if video.paths}
    named = place_videos(origin, paths, paths.__getitem__, may_be_folders=True)
    return [
        named.get("\n".join(video.paths))
        or place_video(origin, (), own_stems(origin), may_be_folder=True)
        for video in videos
    ]


def _cells(span: Span) -> dict[str, object]:
    if span == WHOLE:
        return {}
    suffix = "_frame" if span.unit == "frames" else ""
    sides = {"start": span.start, "end": span.end}
    return {side + suffix: exact_json(at) for side, at in sides.items() if at is not None}
