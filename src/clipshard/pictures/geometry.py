"""Where the points of one picture lie in another that was made from it."""

from typing import Any, NamedTuple

Size = tuple[int, int]  # height and width


class Box(NamedTuple):
    """A rectangle of whole pixels. The numbers may be scalar tensors."""

    top: Any
    left: Any
    height: Any
    width: Any

    def cut(self, video: Any) -> Any:
        """Those pixels of a `[T, H, W, C]` array or tensor."""
        return video[:, self.top : self.top + self.height, self.left : self.left + self.width]


class Geometry(NamedTuple):
    """The point (y, x) of the first picture lies at `scale * point + shift` in the second.

    Coordinates are continuous, in pixels from the top left corner. The numbers may be scalar
    float32 tensors, so the build and the tf.data reader share this arithmetic.
    """

    scale_y: Any = 1.0
    scale_x: Any = 1.0
    shift_y: Any = 0.0
    shift_x: Any = 0.0

    @classmethod
    def resize(cls, old: tuple[Any, Any], new: tuple[Any, Any]) -> "Geometry":
        return cls(scale_y=new[0] / old[0], scale_x=new[1] / old[1])

    @classmethod
    def crop(cls, top: Any, left: Any) -> "Geometry":
        """A crop with its corner at that point. Padding is a crop with a negative corner."""
        return cls(shift_y=-top, shift_x=-left)

    @classmethod
    def flip(cls, size: tuple[Any, Any], rows: Any, columns: Any) -> "Geometry":
        """`rows` and `columns` are 1 where their order is reversed, and 0 where it is kept."""
        return cls(1 - 2 * rows, 1 - 2 * columns, rows * size[0], columns * size[1])

    def then(self, other: "Geometry") -> "Geometry":
        scale = self.scale_y * other.scale_y, self.scale_x * other.scale_x
        return Geometry(*scale, *other.apply(self.shift_y, self.shift_x))

    def apply(self, y: Any, x: Any) -> tuple[Any, Any]:
        return y * self.scale_y + self.shift_y, x * self.scale_x + self.shift_x
