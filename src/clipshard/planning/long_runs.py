"""Which runs are worth decoding in legs, and how long a leg should be.

These are guesses, and may depend on the number of workers: no byte of a dataset depends on them.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .catalog import Catalog
from .clips import PlannedClip
from .job import MANY_WORKERS, Job
from .shards import ShardPlan
from .sizes import VideoSize, video_guesser

# In seconds of video:
_SHORTEST_RUN = 30  # that is divided so that more workers can share it
_LONGEST_RUN = 240  # that is left whole, and lost if the build is killed
_LONGEST_LEG = 90  # but for the rest of its last part

_LONGEST_RUN_UP = 0.5  # as a share of the leg before, which decodes those frames too


class Workload(NamedTuple):
    """A job that has so many `seconds` of video for its `workers`."""

    seconds: float
    workers: int

    @property
    def long_run_seconds(self) -> float:
        """A run that is longer is divided."""
        return min(_LONGEST_RUN, max(_SHORTEST_RUN, self._half_share))

    def leg_seconds(self, rest: float) -> float:
        """With that share of a run still to go. Legs shorten, so that the workers end together."""
        return min(_LONGEST_LEG, self._half_share * rest)

    @property
    def _half_share(self) -> float:
        return self.seconds / (2 * self.workers) if self.workers > 1 else float("inf")


def is_worth_a_leg(run_up_us: int, after_us: int) -> bool:
    """Whether one may begin `run_up_us` past a key frame, and `after_us` past the one before."""
    return run_up_us <= _LONGEST_RUN_UP * after_us


def long_run_marker(
    catalog: Catalog, sample: Mapping[str, VideoSize], sizes: NDArray[np.float64], job: Job
) -> Callable[[ShardPlan], ShardPlan]:
    """Gives a shard its `long_runs`: those that any number of workers might divide.

    So a build that resumes on fewer finds the legs of the one before. `sizes` are the clips' bytes.
    """

    def bytes_of(seconds: float) -> list[float]:
        return [each.bytes_of(seconds, catalog.schema, job.options) for each in sample.values()]

    if not sample:
        return lambda plan: plan
    job_seconds = float(sizes.sum()) / fmean(bytes_of(1))
    least = Workload(job_seconds, max(job.workers, MANY_WORKERS)).long_run_seconds
    if sizes.max() < min(bytes_of(least)):  # which spares a job of short clips a look at each
        return lambda plan: plan
    video_of = video_guesser(catalog, sample)

    def seconds_of(clip: PlannedClip) -> float:
        if clip.file is None or clip.copy:
            return 0
        video = video_of(clip.file)
        start, end = clip.span.in_seconds(video.frame_rate, video.seconds)
        return end - start

    def marked(plan: ShardPlan) -> ShardPlan:
        lengths = (max(map(seconds_of, run)) for run in plan.runs)
        long_runs = {run: seconds for run, seconds in enumerate(lengths) if seconds > least}
        return replace(plan, long_runs=long_runs, job_seconds=job_seconds)

    return marked
