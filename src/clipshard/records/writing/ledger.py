"""A worker's account of the shard, or the leg, that it decodes."""

from clipshard.errors import Fault
from clipshard.planning.shards import ShardPlan
from .drafts import DraftRecord
from .events import ProgressEvent
from .legs import Leg
from .settling import LegReport


class Ledger:
    """The `faults` that are certain, by position, and the `leg_report` on the divided clips."""

    def __init__(self, plan: ShardPlan, leg: Leg | None) -> None:
        divided = {at: parts.start for at, parts in leg.parts.items() if parts} if leg else {}
        self.faults: dict[int, Fault] = {}
        self.leg_report = LegReport(divided)
        self._plan = plan
        self._completed = leg.completes & divided.keys() if leg else frozenset[int]()

    def enter(self, position: int, result: DraftRecord | Fault) -> ProgressEvent:
        first_part = self.leg_report.first_parts.get(position)
        if isinstance(result, DraftRecord):
            if result.is_last and first_part is not None:
                self.leg_report.endings[position] = None
            frames = len(result.record.part.timestamps_us)
            return ProgressEvent(clips=int(result.is_last and not result.seams), frames=frames)
        if first_part:  # an earlier leg may know better
            self.leg_report.endings[position] = result
            return ProgressEvent()
        self.faults[position] = result
        rejections = self._plan.clips[position].reject(result)
        return ProgressEvent(clips=int(first_part is None), rejections=rejections)

    def close(self) -> ProgressEvent:
        """A divided clip counts as done with its last leg, however that ended."""
        return ProgressEvent(clips=len(self._completed))
