"""Rows to the clips, names and schema of a dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from clipshard.collector import collector_paused
from clipshard.errors import FaultError, ManifestError, OptionError
from clipshard.manifests.cells import Marker, Untyped
from clipshard.manifests.rows import Manifest, Row
from clipshard.manifests.text import TextReader
from clipshard.options import Options, flag_of
from clipshard.records.dataset import History
from clipshard.records.fields import field_for
from clipshard.records.fields.audio import Audio
from clipshard.records.fields.base import Field, ManifestColumn
from clipshard.records.fields.frame_labels import FrameLabels
from clipshard.records.fields.text import Text
from clipshard.records.fields.tokens import Tokens
from clipshard.records.names import Names
from clipshard.records.numbers import as_number
from clipshard.records.rejections import Rejection, counted, describe_rejections
from clipshard.records.schema import Schema, Stream
from clipshard.storage import File
from clipshard.text import plural, quote
from .changes import describe_changed_clips
from .classes import Classes, describe
from .clips import DraftClip, PlannedClip, gather_clips, gather_timelines
from .duplicates.videos import Duplicates
from .labelling import choose_labels, would_be_multi_label
from .leaks import Leak, describe_leaks, find_leaks
from .like import BaseDataset, load_base
from .reuse.exports import ExportedDataset
from .reuse.reusing import Reuse
from .reuse.splits import describe_partial_division, keep_splits, restore_division
from .splits import DEFAULT_SPLIT, assign_splits
from .tokens import Tokenizer


@dataclass(frozen=True)
class Catalog:
    """What a dataset will hold if every video decodes, and the rows that are left out already.

    The schema's frame sizes and its tensors' first dimensions are `None` until records are written.
    With `--cut`, `uncut_rows` counts the manifest's rows, and `scans` is the file to keep.
    `reused_checksums` are those of the shards of each `--reuse` dataset, and `replaced` says
    by id how many of their clips each clip takes the place of.
    """

    clips: list[PlannedClip]
    rejections: list[Rejection]
    schema: Schema
    names: Names
    notes: tuple[str, ...] = ()
    leaks: Sequence[Leak] = ()
    history: History = field(default_factory=History)
    uncut_rows: int | None = None
    scans: bytes = field(default=b"", repr=False)
    reused_checksums: Sequence[Sequence[str]] = ()
    replaced: Mapping[str, int] = field(default_factory=dict, repr=False)
    duplicates: Sequence[Sequence[str]] | None = None

    @property
    def rows(self) -> int:
        return sum(len(clip.rows) for clip in self.clips) + len(self.rejections)

    @property
    def frame_classes(self) -> tuple[str, ...]:
        return self.names.frame_classes

    def is_hopeless(self, options: Options) -> bool:
        """Whether the job would fail even if every video decoded.

        With `--cut` it goes by the rows as they were written, as one video is many clips.
        """
        faulty = counted(self.rejections)
        lost = {each.source for each in faulty} if self.uncut_rows else faulty
        return not self.clips or len(lost) > options.rejection_limit(self.uncut_rows or self.rows)

    def refuse_if_hopeless(self, options: Options) -> None:
        if not self.is_hopeless(options):
            return
        rejections, rows = self.rejections, self.uncut_rows or self.rows
        limit = options.rejection_limit(rows)
        if not rejections:
            notes = "; ".join(self.notes)
            raise ManifestError(f"there is no clip to build: {notes or 'the sources have no rows'}")
        allowed = f", and --max-rejected allows {limit:,}" if self.clips else ""
        any_missing = any(rejection.kind == "missing" for rejection in rejections)
        raise ManifestError(
            f"{len(rejections):,} of {plural(rows, 'row')} cannot be used{allowed}\n"
            f"{describe_rejections(rejections)}\n"
            + ("If the files are elsewhere, give --video-root. " if any_missing else "")
            + "clipshard check lists the problems"
        )


@collector_paused()
def make_catalog(
    manifest: Manifest, options: Options, duplicates: Duplicates | None = None
) -> Catalog:
    """Joins rows into clips and fixes their ids, splits, class indices and tokens.

    The result follows from the rows, in manifest order, and the options. Each row ends in a clip
    or a rejection, or is counted in a note because `options.like` has its clip. The labels and
    text of rejected rows keep their indices free.
    """
    return _Cataloguer(manifest, options, duplicates).make()


class _Cataloguer:
    """`drafts` are the clips that `base` lacks, and `absent` the rows that belong to no clip."""

    def __init__(self, manifest: Manifest, options: Options, duplicates: Duplicates | None) -> None:
        self.manifest, self.options, self.duplicates = manifest, options, duplicates
        self.base, self.texts = load_base(options.like), TextReader(options.text_encoding)
        # Rows that are still to be cut are not the clips that --like or --reuse may have.
        if is_uncut := options.cut and manifest.uncut_rows is None:
            self.base.stored.clear()
        self.has_video = _has_video(manifest.rows, options, self.base)
        if options.timeline:
            drafts, repeated = gather_timelines(manifest, options), list[Rejection]()
        else:
            drafts, repeated = gather_clips(manifest.rows, options)
        self.notes = [*options.notes, *manifest.notes, *self.base.notes]
        self.base.learn_from(drafts)
        self.drafts = [clip for clip in drafts if clip.id not in self.base.stored]
        self.divided_into = list(options.split or ()) if all(c.split for c in drafts) else []
        self.reuse = Reuse(options, self.drafts) if options.reuse else None
        self.exported: ExportedDataset | None = None
        if self.reuse:
            self._keep_choices(self.reuse)
            for clip in self.drafts if is_uncut else ():
                clip.fault = None
        self.notes += assign_splits(drafts, options, self.base, duplicates)
        self.notes += duplicates.notes(self.base) if duplicates else ()
        self.absent = [*manifest.rejections, *repeated]
        if skipped := [clip for clip in drafts if clip.id in self.base.stored]:
            self.notes.append(f"Skipped {plural(len(skipped), 'clip')} that --like already has")
            self.notes += describe_changed_clips(skipped, self.base, options)

    def _keep_choices(self, reuse: Reuse) -> None:
        """Takes over the splits and the fixed indices that this build does not choose anew."""
        if not self.options.like:
            self.base.names = reuse.fixed_names()
            self.base.has_fixed_vocabulary = bool(self.base.names.vocabulary)
            if any(map(reuse.first.has_exported, self.manifest.rows)):
                self.exported = ExportedDataset(reuse.first, reuse.matcher.stored, self.drafts)
        if self.options.split:
            self.notes += describe_partial_division(self.drafts, self.options)
            return
        divided_into = reuse.first.history.divided_into
        if restored := restore_division(self.drafts, reuse.matcher, divided_into):
            self.divided_into = list(divided_into)
        self.notes += restored + keep_splits(self.drafts, reuse.matcher, self.options)

    def make(self) -> Catalog:
        options, base, notes = self.options, self.base, self.notes
        if not self.has_video and not options.tensor:
            notes.append(
                "The dataset has no video; if a column names them, give --column video=NAME"
            )
        classes, frame_classes = choose_labels(self.drafts, self.absent, options, base, self.texts)
        if self.exported and not options.classes:
            classes = classes if options.timeline else self.exported.classes(classes)
            frame_classes = self.exported.frame_classes(frame_classes)
        columns = [self._column_field(*each) for each in options.kept_columns]
        video = Stream(encoding=options.encoding, channels=options.channels)
        schema = Schema(
            streams=(video,) if self.has_video else (),
            multi_label=not options.timeline and self._is_multi_label(),
            fields=(*self._standard_fields(), *columns),
        )
        notes += base.describe_changes(schema)
        tokenizer, clips, rejections = self._tokenizer(), [], list(self.absent)
        look_up = cache(partial(_look_up, classes, schema))  # clips with the same labels share them
        for draft in self.drafts:
            try:
                clips.append(_plan_clip(draft, look_up, schema, columns, tokenizer))
            except FaultError as error:
                rejections += draft.reject(error.fault)
        notes += [*self.texts.notes(), *describe(classes), *describe(frame_classes)]
        notes += [*(tokenizer.notes() if tokenizer else ()), *_describe_clips(clips, options)]
        notes += describe_leaks(leaks := find_leaks(clips, base, self.duplicates), options)
        vocabulary = tokenizer.vocabulary if tokenizer else base.names.vocabulary
        names = Names(classes.names, frame_classes.names, vocabulary)
        notes += self.reuse.notes(names, schema) if self.reuse else ()
        planned = {clip.id for clip in clips} if self.reuse else ()
        kept = (draft for draft in self.drafts if draft.id in planned)
        replaced = self.reuse.matcher.count_replaced(kept) if self.reuse else {}
        return Catalog(
            clips,
            rejections,
            schema,
            names,
            tuple(notes),
            leaks,
            history=self._history(sum(replaced.values())),
            uncut_rows=self.manifest.uncut_rows,
            duplicates=self.duplicates.names if self.duplicates else None,
            reused_checksums=self.reuse.checksums if self.reuse else (),
            replaced=replaced,
        )

    def _history(self, replaced: int) -> History:
        options, names = self.options, self.base.names
        history = History(
            step=options.step,
            has_fixed_classes=bool(options.classes or names.classes or names.frame_classes),
            has_fixed_vocabulary=bool(options.vocabulary or names.vocabulary),
            divided_into=self.divided_into,
        )
        if not (reuse := self.reuse):
            return history
        dropped = len(reuse.matcher.stored) - replaced
        return replace(history, step=reuse.step, sample=reuse.sample(), reused={"dropped": dropped})

    def _column_field(self, name: str, option: str) -> Field:
        if known := self.base.schema and self.base.schema.field(name):
            return known.widened()
        if kept := self.reuse and self.reuse.kept_field(name):
            return kept
        values = [value for clip in self.drafts if (value := clip.extras.get(name)) is not None]
        values = [value for value in values if value is not Marker.STORED]
        if option == "feature":
            if typed := self.exported and self.exported.feature(name, values):
                return typed
            values = _with_quoted_numbers(name, values, self.notes)
        return field_for(ManifestColumn(name, option, values), self.notes)

    def _is_multi_label(self) -> bool:
        if self.base.schema:
            return self.base.schema.multi_label
        if self.options.multi_label != "auto":
            return self.options.multi_label == "yes"
        example = next((clip.rows[0].source for clip in self.drafts if len(clip.labels) > 1), None)
        if example is None and not would_be_multi_label(self.manifest.rejections):
            return bool(self.exported and self.exported.is_needlessly_multi_label())
        self.notes.append(
            f"The dataset is multi-label, as {example or 'a rejected clip'} has several labels; "
            "--multi-label no makes a clip of each"
        )
        return True

    def _standard_fields(self) -> Iterator[Field]:
        options, known = self.options, self.base.schema
        frame_labels = FrameLabels(multi_label=options.timeline and options.multi_label == "yes")
        for each in (Text(), Tokens(), frame_labels):
            is_given = self._row_with(each.name) is not None
            is_kept = is_given or any(each.name in rejection.row for rejection in self.absent)
            if isinstance(each, Text) and self.exported and not is_kept:
                is_kept = self.exported.has_only_blank_text()
            is_asked = options.timeline if each is frame_labels else options.tokenizer
            if is_asked or (known.field(each.name) if known else is_kept):
                yield each
            elif is_given:
                self.notes.append(f"Left out the rows' {each.name}: the --like dataset has none")
        if options.audio:
            yield Audio(sample_rate=options.audio)

    def _tokenizer(self) -> Tokenizer | None:
        if self.options.tokenizer is None:
            return None
        if row := self._row_with("tokens"):
            raise OptionError(f"--tokenizer makes tokens, and {row.source} has its own; drop one")
        texts = [clip.text for clip in self.drafts]
        texts += [text for each in self.absent if isinstance(text := each.row.get("text"), str)]
        if self.drafts and not any(texts) and self.base.schema is None:
            raise OptionError("--tokenizer needs text, and no row has any; give --column text=NAME")
        tokenizer = Tokenizer(texts, self.options, self.base, self.texts)
        if self.exported and not self.options.vocabulary:
            tokenizer.vocabulary = self.exported.vocabulary(tokenizer.vocabulary)
        return tokenizer

    def _row_with(self, name: str) -> Row | None:
        rows = (row for clip in self.drafts for row in clip.rows)
        return next((row for row in rows if getattr(row, name) is not None), None)


def _with_quoted_numbers(name: str, values: list[Any], notes: list[str]) -> list[Any]:
    """In JSON, `"3.25"` among numbers is one of them. With no number near, it may be a code."""
    quoted = {value for value in values if type(value) is str}
    numeric = [text for text in quoted if as_number(text) is not None]
    if not numeric:
        return values
    if any(type(value) is not str and as_number(value) is not None for value in values):
        return [Untyped(value) if type(value) is str else value for value in values]
    if 2 * len(numeric) >= len(quoted):
        notes.append(
            f"The feature {name} is kept as text, as values such as {quote(min(numeric))} are "
            "strings in the manifest; for a number, write them without quotes"
        )
    return values


def _plan_clip(
    draft: DraftClip,
    look_up: Callable[..., Any],
    schema: Schema,
    columns: list[Field],
    tokenizer: Tokenizer | None,
) -> PlannedClip:
    if draft.fault:
        raise FaultError(draft.fault.kind, draft.fault.reason)
    labels, names = look_up(() if draft.is_timeline else draft.labels)
    if draft.copy:
        draft.copy.dataset.check_fields(draft.kept_fields, schema)
    for column in columns:
        if not isinstance(value := draft.extras.get(column.name), File | Marker):
            column.load(value)
    rows = tuple(draft.rows)
    return PlannedClip(
        id=draft.id,
        split=draft.split or DEFAULT_SPLIT,
        rows=rows,
        span=draft.span,
        copy=draft.copy,
        labels=labels,
        label_names=names,
        tokens=tokenizer.encode(draft.text) if tokenizer else rows[0].tokens or (),
    )


def _look_up(classes: Classes, schema: Schema, labels: tuple[str, ...]) -> Any:
    """The indices of the labels, in order, and their names."""
    indices = tuple(sorted(set(map(classes.index, labels)) - {-1}))
    if len(indices) > 1 and not schema.multi_label:
        raise FaultError(
            "mismatch",
            "the clip has several labels, and the --like dataset has one a clip; "
            "give --multi-label no to make a clip of each",
        )
    return indices, tuple(classes.names[index] for index in indices)


def _describe_clips(clips: list[PlannedClip], options: Options) -> Iterator[str]:
    if not options.timeline and (joined := sum(len(clip.rows) - 1 for clip in clips)):
        yield f"Joined {plural(joined, 'row')} to a clip with the same video and span"
    if renamed := [clip.id for clip in clips if _is_renamed(clip)]:
        count = plural(len(renamed), "clip")
        yield f"Renamed {count} whose id another export has too, such as {quote(renamed[0])}"
    if 0 < (unlabelled := sum(not clip.labels for clip in clips)) < len(clips):
        yield f"There is no label for {plural(unlabelled, 'clip')}"


def _is_renamed(clip: PlannedClip) -> bool:
    return bool(clip.rows[0].exported_from) and clip.rows[0].id not in (None, clip.id)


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
