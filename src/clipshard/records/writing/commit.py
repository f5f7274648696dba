"""Makes a shard's three files from its pieces. Safe to repeat, and to run twice at once."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from clipshard import storage
from clipshard.errors import BuildError, Fault, StorageError
from clipshard.planning.clips import PlannedClip
from clipshard.planning.plan import Stored
from clipshard.planning.shards import ShardPlan
from clipshard.records import layout
from clipshard.records.dataset import ShardInfo
from clipshard.records.framing import Checksum
from clipshard.records.index import Census, IndexEntry, PartSize, encode_index
from clipshard.records.provenance import Provenance, SourceFacts, encode_provenance
from clipshard.records.rejections import Rejection
from clipshard.records.schema import Schema
from .events import tick
from .joins import check_joins
from .receipts import (
    Located,
    Receipt,
    RecordInfo,
    discard_pieces,
    load_receipt,
    piece_path,
    read_chunks,
    receipt_path,
    whole_clips,
)
from .step_fields import StepFields, examples_of

_FILTERED = Fault("filtered", "filtered: the step after DecodeClips dropped it, or a part of it")


@dataclass(frozen=True, kw_only=True)
class Committed:
    """A finished shard. `shapes` are the distinct ones written, as (name, shape).

    `ways` counts its clips by their `Way`, and `step_fields` stand for those of all its records.
    Its `rejections` stay compressed, as publishing holds those of every shard.
    """

    split: str
    info: ShardInfo
    source_checksum: str
    labels: Counter[int]
    frame_labels: Counter[int]
    shapes: set[tuple[str, tuple[int, ...]]]
    remarks: Counter[str]
    ways: Counter[str]
    step_fields: list[StepFields]
    rejections: Stored[list[Rejection]]


def commit_shard(
    folder: str, plan: ShardPlan, receipts: Sequence[Receipt], faults: Mapping[int, Fault]
) -> Committed:
    """Keeps each clip that arrived whole, once and in its place, and rejects all the others.

    `faults` are by position. A clip can have one and be whole, if only one attempt timed out.
    """
    whole = whole_clips(receipts)
    kept = [(plan.clips[at], [each.info for each in parts]) for at, parts in whole.items()]
    step_fields = examples_of(
        StepFields(clip.id, info.step_fields) for clip, parts in kept for info in parts
    )
    remarks = Counter(each for c, parts in kept for each in check_joins(c.id, parts, plan.schema))
    for _, parts in kept:
        remarks.update({remark for info in parts for remark in info.remarks})
    index = encode_index(_index(kept, plan.schema))
    receipt = _one_piece(folder, plan, receipts, list(chain(*whole.values())))
    discard_pieces(folder, [other.piece for other in receipts if other.piece != receipt.piece])
    _rename_piece(folder, receipt)
    storage.write_bytes(layout.index_path(folder, plan.name), [index])
    sources = encode_provenance((clip.id, _provenance(clip, parts)) for clip, parts in kept)
    storage.write_bytes(layout.sources_path(folder, plan.name), [sources])
    shard = ShardInfo(
        name=plan.name,
        clips=len(whole),
        records=len(receipt.records),
        frames=sum(info.frames for info in receipt.records),
        bytes=receipt.bytes,
        checksum=receipt.checksum,
        index_checksum=str(Checksum(index)),
    )
    lost = (
        (clip, faults.get(at, _FILTERED)) for at, clip in enumerate(plan.clips) if at not in whole
    )
    frame_labels: Counter[int] = Counter()
    for info in receipt.records:
        frame_labels.update(dict(info.frame_labels))
    return Committed(
        split=plan.split,
        info=shard,
        source_checksum=str(Checksum(sources)),
        labels=Counter(label for clip, _ in kept for label in set(clip.labels)),
        frame_labels=frame_labels,
        shapes={(name, tuple(s)) for info in receipt.records for name, s in info.shapes.items()},
        remarks=remarks,
        ways=Counter(parts[-1].way for _, parts in kept),
        step_fields=step_fields,
        rejections=Stored.holding([each for clip, fault in lost for each in clip.reject(fault)]),
    )


def _rename_piece(folder: str, receipt: Receipt) -> None:
    """Gives the piece its shard's name, unless it has that already."""
    final = storage.join(folder, receipt.shard)
    if receipt.locate(folder) == final:
        return
    try:
        storage.rename(piece_path(folder, receipt.piece), final)
    except (StorageError, FileNotFoundError):
        if receipt.locate(folder) != final:  # else another attempt got there first
            raise


