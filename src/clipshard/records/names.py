"""The names behind a dataset's indices."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Names:
    """`classes[i]` names label `i`, and so on. Token 0 is padding and the CTC blank, 1 unknown."""

    classes: tuple[str, ...] = ()
    frame_classes: tuple[str, ...] = ()
    vocabulary: tuple[str, ...] = ()
    object_classes: tuple[str, ...] = ()
    keypoint_names: tuple[str, ...] = ()
