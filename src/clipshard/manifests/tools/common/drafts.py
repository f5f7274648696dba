"""One video's objects while the rows of a file are being read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from clipshard.errors import Fault, FaultError
from clipshard.records.objects.builder import TracksBuilder
from clipshard.records.objects.tracks import Setting, Tracks


class TracksDraft(TracksBuilder):
    """Keeps the first bad row, which costs this video and not the file's others.

    Attributes:
        place: The video's first line.
        empty: The moments that a row annotates without giving an object.
    """

    def __init__(self, place: int | str, setting: Setting) -> None:
        super().__init__(len(setting.keypoint_names))
        self.place, self._setting = place, setting
        self.empty: list[float] = []
        self.left_out: Counter[str] = Counter()
        self._fault: Fault | None = None

    def declare(self, tracks: Iterable[str]) -> None:
        """Fixes their order, and so their ids, whichever is seen first."""
        for name in tracks:
            self._tracks.setdefault(name, len(self._tracks))

    def refuse(self, place: int | str, problem: object) -> None:
        self._fault = self._fault or Fault("bad_row", f"{self._setting.file}:{place}: {problem}")

    def finish(self) -> Tracks | Fault:
        annotated = None if self._setting.annotated is None else self.empty
        setting = replace(self._setting, annotated=annotated, left_out=+self.left_out)
        try:
            return self._fault or self.build(setting)
        except FaultError as error:
            return error.fault
