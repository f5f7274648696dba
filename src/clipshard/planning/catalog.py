"""Rows to the clips, names and schema of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from clipshard.collector import collector_paused
from clipshard.errors import FaultError, ManifestError, OptionError
from clipshard.manifests.rows import WHOLE, Catalog, PlannedClip, Row, text_of
from clipshard.options import Options, flag_of
from clipshard.records.fields import Audio, Field, FrameLabels, Text, Tokens
from clipshard.records.rejections import Rejection
from clipshard.records.schema import Names, Schema, VideoSpec
from clipshard.storage.filesystem import File
from clipshard.units import plural

from . import extras
from .classes import Classes, describe
from .drafts import DraftClip, gather_clips, gather_timelines
from .labelling import choose_labels, would_be_multi_label
from .like import BaseDataset, load_base
from .splits import DEFAULT_SPLIT, assign_splits, describe_leaks, find_leaks
from .tokens import Tokenizer


@collector_paused()
def make_catalog(
    rows: Sequence[Row], options: Options, rejections: Sequence[Rejection] = ()
) -> Catalog:
    """Joins rows into clips and fixes their ids, splits, class indices and tokens.

    The result follows from the rows, in manifest order, and the options. Each row ends in an entry
    or a rejection, or is counted in a note because `options.like` has its clip. `rejections` are
    the manifest's own, which are not returned: their labels and text keep their indices free.
    """
    base = load_base(options.like)
    has_video = _has_video(rows, options, base)
    if options.timeline:
        drafts, repeated = gather_timelines(rows, rejections, options), list[Rejection]()
    else:
        drafts, repeated = gather_clips(rows, options)
    notes = [*base.notes, *assign_splits(drafts, options, base)]
    clips = [clip for clip in drafts if clip.id not in base.ids]
    if len(clips) < len(drafts):
        notes.append(f"Skipped {plural(len(drafts) - len(clips), 'clip')} that --like already has")
    if not has_video and not options.tensor:
        notes.append("The dataset has no video; if a column names them, give --column video=NAME")
    absent = [*rejections, *repeated]
    classes, frame_classes = choose_labels(clips, absent, options, base)
    columns = extras.choose_fields(
        [clip.rows[0].extras for clip in clips], options, base.schema, notes
    )
    video = VideoSpec(encoding=options.encoding, channels=1 if options.color == "gray" else 3)
    schema = Schema(
        video=video if has_video else None,
        multi_label=_is_multi_label(clips, rejections, options, base, notes),
        fields=(*_standard_fields(clips, absent, options, base, notes), *columns),
    )
    notes += base.describe_changes(schema)
    tokenizer = _tokenizer(clips, absent, options, base)
    maker = _EntryMaker(options, schema, classes, tokenizer, columns, rejections=repeated)
    for clip in clips:
        maker.add(clip)
    notes += [*describe(classes), *describe(frame_classes), *maker.notes()]
    notes += describe_leaks(find_leaks(maker.entries, base))
    vocabulary = tokenizer.vocabulary if tokenizer else base.names.vocabulary
    return Catalog(
        entries=maker.entries,
        rejections=maker.rejections,
        schema=schema,
        names=Names(
            classes=classes.names, frame_classes=frame_classes.names, vocabulary=vocabulary
        ),
        notes=tuple(notes),
    )


@dataclass
class _EntryMaker:
    options: Options
    schema: Schema
    classes: Classes
    tokenizer: Tokenizer | None
    columns: list[Field]
    rejections: list[Rejection]
    entries: list[PlannedClip] = field(default_factory=list)
    # Clips with the same labels share their tuples.
    _labels: dict[tuple[str, ...], tuple[tuple[int, ...], tuple[str, ...]]] = field(
        default_factory=dict
    )

    def add(self, clip: DraftClip) -> None:
        rows, split = tuple(clip.rows), clip.split or DEFAULT_SPLIT
        span = WHOLE if self.options.timeline else rows[0].span
        try:
            if clip.fault:
                raise FaultError(clip.fault.kind, clip.fault.reason)
            labels, names = self._look_up(() if self.options.timeline else clip.labels)
            for column in self.columns:
                if not isinstance(value := rows[0].extras.get(column.name), File):
                    extras.fit(column, value)
        except FaultError as error:
            self.rejections += PlannedClip(id=clip.id, split=split, rows=rows, span=span).reject(
                error.fault
            )
            return
        tokens = self.tokenizer.encode(text_of(rows)) if self.tokenizer else rows[0].tokens or ()
        self.entries.append(
            PlannedClip(
                id=clip.id,
                split=split,
                rows=rows,
                span=span,
                labels=labels,
                label_names=names,
                tokens=tokens,
                has_frame_values=bool(self.options.frame_tensor)
                or rows[0].frame_labels is not None
                or (self.options.timeline and rows[0].span.unit == "frames"),
            )
        )

    def notes(self) -> list[str]:
        notes = self.tokenizer.notes() if self.tokenizer else []
        joined = sum(len(entry.rows) - 1 for entry in self.entries)
        if joined and not self.options.timeline:
            notes.append(f"Joined {plural(joined, 'row')} to a clip with the same video and span")
        unlabelled = sum(not entry.labels for entry in self.entries)
        if 0 < unlabelled < len(self.entries):
            notes.append(f"There is no label for {plural(unlabelled, 'clip')}")
        return notes

    def _look_up(self, labels: tuple[str, ...]) -> tuple[tuple[int, ...], tuple[str, ...]]:
        if labels not in self._labels:
            indices = tuple(sorted({self.classes.index(label) for label in labels} - {-1}))
            if len(indices) > 1 and not self.schema.multi_label:
                raise FaultError(
                    "mismatch",
                    "the clip has several labels, and the --like dataset has one a clip; "
                    "give --multi-label no to make a clip of each",
                )
            self._labels[labels] = indices, tuple(self.classes.names[index] for index in indices)
        return self._labels[labels]


def _has_video(rows: Sequence[Row], options: Options, base: BaseDataset) -> bool:
    without = next((row for row in rows if row.file is None), None)
    if options.timeline and (row := next((r for r in rows if r.frame_labels is not None), None)):
        raise OptionError(f"--timeline makes frame labels, and {row.source} has its own; drop one")
    if without is None:
        return bool(rows) or base.schema is None or base.schema.video is not None
    if other := next((row for row in rows if row.file), None):
        raise ManifestError(
            f"{other.source} has a video and {without.source} has none; build them separately"
        )
    if base.schema and base.schema.video:
        raise ManifestError(f"{without.source} has no video, and the --like dataset has videos")
    for name in ("timeline", "frame_tensor", "audio"):
        if getattr(options, name):
            raise OptionError(f"{flag_of(name)} needs videos; name them with --column video=NAME")
    if row := next((row for row in rows if row.frame_labels is not None), None):
        raise ManifestError(f"{row.source} has frame labels and no video; use --tensor for them")
    return False


def _is_multi_label(
    clips: Sequence[DraftClip],
    rejections: Sequence[Rejection],
    options: Options,
    base: BaseDataset,
    notes: list[str],
) -> bool:
    if options.timeline:
        return False
    if base.schema:
        return base.schema.multi_label
    if options.multi_label != "auto":
        return options.multi_label == "yes"
    example = next((clip.rows[0].source for clip in clips if len(clip.labels) > 1), None)
    if example is None and not would_be_multi_label(rejections):
        return False
    notes.append(
        f"The dataset is multi-label, as {example or 'a rejected clip'} has several labels; "
        "--multi-label no makes a clip of each"
    )
    return True


def _standard_fields(
    clips: Sequence[DraftClip],
    absent: Sequence[Rejection],
    options: Options,
    base: BaseDataset,
    notes: list[str],
) -> list[Field]:
    is_multi_hot = options.timeline and options.multi_label == "yes"
    fields = []
    for each, is_asked in (
        (Text(), options.tokenizer is not None),
        (Tokens(), options.tokenizer is not None),
        (FrameLabels(multi_label=is_multi_hot), options.timeline),
    ):
        is_given = any(getattr(row, each.name) is not None for clip in clips for row in clip.rows)
        if base.schema is None:
            is_kept = is_given or any(each.name in rejection.row for rejection in absent)
        else:
            is_kept = base.schema.field(each.name) is not None
        if is_kept or is_asked:
            fields.append(each)
        elif is_given:
            notes.append(f"Left out the rows' {each.name}: the --like dataset has none")
    return [*fields, *([Audio(sample_rate=options.audio)] if options.audio else [])]


def _tokenizer(
    clips: Sequence[DraftClip], absent: Sequence[Rejection], options: Options, base: BaseDataset
) -> Tokenizer | None:
    if options.tokenizer is None:
        return None
    if row := next((clip.rows[0] for clip in clips if clip.rows[0].tokens is not None), None):
        raise OptionError(f"--tokenizer makes tokens, and {row.source} has its own; drop one")
    texts = [text_of(tuple(clip.rows)) for clip in clips]
    texts += [text for each in absent if isinstance(text := each.row.get("text"), str)]
    if clips and not any(texts) and base.schema is None:
        raise OptionError("--tokenizer needs text, and no row has any; give --column text=NAME")
    return Tokenizer(texts, options, base)
