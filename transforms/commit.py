"""Makes a shard's file and index from its pieces. Safe to repeat, and to run twice at once."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from clipshard import storage
from clipshard.errors import BuildError, Fault, StorageError
from clipshard.manifests.rows import PlannedClip
from clipshard.planning.shards import Shard
from clipshard.records import layout
from clipshard.records.dataset import ShardInfo
from clipshard.records.framing import Checksum
from clipshard.records.index import IndexEntry, PartSize, encode_index
from clipshard.records.rejections import Rejection
from clipshard.records.writing.events import count_rejections, tick
from clipshard.records.writing.receipts import (
    FRAME_SHAPE,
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

from .runs import CLAMPED, SILENT, Rejected

TOO_SHORT_FOR_CTC = "too short for CTC"

_FILTERED = Fault("filtered", "filtered: the step after DecodeClips dropped it, or a part of it")


@dataclass(frozen=True, kw_only=True)
class Committed:
    """A finished shard. `shapes` are the distinct ones written, as (name, shape)."""

    split: str
    info: ShardInfo
    labels: Counter[int]
    shapes: set[tuple[str, tuple[int, ...]]]
    remarks: Counter[str]
    rejections: list[Rejection]


def commit_shard(
    folder: str, shard: Shard, receipts: Sequence[Receipt], rejected: Iterable[Rejected]
) -> Committed:
    """Keeps each clip that arrived whole, once and in its place, and lists all the others."""
    entries, clips = shard.entries, whole_clips(receipts)
    # A clip can be both, if one attempt timed out where another did not. Whole is whole.
    faults = {each.position: each.rejections for each in rejected if each.position not in clips}
    filtered = [
        rejection
        for position, entry in enumerate(entries)
        if position not in clips and position not in faults
        for rejection in entry.reject(_FILTERED)
    ]
    stubs = [(entries[at], [each.stub for each in parts]) for at, parts in clips.items()]
    index = encode_index(_index(stubs))
    receipt = _one_piece(
        folder, shard, receipts, [each for clip in clips.values() for each in clip]
    )
    discard_pieces(folder, [other.piece for other in receipts if other.piece != receipt.piece])
    publish_piece(folder, receipt)
    storage.write_bytes(layout.index_path(folder, shard.name), [index])
    info = ShardInfo(
        name=shard.name,
        clips=len(clips),
        records=len(receipt.stubs),
        frames=sum(stub.frames for stub in receipt.stubs),
        bytes=receipt.bytes,
        checksum=receipt.checksum,
        index_checksum=str(Checksum(index)),
    )
    count_rejections(filtered)
    return Committed(
        split=shard.split,
        info=info,
        labels=Counter(label for entry, _ in stubs for label in set(entry.labels)),
        shapes={(name, tuple(s)) for stub in receipt.stubs for name, s in stub.shapes.items()},
        remarks=Counter(remark for entry, parts in stubs for remark in _remarks(entry, parts)),
        rejections=[each for rejections in faults.values() for each in rejections] + filtered,
    )


def publish_piece(folder: str, receipt: Receipt) -> None:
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
    folder: str, shard: Shard, receipts: Sequence[Receipt], records: list[Located]
) -> Receipt:
    """A piece that holds just `records`, in order: one of those that came, or else a merge."""
    stubs = [record.stub for record in records]
    if records and list(records[0].receipt.stubs) == stubs and _is_one_range(records):
        return records[0].receipt
    # Named after its sources, so that a repeat finds it even when they have been deleted.
    sources = " ".join(sorted({receipt.piece for receipt in receipts}))
    name = f"{shard.name}.{hashlib.blake2b(sources.encode(), digest_size=16).hexdigest()}"
    if merged := load_receipt(folder, name):
        return merged
    checksum = Checksum()
    try:
        storage.write_bytes(piece_path(folder, name), _copy(folder, records, checksum))
    except (StorageError, FileNotFoundError):
        if merged := load_receipt(folder, name):  # another attempt finished, and tidied up
            return merged
        raise
    merged = Receipt(
        shard=shard.name, plan=shard.digest, piece=name, checksum=str(checksum), stubs=stubs
    )
    merged.save(folder)
    return merged


def _is_one_range(records: Sequence[Located]) -> bool:
    return all(_follows(*pair) for pair in pairwise(records))


def _follows(first: Located, second: Located) -> bool:
    return second.receipt is first.receipt and second.offset == first.offset + first.stub.bytes


def _copy(folder: str, records: Sequence[Located], checksum: Checksum) -> Iterator[bytes]:
    ranges: list[list[Located]] = []
    for record in records:
        if not ranges or not _follows(ranges[-1][-1], record):
            ranges.append([])
        ranges[-1].append(record)
    sources = {each[0].receipt.piece: each[0].receipt for each in ranges}
    paths = {piece: receipt.locate(folder) for piece, receipt in sources.items()}
    for adjacent in ranges:
        piece, missing = adjacent[0].receipt.piece, sum(each.stub.bytes for each in adjacent)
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


def _index(clips: Iterable[tuple[PlannedClip, list[RecordInfo]]]) -> Iterator[IndexEntry]:
    offset = 0
    for entry, parts in clips:
        shapes = sorted({tuple(part.shapes.get(FRAME_SHAPE, (0, 0))) for part in parts})
        if len(shapes) > 1:
            raise BuildError(
                f"the step after DecodeClips gave the parts of clip {entry.id!r} frames of "
                f"different shapes, {shapes[0]} and {shapes[1]}; give them all one size"
            )
        indexed = IndexEntry(
            id=entry.id,
            offset=offset,
            parts=tuple(PartSize(part.bytes, part.frames) for part in parts),
            labels=entry.labels,
            height=shapes[0][0],
            width=shapes[0][1],
            video=entry.rows[0].video,
            group=entry.rows[0].group,
        )
        offset += indexed.bytes
        yield indexed


def _remarks(entry: PlannedClip, parts: list[RecordInfo]) -> Iterator[str]:
    if CLAMPED in parts[-1].remarks:
        yield CLAMPED
    if all(SILENT in part.remarks for part in parts):
        yield SILENT
    # CTC needs a frame for each token, and a blank between two that are the same.
    needed = len(entry.tokens) + sum(a == b for a, b in pairwise(entry.tokens))
    if 0 < sum(part.frames for part in parts) < needed:
        yield TOO_SHORT_FOR_CTC
