"""What a format of objects gives for each video in a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from clipshard.errors import Fault
from clipshard.manifests.rows import WHOLE
from clipshard.records.objects.tracks import Tracks
from clipshard.records.spans import Span


@dataclass(frozen=True, kw_only=True)
class AnnotatedVideo:
    """One video of an annotation file. A `Fault` in place of its `tracks` rejects it alone.

    Attributes:
        key: Tells it from the file's other videos, as its name or its task's number does.
        place: Its line, or what stands for one.
        paths: Where the file says that its video or folder of frames is, best first. With none,
            it is looked for under the file's own name.
        may_be_renamed: Its name is only that of an upload or of the file. So if it is the file's
            one video, `--objects` gives it to a video of any name.
        span: The stretch that was annotated, which becomes the clip.
        frame_rate: For a folder of frames, which has none of its own.
        classes: All that the file declares, used or not.
    """

    key: str
    place: int | str
    tracks: Tracks | Fault
    paths: Sequence[str] = ()
    may_be_renamed: bool = False
    span: Span = WHOLE
    split: str | None = None
    frame_rate: Fraction | None = None
    classes: Sequence[str] = ()
