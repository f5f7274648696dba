"""Both frameworks read `s3://` and `gs://` in place. TensorFlow is never given either address."""

import pickle
import sys
import threading
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest

import clipshard
from clipshard import storage
from clipshard.errors import DatasetError
from tests.benchmarks.test_benchmarks import run as run_module
from tests.support.datasets import Clip, write_dataset
from tests.support.rich import write_rich_dataset
from . import with_workers
from .builds import files_in, run
from .servers import ROOT, serving

pytestmark = pytest.mark.cluster

SHUFFLED = {"shuffle": True, "seed": 0, "repeat": 2}
VIEWS = {
    "videos": {"batch_size": 3},
    "clips": {"num_frames": 3, "stride": 2, "crop": 12, "random": True, **SHUFFLED},
    "windows": {"size": 3, "batch_size": 4, **SHUFFLED},
    "examples": SHUFFLED,
}


@pytest.fixture(params=["s3", "gs"])
def store(request, monkeypatch):
    """An empty bucket's `url` and its `proxy`, which child processes reach too."""
    from .s3 import KEY_ID, SECRET, Proxy

    if request.param == "s3":
        bucket = request.getfixturevalue("bucket")
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", bucket.options["s3_endpoint_url"])
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        yield bucket
        return
    url = request.getfixturevalue("gcs_bucket")
    with serving(Proxy) as proxy:
        proxy.upstream_port = urlsplit(request.getfixturevalue("gcs_server")).port
        proxy.requests, proxy.spoil = [], lambda request: None
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{proxy.server_port}")
        yield SimpleNamespace(url=url, proxy=proxy)


@pytest.fixture(params=["arrays", "tf.data"])
def read(request):
    """Gives all the items of a dataset's view in one framework, as NumPy values."""

    def items(folder, view, **options):
        data = clipshard.open(folder)
        if request.param == "arrays":
            return list(getattr(data.arrays, view)(**options))
        return list(getattr(data, view)(**options).as_numpy_iterator())

    return items


def upload(folder, store):
    for name, content in files_in(Path(folder)).items():
        storage.write_bytes(f"{store.url}/out/{name}", [content])
    return f"{store.url}/out"


def write_noise(folder, clips, frames):
    random = np.random.default_rng(0)
    pixels = random.integers(0, 256, (clips, frames, 96, 96, 3), np.uint8)
    each = [Clip(str(n), frames, height=96, width=96, pixels=pixels[n]) for n in range(clips)]
    return write_dataset(folder, each, shards=2)


@pytest.mark.parametrize("encoding", ["jpeg", "video"])
def test_every_view_gives_what_it_does_from_a_disk(store, read, encoding, tmp_path):
    folder = write_rich_dataset(tmp_path / "out", encoding=encoding)
    url = upload(folder, store)
    for view, options in VIEWS.items():
        expected = read(folder, view, **options)
        assert expected
        np.testing.assert_equal(read(url, view, **options), expected)


def test_a_dataset_of_the_first_release_is_read_in_place(store, read):
    folder = ROOT / "tests" / "formats" / "v1" / "jpeg"
    expected = read(folder, "clips", **VIEWS["clips"])
    np.testing.assert_equal(read(upload(folder, store), "clips", **VIEWS["clips"]), expected)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_read_what_a_disk_gives(store, method, tmp_path):
    folder = write_rich_dataset(tmp_path / "out")
    run(sys.executable, with_workers.__file__, upload(folder, store), method, tmp_path / "items")
    expected = clipshard.open(folder).arrays.clips(**with_workers.OPTIONS)
    np.testing.assert_equal(pickle.loads((tmp_path / "items").read_bytes()), list(expected))


def test_a_changed_byte_is_reported_with_its_shard(store, read, tmp_path):
    import tensorflow as tf

    folder = write_noise(tmp_path / "out", 2, 4)
    shard = min(Path(folder).glob("*.tfrecord"))
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    url = upload(folder, store)
    with pytest.raises((DatasetError, tf.errors.OpError), match=f"{url}/{shard.name}"):
        read(url, "clips", num_frames=4)


def test_a_shard_that_is_cut_short_is_reported_on_opening(store, tmp_path):
    folder = write_noise(tmp_path / "out", 2, 4)
    shard = min(Path(folder).glob("*.tfrecord"))
    shard.write_bytes(shard.read_bytes()[:-1])
    url = upload(folder, store)
    with pytest.raises(DatasetError, match=shard.name):
        clipshard.open(url)


def test_short_samples_fetch_a_small_part_of_long_clips(store, read, tmp_path):
    folder = write_noise(tmp_path / "out", 4, 300)
    url = upload(folder, store)
    store.proxy.requests.clear()
    assert len(read(url, "clips", num_frames=8, random=True, shuffle=True)) == 4
    stored = sum(map(len, files_in(Path(folder)).values()))
    assert sum(request.sent for request in store.proxy.requests) < stored / 5


class Gate:
    """Holds each request for a shard a while, until `wanted` of them are held at once."""

    def __init__(self, wanted):
        self.wanted, self.held = wanted, set()
        self.filled = threading.Event()

    def __call__(self, request):
        if request.verb == "GET" and request.key.endswith(".tfrecord"):
            self.held.add(threading.get_ident())
            if len(self.held) >= self.wanted:
                self.filled.set()
            self.filled.wait(0.5)
            self.held.remove(threading.get_ident())


def test_the_requests_of_different_samples_overlap(store, read, tmp_path):
    url = upload(write_noise(tmp_path / "out", 48, 2), store)
    store.proxy.spoil = gate = Gate(8)
    assert len(read(url, "clips", num_frames=1, shuffle=True)) == 48
    assert gate.filled.is_set()


def test_a_tiny_run_of_the_benchmark_from_a_bucket_fills_its_table(shared):
    printed = run_module("benchmarks.reading", "--tiny", "--only", "bucket")
    assert "| tf.data |" in printed
    assert "| `data.arrays` |" in printed
