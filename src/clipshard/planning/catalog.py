"""Rows to the clips, names and schema of a dataset."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from clipshard.collector import collector_paused
from clipshard.columnar import Column, TextMap, is_repeated
from clipshard.errors import FaultError, ManifestError, OptionError
from clipshard.manifests.cells import Marker
from clipshard.manifests.columns import extra_names
from clipshard.manifests.episode_columns import EpisodeColumn
from clipshard.manifests.rows import Manifest
from clipshard.manifests.text import TextReader
from clipshard.options import Options
from clipshard.records.dataset import History
from clipshard.records.fields.base import Field
from clipshard.records.names import Names
from clipshard.records.rejections import Rejection, count_faulty, describe_rejections, faulty
from clipshard.records.schema import Schema
from clipshard.storage import File, name_of
from clipshard.text import plural, quote
from .changes import describe_changed_clips
from .classes import Classes, describe
from .clip_columns import Drafts, Encoded, PlannedClips
from .clips import DraftClip, PlannedClip, joined_text
from .duplicates.videos import Duplicates
from .gathering import gather_clips, gather_timelines
from .labelling import choose_labels
from .leaks import Leak, describe_leaks, find_leaks
from .like import load_base
from .objects import ObjectPlanner
from .renaming import follow_renamed
from .reuse.exports import ExportedDataset
from .reuse.notes import describe_reuse
from .reuse.reusing import Reuse
from .reuse.splits import describe_partial_division, keep_splits, restore_division
from .schemas import SchemaChooser, has_video, row_with
from .signals import refuse_idle_offsets
from .splits import assign_splits
from .tokens import Tokenizer


@dataclass(frozen=True)
class Catalog:
    """What a dataset will hold if every video decodes, and the rows that are left out already.

    The schema's frame sizes and its tensors' first dimensions are `None` until records are written.
    With `--cut`, `uncut_rows` counts the manifest's rows, and `scans` is the file to keep.
    `reused_checksums` are those of the shards of each `--reuse` dataset, and `replaced` says
    by id how many of their clips each clip takes the place of. With `--like`, `base_step_fields`
    are those that a step gave that dataset.
    """

    clips: PlannedClips
    rejections: Column[Rejection]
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
    base_step_fields: Mapping[str, Field] | None = None

    @property
    def rows(self) -> int:
        return self.clips.row_count + len(self.rejections)

    def is_hopeless(self, options: Options) -> bool:
        """Whether the job would fail even if every video decoded.

        With `--cut` it goes by the rows as they were written, as one video is many clips.
        """
        if self.uncut_rows:
            lost = len({each.source for each in faulty(self.rejections)})
        else:
            lost = count_faulty(self.rejections)
        return not self.clips or lost > options.rejection_limit(self.uncut_rows or self.rows)

    def refuse_if_hopeless(self, options: Options) -> None:
        if not self.is_hopeless(options):
            return
        rejections, rows = self.rejections, self.uncut_rows or self.rows
        limit = options.rejection_limit(rows)
        if not rejections:
            notes = "; ".join(self.notes)
            raise ManifestError(f"there is no clip to build: {notes or 'the sources have no rows'}")
        allowed = f", and --max-rejected allows {limit:,}" if self.clips else ""
        any_missing = "missing" in rejections.each("kind")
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
            self.base.stored = TextMap()
        self.has_video = has_video(manifest.rows, options, self.base)
        if options.timeline:
            drafts, repeated = Drafts.of(gather_timelines(manifest, options)), Column[Rejection]()
        else:
            drafts, repeated = gather_clips(manifest.rows, options)
        self.notes = [*options.notes, *manifest.notes, *self.base.notes]
        self.notes += follow_renamed(self.base, drafts)
        self.base.learn_from(drafts)
        self.divided_into = list(options.split or ()) if all(drafts.splits()) else []
        self.reuse: Reuse | None = None
        self.exported: ExportedDataset | None = None
        self.drafts = self.base.lacks(drafts)
        if options.reuse:
            self.reuse = Reuse(options, self.drafts)
            self._keep_choices(self.reuse, self.drafts)
            if is_uncut:
                self.drafts.clear_faults()
        self.notes += assign_splits(drafts, options, self.base, duplicates)
        self.notes += duplicates.notes(self.base) if duplicates else ()
        self.absent = manifest.rejections + repeated
        if len(self.drafts) < len(drafts):
            skipped = drafts.where(~np.isin(drafts.places, self.drafts.places))
            self.notes.append(f"Skipped {plural(len(skipped), 'clip')} that --like already has")
            self.notes += describe_changed_clips(skipped, self.base, options)

    def _keep_choices(self, reuse: Reuse, clips: Drafts) -> None:
        """Takes over the splits and the fixed indices that this build does not choose anew."""
        if not self.options.like:
            self.base.names = reuse.fixed_names()
            self.base.has_fixed_vocabulary = bool(self.base.names.vocabulary)
            if any(map(reuse.first.has_exported, self.manifest.rows)):
                self.exported = ExportedDataset(reuse.stored, clips)
        if self.options.split:
            self.notes += describe_partial_division(clips, self.options)
            return
        divided_into = reuse.first.history.divided_into
        if restored := restore_division(clips, reuse, divided_into):
            self.divided_into = list(divided_into)
        self.notes += restored + keep_splits(clips, reuse, self.options)

    def make(self) -> Catalog:
        options, base, notes = self.options, self.base, self.notes
        if not self.has_video and not options.tensor:
            notes.append(
                "The dataset has no video; if a column names them, give --column video=NAME"
            )
        objects = ObjectPlanner(self.drafts, self.absent, options, base)
        classes, frame_classes, object_classes = choose_labels(
            self.drafts, self.absent, options, base, self.texts, objects
        )
        if self.exported and not options.classes:
            classes = classes if options.timeline else self.exported.classes(classes)
            frame_classes = self.exported.frame_classes(frame_classes)
        schema = SchemaChooser(
            manifest=self.manifest,
            options=options,
            drafts=self.drafts,
            absent=self.absent,
            base=base,
            reuse=self.reuse,
            exported=self.exported,
            objects=objects,
            notes=notes,
        ).choose(has_video=self.has_video)
        columns = [each for each in schema.fields if each.name in extra_names(options)]
        notes += base.describe_changes(schema)
        tokenizer, unfit = self._tokenizer(), Column[Rejection]()
        look_up = cache(partial(_look_up, classes, schema))  # clips with the same labels share them

        def encode(draft: DraftClip) -> Encoded | None:
            try:
                refuse_idle_offsets(draft, options)
                return _encode(draft, look_up, schema, columns, tokenizer)
            except FaultError as error:
                unfit.extend(draft.reject(error.fault))
                return None

        clips = self.drafts.planned(map(encode, self.drafts))
        notes += [*self.texts.notes(), *describe(classes), *describe(frame_classes)]
        notes += [*describe(object_classes), *objects.notes()]
        notes += [*(tokenizer.notes() if tokenizer else ()), *_describe_clips(clips, options)]
        notes += describe_leaks(leaks := find_leaks(clips, base, self.duplicates), options)
        vocabulary = tokenizer.vocabulary if tokenizer else base.names.vocabulary
        names = Names(
            classes.names,
            frame_classes.names,
            vocabulary,
            object_classes.names,
            objects.keypoint_names,
        )
        notes += describe_reuse(self.reuse, options, names, schema) if self.reuse else ()
        replaced = self.reuse.count_replaced(clips) if self.reuse else []
        return Catalog(
            clips,
            self.absent + unfit,
            schema,
            names,
            tuple(notes),
            leaks,
            history=self._history(sum(replaced)),
            uncut_rows=self.manifest.uncut_rows,
            duplicates=self.duplicates.names if self.duplicates else None,
            reused_checksums=self.reuse.stored.checksums if self.reuse else (),
            replaced=TextMap(clips.ids(), replaced) if self.reuse else {},
            base_step_fields=base.step_fields if options.like else None,
        )

    def _history(self, replaced: int) -> History:
        options, names = self.options, self.base.names
        history = History(
            step=options.step,
            has_fixed_classes=any(
                (options.classes, names.classes, names.frame_classes, names.object_classes)
            ),
            has_fixed_vocabulary=bool(options.vocabulary or names.vocabulary),
            divided_into=self.divided_into,
        )
        if not (reuse := self.reuse):
            return history
        dropped = len(reuse.stored.clips) - replaced
        return replace(history, step=reuse.step, sample=reuse.sample(), reused={"dropped": dropped})

    def _tokenizer(self) -> Tokenizer | None:
        if self.options.tokenizer is None:
            return None
        if row := row_with("tokens", self.drafts):
            raise OptionError(f"--tokenizer makes tokens, and {row.source} has its own; drop one")
        later = (row.get("text") for row in self.absent.each("row"))
        texts = Column(map(joined_text, self.drafts.by_clip(self.drafts.each("text"))))
        texts.extend(text for text in later if isinstance(text, str))
        if self.drafts and not any(texts) and self.base.schema is None:
            raise OptionError("--tokenizer needs text, and no row has any; give --column text=NAME")
        tokenizer = Tokenizer(texts, self.options, self.base, self.texts)
        if self.exported and not self.options.vocabulary:
            tokenizer.vocabulary = self.exported.vocabulary(tokenizer.vocabulary)
        return tokenizer


def _encode(
    draft: DraftClip,
    look_up: Callable[..., Any],
    schema: Schema,
    columns: list[Field],
    tokenizer: Tokenizer | None,
) -> Encoded:
    if draft.fault:
        raise FaultError(draft.fault.kind, draft.fault.reason)
    labels, names = look_up(() if draft.is_timeline else draft.labels)
    if draft.copy:
        draft.copy.dataset.check_fields(draft.kept_fields, schema)
    for column in columns:
        if not isinstance(value := draft.extras.get(column.name), File | Marker | EpisodeColumn):
            column.load(value)
    return labels, names, tokenizer.encode(draft.text) if tokenizer else draft.rows[0].tokens or ()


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


def _describe_clips(clips: PlannedClips, options: Options) -> Iterator[str]:
    if not options.timeline and (joined := clips.row_count - len(clips)):
        yield f"Joined {plural(joined, 'row')} to a clip with the same video and span"
    if options.timeline and (divided := _with_several_cameras(clips)):
        yield (
            f"Made several timelines of {plural(len(divided), 'video')} whose rows differ in a "
            f"stream, an offset or a track, such as {quote(divided[0])}; each has only its own rows"
        )
    if renamed := [clip.id for clip in clips.having("exported_from") if _is_renamed(clip)]:
        count = plural(len(renamed), "clip")
        yield f"Renamed {count} whose id another export has too, such as {quote(renamed[0])}"
    if 0 < (unlabelled := sum(not labels for labels in clips.labels())) < len(clips):
        yield f"There is no label for {plural(unlabelled, 'clip')}"


def _with_several_cameras(clips: PlannedClips) -> list[str]:
    shared = clips.where(is_repeated(clips.videos))
    distinct = {(c.file.path, c.rows[0].cameras): c.file.path for c in shared if c.file}
    return [name_of(path) for path, count in Counter(distinct.values()).items() if count > 1]


def _is_renamed(clip: PlannedClip) -> bool:
    return bool(clip.rows[0].exported_from) and clip.rows[0].id not in (None, clip.id)
