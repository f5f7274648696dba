"""One video's objects, in the form that every annotation format is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.pictures.geometry import Size
from clipshard.storage import File


class Clock(Enum):
    """What a key frame's `at` counts, and so which frame it is on."""

    FRAMES = auto()  # the video's, from 0
    NEAREST = auto()  # seconds; the frame that starts nearest to them
    SHOWN = auto()  # seconds; the frame that is on screen then


class Interpolation(IntEnum):
    """What a track does from a key frame to its next, or after its last to the video's end."""

    NONE = 0
    LINEAR = 1  # after a last key frame, the same as HOLD
    HOLD = 2


class Polygons(NamedTuple):
    """Each is `[P, 2]`, x then y, in the file's coordinates."""

    rings: Sequence[NDArray[np.float32]]


class RunLengths(NamedTuple):
    """Runs of background and object in turn, over a patch of `size` at `corner`, y first.

    `counts` may be COCO's packed string.
    """

    counts: str | NDArray[np.int64]
    size: Size
    corner: tuple[int, int] = (0, 0)
    is_column_major: bool = True


Outline = Polygons | RunLengths


class MaskSource(NamedTuple):
    """A folder of PNGs or a `.npy`. Its `version` changes with any mask; `labels` are by value."""

    file: File
    version: str
    labels: tuple[tuple[int, str], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What a file says of a video's annotations as a whole.

    Attributes:
        file: Its name, for messages.
        size: Of the picture that was annotated. Without it, coordinates are the video's pixels.
        is_relative: Whether coordinates are instead fractions of the picture.
        frame_rate, length: Of the video that was annotated; the length in frames.
        least_length: The frames of a stretch from its start, which may have been all of it.
        duration: Its length in seconds as a player gave it, which includes the sound.
        annotated: The moments that someone labelled, on the `clock`, besides those of the key
            frames. `None` means every frame.
        images: The stem of each numbered frame's image file, if the file names them.
        needs_images: Whether the key frames fit only those images, and not their video.
        states_gaps: Whether the links tell every gap, so that `--interpolate` adds none.
        trimmed_start: The second on the clock at which trimmed copies of the video start.
        left_out: How many things of each kind cannot be stored, by a noun such as "polyline".
        masks: For a format whose objects are the values of mask files, and not key frames.
    """

    file: str
    clock: Clock = Clock.FRAMES
    size: Size | None = None
    is_relative: bool = False
    frame_rate: float | None = None
    length: int | None = None
    least_length: int | None = None
    duration: float | None = None
    keypoint_names: tuple[str, ...] = ()
    annotated: Sequence[float] | None = ()
    images: Mapping[int, str] = field(default_factory=dict)
    needs_images: bool = False
    states_gaps: bool = False
    trimmed_start: float = 0
    left_out: Mapping[str, int] = field(default_factory=dict)
    masks: MaskSource | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Tracks:
    """A column for each property of the M key frames, which are sorted by track and then by `at`.

    NaN is a box, point or score that is not given. Make it with a `TracksBuilder`.

    Attributes:
        track: Indexes `track_ids` and `track_names`, which are in the file's order. Objects that
            the file does not follow have the ids -1, -2 and so on within their frame.
        boxes: `[M, 4]`: xmin, ymin, xmax and ymax.
        rectangles: `[M, 5]`, or `[M, 0]` if none is given: x, y, a width and a height that may be
            negative, and degrees clockwise about x, y. These are interpolated in place of the
            `boxes`, and turned in the picture as it is shown.
        points: `[M, K, 2]`, x then y.
        labels: Indexes `label_sets`.
        is_absent: Whether the object is gone. Such a key frame only ends a link.
        places: Indexes `place_names`; or, without those, is the line in the file.
        outlines: By key frame, for those that have one.
    """

    setting: Setting
    at: NDArray[np.float64]
    track: NDArray[np.int32]
    link: NDArray[np.int8]
    boxes: NDArray[np.float32]
    rectangles: NDArray[np.float32]
    points: NDArray[np.float32]
    scores: NDArray[np.float32]
    point_scores: NDArray[np.float32]
    labels: NDArray[np.int32]
    is_absent: NDArray[np.bool_]
    is_ignored: NDArray[np.bool_]
    is_occluded: NDArray[np.bool_]
    is_generated: NDArray[np.bool_]
    places: NDArray[np.int32]
    track_ids: NDArray[np.int64]
    track_names: Sequence[str]
    label_sets: Sequence[tuple[str, ...]]
    place_names: Sequence[str] = ()
    outlines: Mapping[int, Outline] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.at)

    @property
    def columns(self) -> dict[str, NDArray[np.generic]]:
        """The arrays that have an item for each key frame."""
        arrays = {key: item for key, item in vars(self).items() if isinstance(item, np.ndarray)}
        del arrays["track_ids"]
        return arrays

    def take(self, keys: NDArray[np.intp]) -> Self:
        """Those key frames alone, in that order."""
        kept = enumerate(keys.tolist()) if self.outlines else ()
        outlines = {new: self.outlines[old] for new, old in kept if old in self.outlines}
        columns = {name: column[keys] for name, column in self.columns.items()}
        return replace(self, outlines=outlines, **columns)  # type: ignore[arg-type]

    def source_of(self, key: int) -> str:
        """A key frame's `file:line`."""
        place = self.places[key]
        return f"{self.setting.file}:{self.place_names[place] if self.place_names else place}"

    def on_images(self, stems: Sequence[str]) -> Self:
        """For a video that is a folder of those images, in order. Raises `FaultError`."""
        setting, places = self.setting, {stem: at for at, stem in enumerate(stems)}
        if not setting.images:
            return self

        def renumbered(numbers: Sequence[float]) -> list[int]:
            named = [setting.images[int(number)] for number in numbers]
            if lost := next((stem for stem in named if stem not in places), None):
                reason = f"{setting.file} annotates the image {lost}, which its folder lacks"
                raise FaultError("mismatch", reason)
            return [places[stem] for stem in named]

        numbers, back = np.unique(self.at, return_inverse=True)
        at = np.array(renumbered(numbers.tolist()), np.float64)[back]
        annotated = sorted(setting.images) if setting.annotated is None else setting.annotated
        # A folder may hold only some of the video's frames, and has no rate of its own.
        moved = replace(
            setting, annotated=renumbered(annotated), images={}, length=None, frame_rate=None
        )
        return replace(self, at=at, setting=moved).take(np.lexsort((at, self.track)))
