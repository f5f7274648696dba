"""What became of the clips that were decoded in legs: just what one pass would have made."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clipshard.errors import Fault
from clipshard.planning.job import Job
from clipshard.planning.shards import ShardPlan
from clipshard.records.bookmarks import ASTRAY, without_pixels
from .assembling import assemble_shard
from .pieces import PieceWriter
from .receipts import Place, Receipt, whole_clips

_TORN = Fault(
    "damaged",
    "it gives other frames after a seek than from its start, so a step cannot be given its parts "
    "side by side; encode it again (ffmpeg -i IN OUT)",
)


@dataclass(frozen=True)
class LegReport:
    """By position: the part at which a leg began each clip, and how it ended those that it did.

    An ending is a fault, or `None` for the clip's last part. A fault in a clip's first leg is not
    here: it is certain to be the clip's, so it has been counted already.
    """

    first_parts: Mapping[int, int]
    endings: dict[int, Fault | None] = field(default_factory=dict)


class Settled(NamedTuple):
    """All the shard's `receipts`; and the further `faults`, and number of `clips`, of its legs."""

    receipts: Sequence[Receipt]
    faults: dict[int, Fault]
    clips: int


def settle_legs(
    plan: ShardPlan,
    receipts: Sequence[Receipt],
    reports: Sequence[LegReport],
    rejected: Collection[int],
    job: Job,
) -> Settled:
    """`rejected` are the positions that have a fault already.

    The first leg to end a clip decides, since the legs before it arrived at its bookmark. A clip
    whose video gave other pixels after a seek is decoded here, in one pass; or else rejected, if it
    would have to go through a user's step.
    """
    if not reports and not any(info.seams for each in receipts for info in each.records):
        return Settled(receipts, {}, 0)
    settled = {*whole_clips(receipts), *rejected}
    faults = {at: it for at, it in _first_endings(reports).items() if it and at not in settled}
    torn = (_torn(receipts) - settled) | {at for at, it in faults.items() if it == ASTRAY}
    if job.options.step is not None:
        faults = dict.fromkeys(torn, _TORN) | {at: it for at, it in faults.items() if it != ASTRAY}
    elif torn:
        receipt, again = _decode_again(plan, torn, job)
        receipts = [*receipts, receipt]
        faults = {at: it for at, it in faults.items() if at not in torn} | again
    divided = {position for report in reports for position in report.first_parts}
    return Settled(receipts, faults, len(divided & whole_clips(receipts).keys()))


def _first_endings(reports: Iterable[LegReport]) -> dict[int, Fault | None]:
    endings = [(it.first_parts[at], at, end) for it in reports for at, end in it.endings.items()]
    return {at: ending for _, at, ending in sorted(endings, key=lambda each: -each[0])}


def _torn(receipts: Iterable[Receipt]) -> set[int]:
    """The clips of which two legs saw different pixels at one bookmark."""
    seen = defaultdict(set)
    for receipt in receipts:
        for info in receipt.records:
            for seam in info.seams:
                seen[info.position, without_pixels(seam)].add(seam)
    return {position for (position, _), seams in seen.items() if len(seams) > 1}


def _decode_again(
    plan: ShardPlan, positions: set[int], job: Job
) -> tuple[Receipt, dict[int, Fault]]:
    piece, faults = PieceWriter(job.folder, Place(plan.name, plan.digest, 0)), {}
    try:
        for position, result in assemble_shard(plan, set(range(len(plan.clips))) - positions, job):
            if isinstance(result, Fault):
                faults[position] = result
            else:
                piece.append(*result.serialize(position, job.options.quality))
            del result  # its frames must not wait in memory beside the next ones
    except BaseException:
        piece.abandon()
        raise
    return piece.finish(), faults
