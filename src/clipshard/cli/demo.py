"""`clipshard demo`: the whole job, on videos that it makes itself."""

import argparse
import os
import shlex
from importlib.util import find_spec
from pathlib import Path

import clipshard
from clipshard.errors import OutputError, StorageError
from .arguments import add_output
from .build import build_and_report

HELP = "make a few small videos, build them and read a batch back"

_MARKER = ".clipshard-demo"
_SPLIT = "train=0.75,val=0.25"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    holds = "where to put the videos and the dataset (default: %(default)s)"
    add_output(parser, holds, default="clipshard-demo")


def run(args: argparse.Namespace) -> int:
    from .demo_videos import write_demo_videos

    folder = Path(args.output).expanduser()
    try:
        _claim(folder)
        manifest = write_demo_videos(folder)
    except OSError as error:
        raise StorageError(f"cannot write to {folder}: {error.strerror or error}") from error
    dataset = str(folder / "dataset")
    print(f"Made videos of moving balls, and listed them in {manifest}.")
    print(f"\n$ {_command('build', str(manifest), '--output', dataset, '--split', _SPLIT)}")
    build_and_report([str(manifest)], dataset, [], {"split": _SPLIT, "overwrite": True})
    _read_back(dataset)
    print("\nTry next:")
    print(f"  {_command('info', dataset)}")
    print(f"  {_command('preview', dataset, '--output', str(folder / 'preview.html'))}")
    print("  clipshard build YOUR_LABELS.csv --output out    # or a folder of class folders")
    return 0


def _claim(folder: Path) -> None:
    if folder.exists() and os.listdir(folder) and not (folder / _MARKER).exists():
        raise OutputError(f"{folder} holds other files; give a new or empty folder as --output")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()


def _read_back(dataset: str) -> None:
    if find_spec("tensorflow") is None:
        print("\nThe tf.data reader needs TensorFlow, which is not installed. Install clipshard")
        print('with its extra, from the same place as before: pip install ".[tensorflow]"')
        return
    print("\n>>> import clipshard")
    print(f'>>> next(iter(clipshard.open({dataset!r}).videos("train", batch_size=3)))')
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # or TensorFlow announces them, twice
    batch = next(iter(clipshard.open(dataset).videos("train", batch_size=3)))
    for key, value in sorted(batch.items()):
        shown = f" = {value.numpy().tolist()}" if key in ("label", "length") else ""
        print(f"  {key:<10} {value.dtype.name:<6} {value.shape.as_list()}{shown}")


def _command(*words: str) -> str:
    return shlex.join(["clipshard", *words])
