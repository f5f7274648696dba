"""Rows to the clips, names and schema of a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from clipshard.collector import collector_paused
from clipshard.errors import FaultError, ManifestError, OptionError
from clipshard.manifests.rows import WHOLE, Manifest, Row
from clipshard.manifests.text import TextReader
from clipshard.options import Options, flag_of
from clipshard.records.fields import field_for
from clipshard.records.fields.audio import Audio
from clipshard.records.fields.base import Field, ManifestColumn
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.names import Names
from clipshard.records.rejections import Rejection, describe_rejections
from clipshard.records.schema import Schema, Stream
from clipshard.storage.filesystem import File
from clipshard.units import plural

from .classes import Classes, describe
from .clips import PlannedClip
from .drafts import DraftClip, gather_clips, gather_timelines
from .labelling import choose_labels, would_be_multi_label
from .like import BaseDataset, load_base
from .splits import DEFAULT_SPLIT, assign_splits, describe_leaks, find_leaks
from .tokens import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Catalog:
    """What a dataset will hold if every video decodes, and the rows that are left out already.

    The schema's frame sizes and its tensors' first dimensions are `None` until records are written.
    """

    clips: list[PlannedClip]
    rejections: list[Rejection]
    schema: Schema
    names: Names
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return sum(len(clip.rows) for clip in self.clips) + len(self.rejections)

    @property
    def frame_classes(self) -> tuple[str, ...]:
        return self.names.frame_classes

    def refuse_if_hopeless(self, options: Options) -> None:
        """Raises `ManifestError` if the job would fail even if every video decoded."""
        rejections, limit = self.rejections, options.rejection_limit(self.rows)
        if self.clips and len(rejections) <= limit:
            return
        if not rejections:
            notes = "; ".join(self.notes)
            raise ManifestError(f"there is no clip to build: {notes or 'the sources have no rows'}")
        allowed = f", and --max-rejected allows {limit:,}" if self.clips else ""
        any_missing = any(rejection.kind == "missing" for rejection in rejections)
        raise ManifestError(
            f"{len(rejections):,} of {plural(self.rows, 'row')} cannot be used{allowed}\n"
            f"{describe_rejections(rejections)}\n"
            + ("If the files are elsewhere, give --video-root. " if any_missing else "")
            + "clipshard check lists the problems"
        )


@collector_paused()
def make_catalog(manifest: Manifest, options: Options) -> Catalog:
    """Joins rows into clips and fixes their ids, splits, class indices and tokens.

    The result follows from the rows, in manifest order, and the options. Each row ends in a clip
    or a rejection, or is counted in a note because `options.like` has its clip. The labels and
    text of rejected rows keep their indices free.
    """
    rows, rejections = manifest.rows, manifest.rejections
    base = load_base(options.like)
    has_video = _has_video(rows, options, base)
    if options.timeline:
        drafts, repeated = gather_timelines(rows, rejections, options), list[Rejection]()
    else:
        drafts, repeated = gather_clips(rows, options)
    notes = [*manifest.notes, *base.notes, *assign_splits(drafts, options, base)]
    clips = [clip for clip in drafts if clip.id not in base.ids]
    if len(clips) < len(drafts):
        notes.append(f"Skipped {plural(len(drafts) - len(clips), 'clip')} that --like already has")
    if not has_video and not options.tensor:
        notes.append("The dataset has no video; if a column names them, give --column video=NAME")
    absent = [*rejections, *repeated]
    reader = TextReader(options.text_encoding)
    classes, frame_classes = choose_labels(clips, absent, options, base, reader)
    columns = [_column_field(*each, clips, base, notes) for each in options.kept_columns]
    video = Stream(encoding=options.encoding, channels=options.channels)
    schema = Schema(
        streams=(video,) if has_video else (),
        multi_label=_is_multi_label(clips, rejections, options, base, notes),
        fields=(*_standard_fields(clips, absent, options, base, notes), *columns),
    )
    notes += base.describe_changes(schema)
    tokenizer = _tokenizer(clips, absent, options, base, reader)
    maker = _ClipMaker(options, schema, classes, tokenizer, columns, rejections=absent)
    for clip in clips:
        maker.add(clip)
    notes += [*reader.notes(), *describe(classes), *describe(frame_classes), *maker.notes()]
    notes += describe_leaks(find_leaks(maker.clips, base))
    vocabulary = tokenizer.vocabulary if tokenizer else base.names.vocabulary
    return Catalog(
        clips=maker.clips,
        rejections=maker.rejections,
        schema=schema,
        names=Names(
            classes=classes.names, frame_classes=frame_classes.names, vocabulary=vocabulary
        ),
        notes=tuple(notes),
    )


@dataclass
class _ClipMaker:
    options: Options
    schema: Schema
    classes: Classes
    tokenizer: Tokenizer | None
    columns: list[Field]
    rejections: list[Rejection]
    clips: list[PlannedClip] = field(default_factory=list)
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
                if not isinstance(value := clip.extras.get(column.name), File):
                    column.load(value)
        except FaultError as error:
            self.rejections += PlannedClip(id=clip.id, split=split, rows=rows, span=span).reject(
                error.fault
            )
            return
        tokens = self.tokenizer.encode(clip.text) if self.tokenizer else rows[0].tokens or ()
        self.clips.append(
            PlannedClip(
                id=clip.id,
                split=split,
                rows=rows,
                span=span,
                labels=labels,
                label_names=names,
                tokens=tokens,
            )
        )

    def notes(self) -> list[str]:
        notes = self.tokenizer.notes() if self.tokenizer else []
        joined = sum(len(clip.rows) - 1 for clip in self.clips)
        if joined and not self.options.timeline:
            notes.append(f"Joined {plural(joined, 'row')} to a clip with the same video and span")
        unlabelled = sum(not clip.labels for clip in self.clips)
        if 0 < unlabelled < len(self.clips):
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
        return bool(rows) or base.schema is None or bool(base.schema.streams)
    if other := next((row for row in rows if row.file), None):
        raise ManifestError(
            f"{other.source} has a video and {without.source} has none; build them separately"
        )
    if base.schema and base.schema.streams:
        raise ManifestError(f"{without.source} has no video, and the --like dataset has videos")
    for name in ("timeline", "frame_tensor", "audio"):
        if getattr(options, name):
            raise OptionError(f"{flag_of(name)} needs videos; name them with --column video=NAME")
    if row := next((row for row in rows if row.frame_labels is not None), None):
        raise ManifestError(f"{row.source} has frame labels and no video; use --tensor for them")
    return False


def _column_field(
    name: str, option: str, clips: Sequence[DraftClip], base: BaseDataset, notes: list[str]
) -> Field:
    if known := base.schema and base.schema.field(name):
        return known.widened()
    values = [value for clip in clips if (value := clip.extras.get(name)) is not None]
    return field_for(ManifestColumn(name, option, values), notes)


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
    example = next((clip.source for clip in clips if len(clip.labels) > 1), None)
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
    clips: Sequence[DraftClip],
    absent: Sequence[Rejection],
    options: Options,
    base: BaseDataset,
    reader: TextReader,
) -> Tokenizer | None:
    if options.tokenizer is None:
        return None
    if row := next((row for clip in clips for row in clip.rows if row.tokens is not None), None):
        raise OptionError(f"--tokenizer makes tokens, and {row.source} has its own; drop one")
    texts = [clip.text for clip in clips]
    texts += [text for each in absent if isinstance(text := each.row.get("text"), str)]
    if clips and not any(texts) and base.schema is None:
        raise OptionError("--tokenizer needs text, and no row has any; give --column text=NAME")
    return Tokenizer(texts, options, base, reader)