def _one_piece(
    folder: str, shard: ShardPlan, receipts: Sequence[Receipt], records: list[Located]
) -> Receipt:
    """A piece that holds just `records`, in order: one of those that came, or else a merge."""
    infos, ranges = [record.info for record in records], _ranges(records)
    if len(ranges) == 1 and list(records[0].receipt.records) == infos:
        return records[0].receipt
    # Named after its sources, so that a repeat finds it even when they have been deleted.
    sources = " ".join(sorted({receipt.piece for receipt in receipts}))
    name = f"{shard.name}.{hashlib.blake2b(sources.encode(), digest_size=16).hexdigest()}"
    if (merged := load_receipt(folder, name)) and merged.locate(folder):
        return merged
    checksum = Checksum()
    try:
        storage.write_bytes(piece_path(folder, name), _copy(folder, ranges, checksum))
    except (StorageError, FileNotFoundError):
        if (merged := load_receipt(folder, name)) and merged.locate(folder):
            return merged  # another attempt finished, and tidied up
        raise
    merged = Receipt(shard.name, shard.digest, name, str(checksum), infos)
    merged.save(folder)
    return merged


def _ranges(records: Sequence[Located]) -> list[list[Located]]:
    """The records, in groups that lie end to end in one piece."""
    ranges: list[list[Located]] = []
    end = None
    for record in records:
        if (record.receipt.piece, record.offset) != end:
            ranges.append([])
        ranges[-1].append(record)
        end = record.receipt.piece, record.offset + record.info.bytes
    return ranges


def _copy(folder: str, ranges: list[list[Located]], checksum: Checksum) -> Iterator[bytes]:
    sources = {each[0].receipt.piece: each[0].receipt for each in ranges}
    paths = {piece: receipt.locate(folder) for piece, receipt in sources.items()}
    for adjacent in ranges:
        piece, missing = adjacent[0].receipt.piece, sum(each.info.bytes for each in adjacent)
        if path := paths[piece]:
            for chunk in read_chunks(path, adjacent[0].offset, missing):
                tick()
                checksum.update(chunk)
                missing -= len(chunk)
                yield chunk
        if missing:
            raise StorageError(f"{piece_path(folder, piece)} was removed or cut during the job")
    # A source can lie under the shard's name, which another attempt may have given to its own
    # merge meanwhile. It would have deleted the sources' receipts first.
    for piece in sources:
        if not storage.stat(receipt_path(folder, piece)):
            raise StorageError(f"{receipt_path(folder, piece)} was removed during the job")


def _index(
    clips: Iterable[tuple[PlannedClip, list[RecordInfo]]], schema: Schema
) -> Iterator[IndexEntry]:
    offset = 0
    for clip, parts in clips:
        shapes = [_frame_shape(clip, parts, stream.name) for stream in schema.streams]
        height, width, *_ = shapes[0] if shapes else (0, 0)
        indexed = IndexEntry(
            id=clip.id,
            offset=offset,
            parts=tuple(PartSize(part.bytes, part.frames) for part in parts),
            labels=clip.labels,
            height=height,
            width=width,
            video=clip.video,
            group=clip.group,
            other_groups=clip.groups[1:],
            episode=clip.episode,
            censuses=tuple(Census(*part.census) for part in parts if part.census),
        )
        offset += indexed.bytes
        yield indexed


def _provenance(clip: PlannedClip, parts: list[RecordInfo]) -> Provenance:
    facts = [SourceFacts(*part.source) for part in parts if part.source]
    joined = SourceFacts.joined(facts) if facts else None
    crops = [part.crops for part in parts] if any(part.crops for part in parts) else ()
    return Provenance(clip.span, clip.file, joined, streams=clip.streams, crops=crops)


def _frame_shape(clip: PlannedClip, parts: list[RecordInfo], stream: str) -> tuple[int, ...]:
    shape, *others = sorted({tuple(part.shapes[stream]) for part in parts})
    if others:
        raise BuildError(
            f"the step after DecodeClips gave the parts of clip {clip.id!r} frames of "
            f"different shapes, {shape} and {others[0]}; give them all one size"
        )
    return shape
