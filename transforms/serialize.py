"""`SerializeClips`: clips to the bytes of their records."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import apache_beam as beam
from apache_beam.coders.typecoders import registry
from apache_beam.pvalue import PCollection

from clipshard.errors import BuildError
from clipshard.options import Options
from clipshard.planning.shards import Place
from clipshard.records.fields import Tensor
from clipshard.records.framing import OVERHEAD_BYTES
from clipshard.records.writing.receipts import FRAME_SHAPE, RecordInfo

from .bypass import find_bypass
from .clip import Clip, finish
from .coder import BulkyCoder


@dataclass(frozen=True)
class SerializedClip:
    """One record, and what `WriteShards` needs to know of it."""

    chunks: Sequence[bytes] = field(repr=False)
    place: Place
    stub: RecordInfo

    @property
    def data(self) -> bytes:
        """The serialized `tf.train.SequenceExample`."""
        return b"".join(self.chunks)

    def __sizeof__(self) -> int:
        return self.stub.bytes


registry.register_coder(SerializedClip, BulkyCoder)


class SerializeClips(beam.PTransform[PCollection[Clip], PCollection[SerializedClip]]):
    """Encodes each `Clip`'s frames, and yields it as a `SerializedClip`."""

    def type_check_inputs(self, pvalueish: object) -> None:
        """Beam's guess at what a user's step gives can be wrong, so each element is checked."""

    def expand(self, clips: PCollection[Clip]) -> PCollection[SerializedClip]:
        bypass = find_bypass(clips, step="SerializeClips", after="DecodeClips")
        options = bypass.job.options
        serialize = beam.Map(lambda clip: _serialize(clip, options))
        records = clips | "Serialize" >> serialize.with_output_types(SerializedClip)
        return bypass.onward("SerializeClips").leave_on(records)


def _serialize(clip: object, options: Options) -> SerializedClip:
    if not isinstance(clip, Clip):
        raise BuildError(
            f"the step after DecodeClips gave a {type(clip).__name__}; return the Clip, or "
            "clip.replace(frames=...)"
        )
    record, draft = finish(clip, options)
    shapes = {
        each.name: record.values[each.name].shape
        for each in draft.schema.fields
        if isinstance(each, Tensor)
    }
    if frames := record.footage and record.footage.frames:
        shapes[FRAME_SHAPE] = (frames.height, frames.width, frames.channels)
    chunks = record.to_chunks(draft.schema)
    stub = RecordInfo(
        position=draft.place.position,
        part=record.part,
        is_last=draft.is_last,
        bytes=sum(map(len, chunks)) + OVERHEAD_BYTES,
        frames=frames.count if frames else 0,
        shapes=shapes,
        remarks=draft.remarks,
    )
    return SerializedClip(chunks, draft.place, stub)
