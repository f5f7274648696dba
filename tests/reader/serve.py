"""Reads views through tf.data service with two workers, and says if each has the right samples."""

import itertools
import os
import sys
from collections import Counter

import numpy as np
import tensorflow as tf

import clipshard
from tests.support.videos import frame_numbers

VIEWS = [
    ("windows", {"size": 3}),
    ("windows", {"size": 3, "shift": 4, "augment": clipshard.Augment(brightness=0.01)}),
    ("clips", {"num_frames": 2, "views": 2}),
    ("videos", {"buckets": 2}),
]
COMMON = {"batch_size": 2, "keys": ("timestamps", "video")}


def samples(batches):
    """Each sample's first time, and the number in its first frame."""
    pairs = (pair for batch in batches for pair in zip(*batch, strict=True))
    return Counter((int(times[0]), *frame_numbers(np.asarray(video)[:1])) for times, video in pairs)


service = tf.data.experimental.service
dispatcher = service.DispatchServer()
config = service.WorkerConfig(dispatcher.target.partition("://")[2])
workers = [service.WorkerServer(config) for _ in range(2)]
data = clipshard.open(sys.argv[1], pure_graph=True)
runs = [{}, {"repeat": 2}, {"seed": 0, "repeat": 2}]
for (name, own), run, shuffle in itertools.product(VIEWS, runs, (False, True)):
    options = own | run | COMMON | {"shuffle": shuffle}
    view = getattr(data, name)(**options)
    served = samples(view.apply(service.distribute("distributed_epoch", dispatcher.target)))
    is_same = served == samples(getattr(data.arrays, name)(**options))
    print("same" if is_same else (name, options), flush=True)
os._exit(0)  # the servers wait for one another to stop
