"""A user's own pipeline: with_transforms.py SOURCE OUTPUT [Beam options]."""

import sys

import apache_beam as beam

from clipshard import transforms

if __name__ == "__main__":
    source, output, *beam_args = sys.argv[1:]
    with beam.Pipeline(argv=beam_args) as pipeline:
        _ = (
            pipeline
            | transforms.ReadManifest(source, shards=3, part_size=1, feature=["weight"])
            | transforms.PlanShards()
            | transforms.DecodeClips()
            | beam.Map(lambda clip: clip.replace(frames=255 - clip.frames))
            | transforms.SerializeClips()
            | transforms.WriteShards(output)
        )
    print(f"The result is from {type(pipeline.result).__module__}")
