"""The last step of a job: `rejected.jsonl`, the verdict, and then `dataset.json`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from clipshard import storage
from clipshard.errors import BuildError, TooManyRejectedError
from clipshard.records import layout
from clipshard.records.dataset import DatasetInfo, SplitInfo
from clipshard.records.fields import Field, Tensor
from clipshard.records.rejections import (
    Rejection,
    count_against_limit,
    describe_rejections,
    save_rejections,
)
from clipshard.records.schema import Schema
from clipshard.records.writing.receipts import FRAME_SHAPE, discard_pieces, list_pieces
from clipshard.units import plural

from .commit import TOO_SHORT_FOR_CTC, Committed
from .job import Job
from .plan import DatasetPlan
from .runs import CLAMPED, SILENT

_NOTES = {
    CLAMPED: "{clips} ran past the end of the video, and got cut there",
    SILENT: "{clips} had no sound, and got empty audio",
    TOO_SHORT_FOR_CTC: "{clips} had fewer frames than CTC needs for the tokens; try a higher --fps",
}


def publish_dataset(
    folder: str, outline: DatasetPlan, shards: Sequence[Committed], job: Job
) -> DatasetInfo:
    """Raises `TooManyRejectedError`, and keeps the work, if the dataset would be too short."""
    shards = sorted(shards, key=lambda shard: shard.info.name)
    rejections = outline.rejections + [each for shard in shards for each in shard.rejections]
    save_rejections(folder, rejections)
    limit = job.options.rejection_limit(outline.rows)
    if count_against_limit(rejections) > limit:
        raise too_many_rejected(folder, rejections, limit)
    if not any(shard.info.clips for shard in shards):
        raise TooManyRejectedError(
            f"no clip is left, so there is no dataset\n{describe_rejections(rejections)}".strip()
        )
    remarks: Counter[str] = sum((shard.remarks for shard in shards), Counter())
    notes = [
        note.format(clips=plural(remarks[r], "clip")) for r, note in _NOTES.items() if remarks[r]
    ]
    info = DatasetInfo(
        schema=_as_written(outline.schema, shards),
        names=outline.names,
        splits={
            split: _split_info([s for s in shards if s.split == split], len(outline.names.classes))
            for split in sorted(outline.splits, key=lambda split: (split != "train", split))
        },
        options=job.options.stored(),
        inputs=job.inputs,
        rejected=dict(Counter(rejection.kind for rejection in rejections).most_common()),
        notes=(*outline.notes, *notes),
    )
    info.save(folder)
    discard_pieces(folder, list_pieces(folder))
    storage.delete([storage.join(folder, layout.WORK_FOLDER)])
    return info


def too_many_rejected(
    folder: str, rejections: Sequence[Rejection], limit: int, extent: str = ""
) -> TooManyRejectedError:
    return TooManyRejectedError(
        f"{plural(count_against_limit(rejections), 'row')} rejected{extent}, and "
        f"--max-rejected allows {limit:,}\n{describe_rejections(rejections)}\n"
        f"They are listed in {storage.join(folder, layout.REJECTED_FILE)}. To go on without them, "
        "run again with a higher --max-rejected, such as 20%; the finished work is kept"
    )


def _split_info(shards: Sequence[Committed], classes: int) -> SplitInfo:
    labels: Counter[int] = Counter()
    for shard in shards:
        labels.update(shard.labels)
    return SplitInfo(
        shards=tuple(shard.info for shard in shards),
        class_counts=tuple(labels[label] for label in range(classes)),
    )


def _as_written(schema: Schema, shards: Sequence[Committed]) -> Schema:
    """`schema` with every dimension filled in that all the records agree on."""
    shapes = defaultdict(set)
    for shard in shards:
        for name, shape in shard.shapes:
            shapes[name].add(shape)

    def common(name: str) -> tuple[int | None, ...]:
        dimensions = zip(*shapes[name], strict=True)
        return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in dimensions)

    def filled(field: Field) -> Field:
        return replace(field, shape=common(field.name)) if isinstance(field, Tensor) else field

    video = schema.video
    if video is not None:
        height, width, channels = common(FRAME_SHAPE)
        if channels is None:
            raise BuildError(
                "the step after DecodeClips gave some clips gray frames and others colour ones; "
                "give them all the same channels"
            )
        video = replace(video, height=height, width=width, channels=channels)
    return replace(schema, video=video, fields=tuple(map(filled, schema.fields)))
