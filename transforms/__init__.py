"""The five Beam transforms of a build, for use in a pipeline of your own.

    with beam.Pipeline() as p:
        (
            p
            | ReadManifest("labels.csv", fps=10)
            | PlanShards()
            | DecodeClips()
            | beam.Map(crop_mouth)
            | SerializeClips()
            | WriteShards("out")
        )

`ReadManifest` takes the options, and the others follow it, so they cannot disagree.
"""

from clipshard.manifests.rows import Row
from clipshard.planning.shards import Shard

from .clip import Clip
from .decode import DecodeClips
from .plan import PlanShards
from .read import ReadManifest
from .serialize import SerializeClips, SerializedClip
from .write import WriteShards

__all__ = [
    "Clip",
    "DecodeClips",
    "PlanShards",
    "ReadManifest",
    "Row",
    "SerializeClips",
    "SerializedClip",
    "Shard",
    "WriteShards",
]
