"""Reading in place from an S3 server with a delay on each request, beside the same with none.

The server is SeaweedFS on loopback. It and the proxy share the reader's cores.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import clipshard
from benchmarks.timing import print_table
from tests.clusters.s3 import KEY_ID, SECRET, make_client, seaweedfs
from .datasets import Datasets
from .proxy import delaying_proxy
from .rates import RATIOS, TRAINING, Prepared, Turns, side_by_side

_BUCKET = "benchmark"
_DELAY = 0.03


def compare(datasets: Datasets, turns: Turns) -> None:
    with _server_with(datasets.kinetics()) as server, delaying_proxy(server) as (port, delay):
        os.environ.pop("AWS_SESSION_TOKEN", None)
        os.environ.update(
            AWS_ENDPOINT_URL_S3=f"http://127.0.0.1:{port}",
            AWS_ACCESS_KEY_ID=KEY_ID,
            AWS_SECRET_ACCESS_KEY=SECRET,
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
        )
        data = clipshard.open(f"s3://{_BUCKET}/dataset")
        views = {"tf.data": data.clips(**TRAINING), "`data.arrays`": data.arrays.clips(**TRAINING)}

        def row(name: str) -> list[str]:
            sides = (
                Prepared(partial(setattr, delay, "value", s), views[name]) for s in (_DELAY, 0)
            )
            return [name, *side_by_side(*turns.take(*sides))]

        rates = [f"Samples a second, {_DELAY * 1000:.0f} ms added", "None added"]
        print_table(["From S3", *rates, *RATIOS], map(row, views))


@contextlib.contextmanager
def _server_with(dataset: Path) -> Iterator[int]:
    """Yields the port of a server that holds a copy of `dataset`."""
    with tempfile.TemporaryDirectory() as scratch, seaweedfs(Path(scratch)) as (_, port):
        client = make_client(port)
        client.create_bucket(Bucket=_BUCKET)
        for file in filter(Path.is_file, dataset.rglob("*")):
            key = f"dataset/{file.relative_to(dataset).as_posix()}"
            client.put_object(Bucket=_BUCKET, Key=key, Body=file.read_bytes())
        yield port
