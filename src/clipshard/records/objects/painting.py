"""A clip's outlines, painted into a mask for each frame."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clipshard.errors import FaultError
from clipshard.records.parts import DecodedPart
from .fitting import canvas_of, with_boxes_around
from .outlines import decode_runs, fill_polygons
from .placing import Placement
from .rasters import VOID, Mask, PixelGrid
from .tracks import Polygons

_MOST_TRACKS = VOID - 1


class Painter:
    """For a clip of those `frames`. Making it, and `paint`, may raise `FaultError`.

    `values` has what stands for each track, or 0 for one that the clip's masks never show.
    """

    def __init__(self, placement: Placement, frames: range) -> None:
        self._placement, self._tracks = placement, placement.tracks
        tracks, numbers = placement.tracks, np.arange(frames.start, frames.stop)
        self._is_outlined = np.zeros(len(tracks), bool)
        self._is_outlined[list(tracks.outlines)] = True
        self.values = np.zeros(len(tracks.track_ids), np.int64)
        if not tracks.outlines or not frames:
            return
        places, keys = placement.find(numbers)
        is_painted = self._is_drawn(keys, numbers[places]) & ~tracks.is_ignored[keys]
        painted = np.unique(tracks.track[keys[is_painted]])
        if len(painted) > _MOST_TRACKS:
            raise FaultError(
                "too_large",
                f"{tracks.setting.file} outlines {len(painted):,} tracks in the clip, and a mask "
                f"tells {_MOST_TRACKS} apart; make shorter clips, as with --cut",
            )
        self.values[painted] = np.arange(len(painted)) + 1

    def paint(self, part: DecodedPart) -> Iterator[Mask]:
        """The mask of each of the part's frames."""
        assert part.video
        assert part.source_frames is not None
        placement, tracks, frames = self._placement, self._tracks, part.source_frames
        grid = PixelGrid.of(canvas_of(tracks.setting, part.video), part)
        is_segmented = bool(tracks.outlines) or not len(tracks)
        picture, (places, keys) = grid.window(grid.size), placement.find(frames)
        edges = places.searchsorted(np.arange(len(frames) + 1))
        for frame, start, stop in zip(frames.tolist(), edges[:-1], edges[1:], strict=True):
            mask = np.full(grid.stored_size, VOID, np.uint8)
            if is_segmented and placement.is_annotated[frame]:
                mask[picture] = self._frame(grid, keys[start:stop], frame)[picture]
            yield mask

    def _frame(self, grid: PixelGrid, keys: NDArray[np.int64], frame: int) -> Mask:
        """First what is not known to be background, and then the objects, later over earlier."""
        tracks, frames = self._tracks, np.full(len(keys), frame)
        is_drawn, is_ignored = self._is_drawn(keys, frames), tracks.is_ignored[keys]
        # Between its key frames, an outlined object may be anywhere.
        is_unsure = (self._is_outlined[keys] & ~is_drawn).any()
        mask = np.full(grid.stored_size, VOID if is_unsure else 0, np.uint8)
        boxes, points = (
            self._placement.interpolate(column, keys[~is_drawn], frames[~is_drawn])
            for column in (tracks.boxes, tracks.points)
        )
        for left, top, right, bottom in np.nan_to_num(with_boxes_around(boxes, points)).tolist():
            near = np.floor(grid.geometry.apply(top, left)).clip(0).astype(int)
            far = np.ceil(grid.geometry.apply(bottom, right)).clip(0).astype(int)
            mask[near[0] : far[0], near[1] : far[1]] = VOID
        for key in keys[is_drawn & is_ignored].tolist():
            self._draw(mask, grid, key, VOID)
        for key in keys[is_drawn & ~is_ignored].tolist():
            self._draw(mask, grid, key, self.values[tracks.track[key]])
        return mask

    def _draw(self, mask: Mask, grid: PixelGrid, key: int, value: int) -> None:
        outline = self._tracks.outlines[key]
        try:
            if isinstance(outline, Polygons):
                mask[fill_polygons(outline, grid.geometry, grid.stored_size)] = value
            else:
                is_inside = grid.pick(decode_runs(outline), outline.corner).view(bool)
                mask[grid.window(outline.size, outline.corner)][is_inside] = value
        except ValueError as error:
            raise FaultError("bad_row", f"{self._tracks.source_of(key)} has {error}") from None

    def _is_drawn(self, keys: NDArray[np.int64], frames: NDArray[np.int64]) -> NDArray[np.bool_]:
        return self._is_outlined[keys] & self._placement.is_key_frame(keys, frames)
