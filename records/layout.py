"""The names of the files in a dataset's folder."""

import re

from . import storage

INFO_FILE = "dataset.json"
REJECTED_FILE = "rejected.jsonl"
INDEX_FOLDER = "index"
WORK_FOLDER = ".clipshard"  # exists only while a build is unfinished

_SHARD = r".+-\d{5,}-of-\d{5,}"
_DRAFT = r"(\.[0-9a-f]{32}\.draft)?"


def shard_name(split: str, index: int, count: int) -> str:
    return f"{split}-{index:05d}-of-{count:05d}.tfrecord"


def index_path(folder: str, shard: str) -> str:
    return storage.join(folder, INDEX_FOLDER, shard.removesuffix(".tfrecord") + ".jsonl")


def is_shard_name(name: str) -> bool:
    return re.fullmatch(_SHARD + r"\.tfrecord", name) is not None


def is_index_name(name: str) -> bool:
    return re.fullmatch(_SHARD + r"\.jsonl" + _DRAFT, name) is not None
