"""The annotation files that this process has parsed, so that no row has one parsed again."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from clipshard.errors import Fault
from clipshard.manifests.object_refs import ObjectFile, ObjectsRef, ObjectTraits
from clipshard.records.objects.tracks import Tracks
from clipshard.storage import File
from .annotated import AnnotatedVideo

_MOST_BYTES = 512 * 2**20
_BYTES_A_VIDEO = 4000  # of its Python objects


class ParsedFile(NamedTuple):
    """The `tracks` of a file's videos by their digest, which take about so many `bytes`."""

    tracks: Mapping[str, Tracks]
    bytes: int = 0


# A file that is larger than the bound is kept alone.
_parsed: LRUCache[ObjectFile, ParsedFile] = LRUCache(
    _MOST_BYTES, lambda parsed: min(parsed.bytes + _BYTES_A_VIDEO, _MOST_BYTES)
)
_lock = threading.Lock()


def remember(file: ObjectFile, videos: Sequence[AnnotatedVideo]) -> list[ObjectsRef]:
    """A reference to each of the file's videos, which `recall` then finds without reading."""
    digests, parsed = _digested(videos)
    file = replace(file, digest=hashlib.blake2b("".join(digests).encode()).hexdigest()[:24])
    with _lock:
        _parsed[file] = parsed
    shared: dict[ObjectTraits, ObjectTraits] = {}
    return [
        ObjectsRef(
            file=file,
            key=video.key,
            digest=digest,
            traits=shared.setdefault(traits := _traits(video), traits),
            paths=tuple(video.paths),
            frame_rate=video.frame_rate,
            fault=video.tracks if isinstance(video.tracks, Fault) else None,
        )
        for video, digest in zip(videos, digests, strict=True)
    ]


def recall(ref: ObjectsRef, read: Callable[[], Sequence[AnnotatedVideo]]) -> Tracks | None:
    """Its tracks, unless the file no longer has them. Threads share one call of `read`."""
    with _lock:
        if (parsed := _parsed.get(ref.file)) is None:
            parsed = _parsed[ref.file] = _digested(read())[1]
    return parsed.tracks.get(ref.digest)


def _digested(videos: Sequence[AnnotatedVideo]) -> tuple[list[str], ParsedFile]:
    digests, tracks, size = [], {}, 0
    for video in videos:
        digest = hashlib.blake2b(digest_size=12)
        if isinstance(video.tracks, Tracks):
            for chunk in _content((video.key, _without_places(video.tracks))):
                digest.update(chunk)
                size += len(chunk)
            tracks[digest.hexdigest()] = video.tracks
        digests.append(digest.hexdigest())
    return digests, ParsedFile(tracks, size + _BYTES_A_VIDEO * len(videos))


def _without_places(tracks: Tracks) -> Tracks:
    """Where in which file a key frame stands changes no record."""
    setting = replace(tracks.setting, file="")
    return replace(tracks, setting=setting, places=tracks.places[:0], place_names=())


def _content(value: object) -> Iterator[bytes]:
    """Bytes that stand for all of `value`, and do not say where a file lies."""
    if isinstance(value, np.ndarray):
        yield from (f"{value.dtype.str}{value.shape}".encode(), value.tobytes())
    elif isinstance(value, File):
        yield ascii((value.size, value.modified)).encode()
    elif is_dataclass(value):
        yield from _content(dict(_given_fields(value)))
    elif isinstance(value, Mapping | list | tuple):
        yield b"[%d" % len(value)
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _content(item)
    else:
        yield ascii(value.item() if isinstance(value, np.generic) else value).encode() + b","


def _given_fields(value: Any) -> Iterator[tuple[str, object]]:
    """Those that are not at their default, so that adding a field changes no dataset's digest."""
    for each in fields(value):
        item = getattr(value, each.name)
        default = each.default if each.default_factory is MISSING else each.default_factory()
        if isinstance(item, np.ndarray) or item != default:
            yield each.name, item


def _traits(video: AnnotatedVideo) -> ObjectTraits:
    if isinstance(tracks := video.tracks, Fault):
        return ObjectTraits(classes=tuple(video.classes))
    label_sets = [tracks.label_sets[each] for each in np.unique(tracks.labels).tolist()]
    if masks := tracks.setting.masks:
        label_sets += [(label,) for _, label in masks.labels]
    return ObjectTraits(
        classes=tuple(sorted({name for each in label_sets for name in each})),
        declared=tuple(video.classes),
        keypoint_names=tracks.setting.keypoint_names,
        multi_label=any(len(each) > 1 for each in label_sets),
        has_scores=not np.isnan(tracks.scores).all(),
        has_keypoint_scores=not np.isnan(tracks.point_scores).all(),
        has_masks=bool(tracks.outlines or masks),
    )
