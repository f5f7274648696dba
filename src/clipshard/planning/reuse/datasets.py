"""The datasets that a build reuses, and their clips."""

import contextlib
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from clipshard import storage
from clipshard.columnar import Column, Indices, numbers
from clipshard.errors import DatasetError, FaultError, FaultKind, OptionError
from clipshard.manifests.rows import Row
from clipshard.options import Options, names_in
from clipshard.records import layout
from clipshard.records.dataset import DatasetInfo, History, load_info
from clipshard.records.fields.base import Field
from clipshard.records.names import Names
from clipshard.records.parts import CLAMPED
from clipshard.records.provenance import SourcedClip, load_clips, tag_of
from clipshard.records.rejections import load_rejections
from clipshard.records.schema import Schema


@dataclass(frozen=True, kw_only=True, eq=False)
class ReusedDataset:
    """`options` are those that shaped its records, and `written_at` is seconds since the epoch.

    It `has_clamped` if some clip's span ran past the end of its video, and `extends` its `--like`.
    Its `schema` is the `planned_schema` with the `step_fields`.
    """

    folder: str
    tag: str
    schema: Schema
    planned_schema: Schema
    step_fields: dict[str, Field]
    names: Names
    options: Options
    history: History
    written_at: float
    has_clamped: bool
    was_cut: bool
    extends: str | None

    @property
    def name(self) -> str:
        return storage.redact(self.folder)

    def has_exported(self, row: Row) -> bool:
        return (row.exported_from or "").startswith(self.tag)

    def other_frame_options(self, options: Options) -> list[str]:
        """The options by which its pictures or sound differ from those of a build.

        A track is left to each clip, since its row may have named it.
        """
        names = (name for name in names_in("frames") if name != "video_track")
        return [name for name in names if getattr(self.options, name) != getattr(options, name)]

    def check_fields(self, names: Iterable[str], schema: Schema) -> None:
        """Raises `FaultError` unless its values of those fields fit a dataset of `schema`."""
        for name in names:
            if (field := schema.field(name)) is None or field.is_placed:
                # Objects and masks fit any names and flags.
                if not self.schema.has_placed_fields:
                    raise FaultError(
                        "mismatch", f"its objects are (stored), but {self.name} has none"
                    )
            elif not (own := self.planned_schema.field(name)) or own.widened() != field:
                has = f"has {own.meaning}" if own else "has none"
                raise FaultError("mismatch", f"its {name} is (stored), but {self.name} {has}")

    def rejected_ids(self, kind: FaultKind) -> set[str]:
        """The clips that it left out as `kind`, unless the user has edited their list away."""
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError):
            rejections = load_rejections(self.folder)
            return {each.row["id"] for each in rejections if each.kind == kind}
        return set()


@dataclass(frozen=True)
class ClipCopy:
    """A clip of a reused dataset. Unless `is_span_sure`, it may have been asked for otherwise.

    `number` is its place among the clips of all the reused datasets. One that `may_be_another` is
    known only by a name, which does not tell it from other clips.
    """

    dataset: ReusedDataset
    number: int
    pickled: bytes
    is_span_sure: bool = True
    may_be_another: bool = False

    @cached_property
    def clip(self) -> SourcedClip:
        """Most passes over a build's clips never look at it."""
        clip: SourcedClip = pickle.loads(self.pickled)
        return clip


class ClipCopies:
    """A `ClipCopy` for each number."""

    def __init__(self) -> None:
        self._datasets: list[ReusedDataset] = []
        self._pickled = Column[bytes]()

    def append(self, dataset: ReusedDataset, clip: SourcedClip) -> None:
        self._datasets.append(dataset)
        self._pickled.append(pickle.dumps(clip, pickle.HIGHEST_PROTOCOL))

    def take(self, wanted: Indices) -> Iterator[ClipCopy]:
        datasets = map(self._datasets.__getitem__, numbers(wanted))
        return map(ClipCopy, datasets, numbers(wanted), self._pickled.take(wanted))


class ReusedClips:
    """The `clips` of the `datasets` in `folders`, end to end, and their `copies`.

    `checksums` are those of each dataset's shards, and `counts` the numbers of their clips.
    Raises `OptionError` for a folder that is no whole dataset.
    """

    def __init__(self, folders: Sequence[str]) -> None:
        self.datasets: list[ReusedDataset] = []
        self.checksums: list[list[str]] = []
        self.counts: list[int] = []
        self.clips, self.copies = Column[SourcedClip](), ClipCopies()
        try:
            for folder in folders:
                self._add(folder, load_info(folder))
        except DatasetError as error:
            raise OptionError(f"--reuse needs a dataset: {error}") from None

    def _add(self, folder: str, info: DatasetInfo) -> None:
        dataset, before = _describe(folder, info), len(self.clips)
        for clip in load_clips(folder, info):
            self.clips.append(clip)
            self.copies.append(dataset, clip)
        self.datasets.append(dataset)
        self.checksums.append([shard.checksum for shard in info.shards])
        self.counts.append(len(self.clips) - before)


def _describe(folder: str, info: DatasetInfo) -> ReusedDataset:
    described = storage.stat(storage.join(folder, layout.INFO_FILE))
    return ReusedDataset(
        folder=folder,
        tag=tag_of(info),
        schema=info.schema,
        planned_schema=info.planned_schema,
        step_fields=info.step_fields,
        names=info.names,
        options=Options.parse({n: info.options.get(n) for n in names_in("records", "frames")}),
        history=replace(info.history, source_checksums={}),  # each shard's plan holds it
        written_at=described.modified if described else 0,
        has_clamped=any(note.endswith(CLAMPED.format(clips="")) for note in info.notes),
        was_cut=bool(info.options.get("cut")),
        extends=info.options.get("like"),
    )
