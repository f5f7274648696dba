"""`SerializeClips`: clips to the bytes of their records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import apache_beam as beam
from apache_beam.coders.typecoders import registry
from apache_beam.pvalue import PCollection

from clipshard.errors import BuildError, OptionError
from clipshard.planning.job import Job
from clipshard.records.writing.receipts import Place, RecordInfo
from .clip import Clip
from .steps import BulkyCoder, find_bypass


@dataclass(frozen=True)
class SerializedClip:
    """One record, and what `WriteShards` needs to know of it."""

    chunks: Sequence[bytes] = field(repr=False)
    place: Place
    info: RecordInfo
    clip: str

    @property
    def data(self) -> bytes:
        """The serialized `tf.train.SequenceExample`."""
        return b"".join(self.chunks)

    def __sizeof__(self) -> int:
        return self.info.bytes


registry.register_coder(SerializedClip, BulkyCoder)


class SerializeClips(beam.PTransform[PCollection[Clip], PCollection[SerializedClip]]):
    """Encodes each `Clip`'s frames, and yields it as a `SerializedClip`."""

    def type_check_inputs(self, pvalueish: object) -> None:
        """Beam's guess at what a user's step gives can be wrong, so each element is checked."""

    def expand(self, clips: PCollection[Clip]) -> PCollection[SerializedClip]:
        bypass = find_bypass(clips, step="SerializeClips", after="DecodeClips")
        if not bypass.lies_on(clips):
            bypass = replace(bypass, job=_with_step(bypass.job))
        elif bypass.job.options.encoding == "source":  # whose parts are then cut as in `build`
            bypass.route.forgo_pixels()
        records = clips | "Serialize" >> serializing(bypass.job.options.quality)
        return replace(bypass, step="SerializeClips").leave_on(records)


def _with_step(job: Job) -> Job:
    if job.options.reuse:
        raise OptionError(
            "reuse copies encoded frames, which a step after DecodeClips cannot take; leave the "
            "step out, or give it to clipshard.build as transform=, with its resume_key="
        )
    return replace(job, options=replace(job.options, step=""))


def serializing(quality: int) -> Any:
    return beam.Map(lambda clip: _serialize(clip, quality)).with_output_types(SerializedClip)


def _serialize(clip: object, quality: int) -> SerializedClip:
    if not isinstance(clip, Clip):
        raise BuildError(
            f"the step after DecodeClips gave a {type(clip).__name__}; return the Clip, or "
            "what its replace or crop gives"
        )
    chunks, info = clip._draft.serialize(clip._place.position, quality)
    return SerializedClip(chunks, clip._place, info, clip.id)
