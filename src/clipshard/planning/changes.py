"""How the rows of clips that `--like` skips now differ from what is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np

from clipshard.columnar import Column
from clipshard.errors import DatasetError, FaultError
from clipshard.manifests import cells
from clipshard.manifests.object_refs import ObjectsRef
from clipshard.manifests.side_files import read_frame_labels
from clipshard.manifests.text import TextReader
from clipshard.options import Options
from clipshard.records import keys
from clipshard.records.by_shard import map_shards
from clipshard.records.example import SequenceExample
from clipshard.records.fields.base import Field
from clipshard.records.fields.frame_labels import FrameLabels, LabelledSpans, Steps
from clipshard.records.fields.scalar import Scalar
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.parts import DecodedPart
from clipshard.records.skimming import skim_clips
from clipshard.storage import File
from clipshard.text import abridge, plural, quote, shorten
from .classes import Classes
from .clip_columns import Drafts
from .clips import DraftClip
from .like import BaseDataset, BaseShard, StoredClip
from .reuse.streams import stream_changes
from .splits import TRAIN_NAMES

_SHOWN = 3

_Pairs = list[tuple[DraftClip, StoredClip]]  # of one shard, in its order


def describe_changed_clips(skipped: Drafts, base: BaseDataset, options: Options) -> list[str]:
    """Notes on the clips whose videos, group, split, labels, text or features have changed."""
    places = base.places_of(skipped)
    order = np.argsort(places, kind="stable")
    pairs = zip(skipped.at(order), base.at(places[order]), strict=True)
    by_shard = (list(each) for _, each in groupby(pairs, lambda pair: pair[1].shard))
    comparer = _Comparer(
        base, options, Classes(base.names.classes), Classes(base.names.frame_classes)
    )
    changes, troubles = Column[str | None](), []
    for found, trouble in map_shards(comparer.compare, by_shard, len):
        changes.extend(found)
        troubles += [trouble] if trouble else []
    notes = [
        f"Some skipped rows could not be compared with --like: {each}" for each in troubles[:1]
    ]
    in_order = zip(skipped.first("source"), changes.take(np.argsort(order)), strict=True)
    if named := Column(f"{source} ({change})" for source, change in in_order if change):
        notes.append(
            f"The rows now differ for {plural(len(named), 'skipped clip')}, and what --like has "
            f"stays as it is: {abridge(named, _SHOWN)}. To correct it, build its whole manifest "
            "with --reuse; to add a row as a new clip, give it an id of its own"
        )
    annotated = skipped.having("objects", "masks")
    if placed := sum(isinstance(c.objects, ObjectsRef) or bool(c.masks) for c in annotated):
        notes.append(
            f"The objects and masks of {plural(placed, 'skipped clip')} were not compared with "
            "--like; if they have changed, build the whole manifest with --reuse"
        )
    return notes


@dataclass(frozen=True)
class _Comparer:
    base: BaseDataset
    options: Options
    classes: Classes
    frame_classes: Classes

    def compare(self, pairs: _Pairs) -> tuple[list[str | None], str]:
        """A difference of each clip, if it has one; and why the shard is unreadable, if so."""
        found = {clip.id: next(self._in_index(clip, stored), None) for clip, stored in pairs}
        shard, trouble = pairs[0][1].shard, ""
        try:
            for name, change in chain(_in_provenance(shard, pairs), self._in_records(shard, pairs)):
                found[name] = found[name] or change
        except DatasetError as error:
            trouble = str(error)
        return list(found.values()), trouble

    def _in_index(self, clip: DraftClip, stored: StoredClip) -> Iterator[str]:
        entry = stored.entry
        if clip.video != entry.video and self.base.video_of(clip) != entry.video:
            yield f"the video was {shorten(str(entry.video), 60)}"
        labels = () if clip.is_timeline else clip.labels
        if {_index(self.classes, label) for label in labels} - {-1} != set(entry.labels):
            was = [self.classes.names[index] for index in entry.labels]
            yield f"the label was {_spelled(was)} and is now {_spelled(labels)}"
        if entry.group is not None and clip.groups and entry.group not in clip.groups:
            yield f"the group was {quote(entry.group)} and is now {quote(clip.group)}"
        divided = TRAIN_NAMES if stored.shard.info.options.get("split") else ()
        if clip.split and clip.split.lower() not in (stored.shard.split.lower(), *divided):
            yield f"the split was {stored.shard.split} and is now {clip.split}"

    def _in_records(self, shard: BaseShard, pairs: _Pairs) -> Iterator[tuple[str, str]]:
        """The id and a difference of each clip that has another value in some field."""
        if not (fields := {f: key for f in shard.info.schema.fields if (key := _key_of(f))}):
            return
        wanted = [*fields.values(), *[keys.TIMESTAMPS] * shard.info.schema.has_frame_labels]
        skimmed = skim_clips(shard.path, (stored.entry for _, stored in pairs), wanted)
        for (clip, _), parts in zip(pairs, skimmed, strict=True):
            if field := next((f for f in fields if self._differs(f, clip, parts, shard)), None):
                yield clip.id, f"other {field.name.replace('frame_', 'frame ')}"

    def _differs(
        self, field: Field, clip: DraftClip, parts: list[SequenceExample], shard: BaseShard
    ) -> bool:
        if field.name in clip.kept_fields:
            return False
        try:
            if isinstance(field, FrameLabels):
                stored = field.join([field.read(part) for part in parts])
                times = list(chain.from_iterable(part.steps(keys.TIMESTAMPS) for part in parts))
                return self._frame_labels_differ(field, clip, stored, times, shard)
            was = field.read(parts[0])
            if isinstance(field, Text):
                return bool(was != clip.text)
            if isinstance(field, Tokens):  # a tokenizer's follow from the text
                return clip.rows[0].tokens not in (None, was)
            now = field.load(clip.extras.get(field.name))
            is_float = isinstance(was, float)
            return (
                not np.array_equal(np.float32(now), was, equal_nan=True) if is_float else now != was
            )
        except FaultError:
            return True

    def _frame_labels_differ(
        self, field: FrameLabels, clip: DraftClip, stored: Steps, times: list[int], shard: BaseShard
    ) -> bool:
        """Labels by frame number can be placed only if the clip has every frame from a known one.

        Otherwise each class that is stored must still occur.
        """
        index, options = self.frame_classes.index, shard.info.options
        has_every_frame = not options.get("fps") and not options.get("num_frames")
        if clip.is_timeline:
            spans = [(row.span, set(map(index, row.labels)) - {-1}) for row in clip.rows]
            given = LabelledSpans(spans, index(cells.name(self.options.background or "")))
            if has_every_frame or not field.needs_frame_numbers(given):
                part = DecodedPart(timestamps_us=times, source_frames=np.arange(len(times)))
                return field.cut(given, part) != stored
            labels = [given.background, *chain.from_iterable(each for _, each in spans)]
        else:
            names = clip.frame_labels or ()
            if isinstance(names, File):
                names = read_frame_labels(names, TextReader(self.options.text_encoding))
            labels, span = [_index(self.frame_classes, name) for name in names], clip.rows[0].span
            if labels and has_every_frame and (span.unit == "frames" or not span.start):
                starts = {int(span.start), *[0] * (len(labels) == len(stored))}  # of video or span
                return all([(n,) for n in labels[at:][: len(stored)]] != stored for at in starts)
        return not set(chain.from_iterable(stored)) <= {-1, *labels}


def _in_provenance(shard: BaseShard, pairs: _Pairs) -> Iterator[tuple[str, str]]:
    """The id and a difference of each clip that has another track or further stream."""
    if not any(clip.streams or (clip.file and clip.file.track is not None) for clip, _ in pairs):
        return
    if by_id := shard.provenance():
        for clip, stored in pairs:
            if change := next(stream_changes(clip, by_id[stored.entry.id]), None):
                yield clip.id, change


def _key_of(field: Field) -> str | None:
    """Where a record has the field, if it is one that is compared."""
    if isinstance(field, Scalar):
        return field.key
    return {Text: keys.TEXT, Tokens: keys.TOKENS, FrameLabels: keys.FRAME_LABELS}.get(type(field))


def _index(classes: Classes, label: str) -> int:
    """One past the last index for a label that is new."""
    try:
        return classes.index(label)
    except FaultError:
        return len(classes.names)


def _spelled(labels: Sequence[str]) -> str:
    return shorten(" + ".join(map(repr, labels)), 60) or "none"
