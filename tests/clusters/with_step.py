"""A user's script: with_step.py STEP SOURCE OUTPUT [Beam options]."""

import os
import sys
import time
from pathlib import Path

import apache_beam as beam

from clipshard import pipeline


def invert(clip):
    return clip.replace(frames=255 - clip.frames)


def invert_at_gate(clip, gate):
    """Holds the later clips of each video while the file `closed` exists, and says who waits."""
    if clip.timestamps[0] > 0:
        (gate / f"worker-{os.getpid()}").touch()
        while (gate / "closed").exists():
            time.sleep(0.05)
    return invert(clip)


if __name__ == "__main__":
    step, source, output, *beam_args = sys.argv[1:]
    pipeline.build(
        source,
        output,
        transform=beam.Map(invert) if step == "invert" else beam.Map(invert_at_gate, Path(step)),
        beam_args=beam_args,
        shards=3,
        part_size=1,
        feature=["weight"],
        workers=2,
    )
