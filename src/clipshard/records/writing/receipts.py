"""Receipts: what was written where. References to them, and never records, cross the shuffle.

A piece is a file of records for one shard, in the work folder. Its receipt is saved beside it once
it is whole, which is how a later attempt knows what to keep.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from clipshard import storage
from clipshard.records import layout
from clipshard.records.framing import Checksum
from clipshard.storage import map_threaded
from .events import tick

T = TypeVar("T")

_CHUNK_BYTES = 8 << 20

# How a clip was made. One that is relabelled was copied, and has other labels or text than it had.
Way = Literal["decoded", "copied", "relabelled"]


class Place(NamedTuple):
    """The clip at `position` in a shard. `plan` is the digest of the shard's plan.

    `leg` is the number of the leg that decodes it, or 0.
    """

    shard: str
    plan: str
    position: int
    leg: int = 0


class RecordInfo(NamedTuple):
    """One record of the clip at `position`. `bytes` includes the framing.

    `shapes` are those of its streams' frames, and of the fields that tell theirs.
    `frame_labels` are pairs of a class index and its number of frames. `source` has the values of
    its `SourceFacts`, if it has a video, and `census` those of its `Census`, if it has objects.
    A user's step gave it `step_fields`, as `StepFields.given` has them, and the packed `crops`.
    If its clip is decoded in legs, `seams` are its opening and its closing.
    """

    position: int
    part: int
    is_last: bool
    bytes: int
    frames: int
    shapes: Mapping[str, Sequence[int]]
    remarks: Sequence[str]
    frame_labels: Sequence[tuple[int, int]] = ()
    source: Sequence[Any] | None = None
    way: Way = "decoded"
    census: Sequence[Any] | None = None
    step_fields: Mapping[str, Sequence[Any]] = {}
    crops: Sequence[Any] = ()
    seams: Sequence[str] = ()


@dataclass(frozen=True)
class Receipt:
    """The piece named `piece` holds `records`, in order. `plan` is its shard's digest."""

    shard: str
    plan: str
    piece: str
    checksum: str
    records: Sequence[RecordInfo]

    @property
    def bytes(self) -> int:
        return sum(info.bytes for info in self.records)

    def save(self, folder: str) -> None:
        storage.write_bytes(receipt_path(folder, self.piece), [json.dumps(vars(self)).encode()])

    def locate(self, folder: str) -> str | None:
        """The path of the piece, which may have taken its shard's name; `None` if it is lost."""
        for path in (piece_path(folder, self.piece), storage.join(folder, self.shard)):
            if file := storage.stat(path):
                return path if file.size == self.bytes else None
        return None


class Located(NamedTuple):
    """A record, at byte `offset` of the piece of `receipt`."""

    receipt: Receipt
    offset: int
    info: RecordInfo


def piece_path(folder: str, piece: str) -> str:
    return layout.work_path(folder, piece + layout.PIECE_SUFFIX)


def receipt_path(folder: str, piece: str) -> str:
    return layout.work_path(folder, piece + layout.RECEIPT_SUFFIX)


def load_receipt(folder: str, piece: str) -> Receipt | None:
    try:
        data = json.loads(storage.read_bytes(receipt_path(folder, piece)))
        return Receipt(**data | {"records": [RecordInfo(*info) for info in data["records"]]})
    except (FileNotFoundError, ValueError):  # a power cut can leave a renamed file empty
        return None


def load_receipts(
    folder: str, plans: Collection[str], keep: Callable[[list[Receipt]], T]
) -> dict[str, T]:
    """By shard, what to `keep` of the receipts for these plans whose pieces are intact.

    Deletes the other pieces. Only a few shards' receipts are in memory at a time.
    """

    def load(pieces: list[str]) -> dict[str, T]:
        intact = []
        for piece in pieces:
            receipt = load_receipt(folder, piece)
            if receipt and receipt.plan in plans and _is_intact(receipt, folder, len(pieces)):
                intact.append(receipt)
            else:
                discard_pieces(folder, [piece])
        return {intact[0].shard: keep(intact)} if intact else {}

    by_shard = defaultdict(list)
    for piece in _list_pieces(folder):
        by_shard[layout.shard_of(piece)].append(piece)
    kept: dict[str, T] = {}
    for found in map_threaded(load, list(by_shard.values()), threads=8):
        tick()
        kept |= found
    return kept


def _list_pieces(folder: str) -> list[str]:
    """The names of the pieces that have a file, a receipt or both."""
    files = storage.list_folder(layout.work_path(folder))
    return sorted({
        storage.name_of(file.path).removesuffix(suffix)
        for file in files
        for suffix in (layout.PIECE_SUFFIX, layout.RECEIPT_SUFFIX)
        if file.path.endswith(suffix)
    })  # fmt: skip


def discard_pieces(folder: str, pieces: Sequence[str]) -> None:
    """The receipts go first: one that outlived its piece would be located at the shard's name."""
    for path in (receipt_path, piece_path):  # a store deletes the paths of one call in any order
        storage.delete(path(folder, piece) for piece in pieces)


def whole_clips(receipts: Iterable[Receipt]) -> dict[int, list[Located]]:
    """The parts of each clip that has them all, by position. Of two copies, one is taken."""
    found: dict[int, list[Located]] = defaultdict(list)
    for receipt in sorted(receipts, key=lambda receipt: (-len(receipt.records), receipt.piece)):
        offset = 0
        for info in receipt.records:
            found[info.position].append(Located(receipt, offset, info))
            offset += info.bytes
    return {at: parts for at, records in sorted(found.items()) if (parts := _chain(records))}


def _chain(records: list[Located]) -> list[Located]:
    """A clip's records from its first to its last, each opening as the one before closes; or none.

    A leg that missed a bookmark has gone on to the end, so a part may be there in two forms.
    """
    ending: dict[tuple[int, str], Located] = {}  # by part and opening, those that lead to the end
    for record in sorted(records, key=lambda record: -record.info.part):
        info = record.info
        opening, closing = info.seams or ("", "")
        if info.is_last or (info.part + 1, closing) in ending:
            ending.setdefault((info.part, opening), record)
    chain = [ending[0, ""]] if (0, "") in ending else []
    while chain and not (info := chain[-1].info).is_last:
        chain.append(ending[info.part + 1, info.seams[1] if info.seams else ""])
    return chain


def read_chunks(path: str, offset: int, length: int) -> Iterator[bytes]:
    for start in range(offset, offset + length, _CHUNK_BYTES):
        yield storage.read_bytes(path, start, min(_CHUNK_BYTES, offset + length - start))


def _is_intact(receipt: Receipt, folder: str, pieces_of_shard: int) -> bool:
    if (path := receipt.locate(folder)) is None:
        return False
    # An upload is whole or absent, but the shard's name may have passed to a piece of equal size.
    if storage.is_remote(path) and (pieces_of_shard == 1 or path.endswith(layout.PIECE_SUFFIX)):
        return True
    checksum = Checksum()  # a local file can lose its last writes in a power cut
    for chunk in read_chunks(path, 0, receipt.bytes):
        checksum.update(chunk)
    return str(checksum) == receipt.checksum
