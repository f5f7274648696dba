"""Writes records to a piece: a file whose name no other attempt shares."""

import uuid
from collections.abc import Iterator, Sequence

from clipshard import storage
from clipshard.errors import BuildError
from clipshard.records.framing import Checksum, frame
from clipshard.records.wire import ChunkView
from .receipts import Place, Receipt, RecordInfo, piece_path

_BLOCK_BYTES = 256 << 10


class PieceWriter:
    """Appends records of the shard that `place` is in, in whatever order they come."""

    def __init__(self, folder: str, place: Place) -> None:
        self.shard, self.leg = place.shard, place.leg
        self._folder, self._place = folder, place
        self._name = f"{place.shard}.{uuid.uuid4().hex}"
        self._upload = storage.create(piece_path(folder, self._name))
        self._checksum = Checksum()
        self._records: list[RecordInfo] = []
        self._footers: dict[tuple[int, int], bytes] = {}

    def append(self, payload: Sequence[bytes], info: RecordInfo) -> None:
        chunks, key = frame(*payload), (info.position, info.part)
        if key in self._footers:
            if self._footers[key] != chunks[-1]:
                raise BuildError(
                    "the step after DecodeClips gave two different results for one clip; "
                    "it may give one or none. Augment when reading instead"
                )
            return
        for block in _blocks(chunks):
            self._upload.write(block)
            self._checksum.update(block)
        self._footers[key] = chunks[-1]
        self._records.append(info)

    def finish(self, *, may_be_shard: bool = False) -> Receipt:
        """With `may_be_shard`, an object store saves a copy by giving it the shard's name now.

        That is only if no file has the name, so it never undoes a commit.
        """
        self._upload.finish(storage.join(self._folder, self.shard) if may_be_shard else None)
        receipt = Receipt(
            self.shard, self._place.plan, self._name, str(self._checksum), self._records
        )
        receipt.save(self._folder)
        return receipt

    def abandon(self) -> None:
        self._upload.abandon()


def _blocks(chunks: Sequence[bytes]) -> Iterator[bytes]:
    """Few enough to write quickly, and small enough to stay in the cache."""
    data = ChunkView(chunks)
    for start in range(0, sum(map(len, chunks)), _BLOCK_BYTES):
        yield data[start : start + _BLOCK_BYTES]
