"""A build as Beam transforms, for use in a pipeline of your own.

    with beam.Pipeline() as p:
        built = p | BuildDataset("labels.csv", "out", transform=beam.Map(crop_mouth), fps=10)
        built.rejections | beam.Map(print)

Its five stages are transforms too, for steps on rows, shards or records. `ReadManifest` takes the
options, and `PlanShards`, `DecodeClips`, `SerializeClips` and `WriteShards` follow it.
"""

from clipshard.manifests.rows import Row
from clipshard.planning.plan import Shard
from .build import BuildDataset
from .clip import Clip
from .decode import DecodeClips
from .plan import PlanShards
from .read import ReadManifest
from .serialize import SerializeClips, SerializedClip
from .write import WriteShards

__all__ = [
    "BuildDataset",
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
