"""What a field and a reader tell each other about a view's samples."""

from typing import Literal, NamedTuple

from clipshard.records.names import Names

BoxFormat = Literal["rel_yxyx", "rel_xyxy", "xyxy", "xywh", "center_xywh"]


class SampleKey(NamedTuple):
    """One of the keys that a field gives.

    Attributes:
        padding: What fills it up in a sample and in a batch, if not zeros.
        has_frames: Whether its first axis counts frames.
        needs: The field's other keys that it cannot `follow` without.
        names: The attribute of `Names` that it indexes. A mirror may swap pairs of those.
        axis: The axis, counted from the end, that has an item for each of those names. Without
            one, its values are their indices, or -1.
        is_sided: Whether the names that differ by left and right are pairs unasked.
    """

    padding: int | None = None
    has_frames: bool = True
    needs: tuple[str, ...] = ()
    names: str | None = None
    axis: int | None = None
    is_sided: bool = False


class Reading(NamedTuple):
    """What a view asks of its fields.

    Attributes:
        keys: Those to give. A field need read no more, and what more it gives is dropped.
        size: The first stream's stored height and width, each where all clips agree on it.
    """

    names: Names
    keys: frozenset[str]
    size: tuple[int | None, int | None]
    box_format: BoxFormat
    max_objects: int | None
