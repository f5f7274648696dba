"""The names behind a dataset's indices."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Names:
    """`classes[i]` names label `i`, and so on. Token 0 is padding and the CTC blank, 1 unknown."""

    classes: tuple[str, ...] = ()
    frame_classes: tuple[str, ...] = ()
    vocabulary: tuple[str, ...] = ()
    object_classes: tuple[str, ...] = ()
    keypoint_names: tuple[str, ...] = ()

    def to_json(self) -> dict[str, tuple[str, ...]]:
        """Those of objects are left out where there are none, as format version 1 lacks them."""
        optional = ("object_classes", "keypoint_names")
        return {key: names for key, names in asdict(self).items() if names or key not in optional}
