"""Builds of short videos in legs, as if they were long."""

import contextlib
import math

import pytest

from clipshard import pipeline
from clipshard.planning import long_runs
from clipshard.transforms import decode


@contextlib.contextmanager
def in_legs(seconds=0.01):
    """Makes every run a long one, with legs of so many `seconds` that begin at any part.

    Yields the legs that are run.
    """
    legs, assemble_leg = [], decode.assemble_leg

    def noted(leg, *arguments):
        legs.append(leg)
        return assemble_leg(leg, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_runs, "_SHORTEST_RUN", 0)
        patch.setattr(long_runs, "_LONGEST_RUN", 0)
        patch.setattr(long_runs, "_LONGEST_LEG", seconds)
        patch.setattr(long_runs, "_LONGEST_RUN_UP", math.inf)
        patch.setattr(decode, "assemble_leg", noted)
        yield legs


def build_in_one_piece(source, output, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(long_runs, "_SHORTEST_RUN", math.inf)
        patch.setattr(long_runs, "_LONGEST_RUN", math.inf)
        return pipeline.build(source, output, **options)


def files_of(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def assert_same_files(folder, expected):
    ours, theirs = files_of(folder), files_of(expected)
    assert sorted(ours) == sorted(theirs)
    assert [name for name in ours if ours[name] != theirs[name]] == []
