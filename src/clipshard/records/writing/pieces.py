"""Writes records to a piece: a file whose name no other attempt shares."""

import uuid
from collections.abc import Iterator, Sequence

from clipshard import storage
from clipshard.errors import BuildError
from clipshard.planning.shards import Place
from clipshard.records.framing import Checksum, frame

from .receipts import Receipt, RecordInfo, piece_path

_BLOCK_BYTES = 256 << 10


class PieceWriter:
    """Appends records of the shard that `place` is in, in whatever order they come."""

    def __init__(self, folder: str, place: Place) -> None:
        self.shard = place.shard
        self._folder, self._place = folder, place
        self._name = f"{place.shard}.{uuid.uuid4().hex}"
        self._upload = storage.create(piece_path(folder, self._name))
        self._checksum = Checksum()
        self._stubs: list[RecordInfo] = []
        self._footers: dict[tuple[int, int], bytes] = {}
        self._next: tuple[int, int] | None = (0, 0)  # until a record comes out of turn

    @property
    def is_whole_shard(self) -> bool:
        """Whether it holds every planned clip, in order."""
        return self._next == (self._place.total, 0)

    def append(self, payload: Sequence[bytes], stub: RecordInfo) -> None:
        chunks, key = frame(*payload), (stub.position, stub.part)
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
        self._stubs.append(stub)
        following = (stub.position + 1, 0) if stub.is_last else (stub.position, stub.part + 1)
        self._next = following if key == self._next else None

    def finish(self) -> Receipt:
        self._upload.finish()
        receipt = Receipt(
            shard=self.shard,
            plan=self._place.plan,
            piece=self._name,
            checksum=str(self._checksum),
            stubs=self._stubs,
        )
        receipt.save(self._folder)
        return receipt

    def abandon(self) -> None:
        self._upload.abandon()


def _blocks(chunks: Sequence[bytes]) -> Iterator[bytes]:
    """Few enough to write quickly, and small enough to stay in the cache."""
    start = size = 0
    for stop, chunk in enumerate(chunks, 1):
        size += len(chunk)
        if size >= _BLOCK_BYTES or stop == len(chunks):
            yield b"".join(chunks[start:stop])
            start, size = stop, 0
