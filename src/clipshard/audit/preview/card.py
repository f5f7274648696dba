"""One clip as the preview page shows it: small pictures of its frames, its labels and values."""

import base64
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from clipshard import storage
from clipshard.errors import DatasetError
from clipshard.pictures.geometry import Size
from clipshard.records.clips import read_parts
from clipshard.records.dataset import DatasetInfo
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.masks import Masks
from clipshard.records.fields.objects import Objects
from clipshard.records.fields.text import Text
from clipshard.records.record import Record
from clipshard.text import shorten
from .overlay import overlay_of
from .sample import SampledClip

NAME_CHARS = 120

_MOST_PARTS = 6
_MOST_LABELS = 12
_MOST_FIELDS = 24
_TEXT_CHARS = 600
_LONG_SIDE = 256
_QUALITY = 70


class ClassCounts(NamedTuple):
    """By class: frames with that label, and boxes. -1 is no label."""

    frames: Counter[int]
    boxes: Counter[int]


class Card(NamedTuple):
    """`content` is JSON values. `counts` are those of the parts read."""

    content: dict[str, Any]
    counts: ClassCounts


def make_card(
    folder: str,
    info: DatasetInfo,
    pick: SampledClip,
    budget: int = sys.maxsize,
    most_frames: int = 150,
) -> Card:
    """The clip, with as many evenly spaced frames as fit in `budget` bytes.

    Of a clip in many parts only a few are read. A clip that cannot be read gets an `error`.
    """
    entry = pick.entry
    card: dict[str, Any] = {
        "id": shorten(entry.id, NAME_CHARS),
        "split": shorten(pick.split, NAME_CHARS),
        "labels": _names(entry.labels, info.names.classes),
        "length": entry.frames,
        "aspect": entry.width / (entry.height or 1),
        "facts": [],
        "warnings": [],
        "frames": [],
    }
    try:
        content, counts = _read_clip(storage.join(folder, pick.shard.name), info, pick, most_frames)
    except DatasetError as error:
        card["error"] = shorten(storage.redact(str(error)), _TEXT_CHARS)
        return Card(card, ClassCounts(Counter(), Counter()))
    card |= content
    frames = card["frames"]
    opening = card["opening"] = _most_telling(frames, background_of(info))
    while len(card["frames"]) > 1 and (size := len(json.dumps(card))) > budget:
        kept = max(1, len(card["frames"]) * budget // size)
        shown = sorted({*_spread(len(frames), kept - 1), opening})
        card |= {"frames": [frames[index] for index in shown], "opening": shown.index(opening)}
    return Card(card, counts)


def background_of(info: DatasetInfo) -> str:
    """The name of the frame class that means that nothing happens."""
    return shorten(info.options.get("background") or "background", NAME_CHARS)


def _most_telling(frames: Sequence[dict[str, Any]], background: str) -> int:
    """The frame nearest the middle that is not blank or faded, and is labelled if any such is."""
    sharpest = max((frame["contrast"] for frame in frames), default=0)

    def rank(index: int) -> tuple[bool, bool, float]:
        is_faded = frames[index]["contrast"] < sharpest / 2
        is_idle = not set(frames[index]["labels"] or ()) - {background}
        is_idle &= not frames[index].get("objects")
        return is_faded, is_idle, abs(index - len(frames) // 2)

    return min(range(len(frames)), key=rank, default=0)


def _read_clip(path: str, info: DatasetInfo, pick: SampledClip, most_frames: int) -> Card:
    entry, schema = pick.entry, info.schema
    parts = _spread(len(entry.parts), _MOST_PARTS)
    frames: list[dict[str, Any]] = []
    values, spans = [], []
    for record in read_parts(path, entry, schema, parts):
        values.append(record.values)
        for stream in schema.streams[:1]:
            try:
                frames += _frames(record, stream.name, most_frames // len(parts), info)
            except ValueError as error:
                raise DatasetError(f"{path}: {entry.id!r} does not decode: {error}") from None
            spans += [record.part.start_us / 1e6, record.part.end_us / 1e6]
    facts = _video_facts(record, spans[0], spans[-1], pick) if spans else []
    partly = f" (in {len(parts)} of {len(entry.parts)} parts)" * (len(parts) < len(entry.parts))
    text, warnings, boxes = "", [], Counter[int]()
    for field in schema.fields[:_MOST_FIELDS]:
        value = field.join([each[field.name] for each in values])
        if isinstance(field, Text):
            text = shorten(value, _TEXT_CHARS)
        elif not isinstance(field, FrameLabels):
            facts.append((field.name, field.describe(value) + partly * field.is_per_frame))
            if isinstance(field, Objects):
                boxes.update(value.labels.tolist())
            elif not isinstance(field, Masks):
                warnings += _not_finite(field.name, value)
    facts = [(shorten(name, NAME_CHARS), shorten(fact, 2 * NAME_CHARS)) for name, fact in facts]
    steps = (step for each in values for step in each.get(FrameLabels.name, ()))
    counts = ClassCounts(Counter(label for step in steps for label in step or (-1,)), boxes)
    return Card({"frames": frames, "text": text, "facts": facts, "warnings": warnings}, counts)


def _not_finite(name: str, value: Any) -> list[str]:
    array = np.asarray(value)
    if array.dtype.kind not in "fc" or not (count := np.count_nonzero(~np.isfinite(array))):
        return []
    share = f"{count:,} of its {array.size:,} values" if array.size > 1 else "its value"
    return [f"{shorten(name, NAME_CHARS)} has NaN or infinity in {share}"]


def _video_facts(
    record: Record, start: float, end: float, pick: SampledClip
) -> list[tuple[str, str]]:
    entry = pick.entry
    parts = f" in {len(entry.parts):,} parts" if len(entry.parts) > 1 else ""
    size = f"{entry.height} \N{MULTIPLICATION SIGN} {entry.width}"
    return [
        *([("video", record.data_path)] if record.data_path != entry.id else []),
        ("span", f"{start:.2f} to {end:.2f} s"),
        ("frames", f"{entry.frames:,}{parts}, {size}, {record.part.frame_rate:.4g} fps"),
    ]


def _frames(record: Record, stream: str, count: int, info: DatasetInfo) -> Iterator[dict[str, Any]]:
    stored = record.streams[stream]
    indices = _spread(stored.count, count)
    labels = record.values.get(FrameLabels.name)
    for index, pixels in zip(indices, stored.decode_each(indices), strict=True):
        yield {
            "number": record.part.first_frame + index,
            "seconds": record.part.timestamps_us[index] / 1e6,
            "labels": _names(labels[index], info.names.frame_classes) if labels else None,
            "contrast": round(float(pixels[::4, ::4].std(axis=(0, 1)).max()), 1),
            "jpeg": _thumbnail(pixels),
            **overlay_of(record.values, index, _thumbnail_size(*pixels.shape[:2])),
        }


def _thumbnail_size(height: int, width: int) -> Size:
    scale = min(1, _LONG_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _thumbnail(pixels: NDArray[Any]) -> str:
    height, width, channels = pixels.shape
    if (scale := _LONG_SIDE / max(height, width)) < 1:
        size = _thumbnail_size(height, width)[::-1]
        pixels = np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    colorspace, subsampling = ("GRAY", "Gray") if channels == 1 else ("RGB", "420")
    # Small frames are enlarged on the page, and their blocks with them.
    quality = _QUALITY if scale < 1.5 else 92
    jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorspace, subsampling)
    return base64.b64encode(jpeg).decode()


def _names(labels: Sequence[int], names: Sequence[str]) -> list[str]:
    """-1, which is no label, gives no name."""
    known = (names[n] if n < len(names) else str(n) for n in labels[:_MOST_LABELS] if n >= 0)
    shown = [shorten(name, NAME_CHARS) for name in known]
    return shown + ([f"and {len(labels) - _MOST_LABELS} more"] if labels[_MOST_LABELS:] else [])


def _spread(total: int, count: int) -> list[int]:
    """Up to `count` evenly spaced numbers below `total`, with the first and the last."""
    return [round(place) for place in np.linspace(0, total - 1, min(total, count)).tolist()]
