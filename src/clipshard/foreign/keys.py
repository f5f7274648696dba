"""One key of a foreign file: what its records have shown of it, and how it is best parsed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from clipshard.records.example import Feature, Kind
from .arrays import STORED_DTYPES, Array, Dimensions, GuessedArray, LikelyArray, likely_arrays
from .contents import IMAGES, OTHER_FILES, TENSORS, TEXT, Content, Context, ImageFile, Shape
from .readings import choose_reading

# A shape in which `None` is a size that varies.
StaticShape = tuple[int | None, ...]

# Stands in for a value that a record, or a step of a feature list, does not have.
FILLERS: dict[Kind, Any] = {"bytes": b"", "float": math.nan, "int64": -1}

_SHORT_LIST = 16
_SHORT_TEXT = 64


@dataclass
class Extent:
    """The least and the greatest of some numbers."""

    low: float = math.inf
    high: float = -math.inf

    def add(self, number: float) -> None:
        self.low, self.high = min(self.low, number), max(self.high, number)

    @property
    def constant(self) -> int | None:
        return int(self.low) if self.low == self.high else None

    def spell(self) -> str:
        if self.low > self.high:
            return ""
        low, high = (f"{n:g}" if isinstance(n, float) else str(n) for n in (self.low, self.high))
        return low if low == high else f"{low} to {high}"


@dataclass
class Fit:
    """The shapes of the values of one content. `is_uneven` if they differ within a record."""

    extents: list[Extent] | None = None
    is_uneven: bool = False

    def add(self, shapes: set[Shape | None]) -> bool:
        """Takes in one record's shapes, and returns whether the content still fits."""
        self.is_uneven |= len(shapes) > 1
        for shape in shapes:
            if shape is None or (self.extents is not None and len(shape) != len(self.extents)):
                return False
            self.extents = self.extents or [Extent() for _ in shape]
            for extent, size in zip(self.extents, shape, strict=True):
                extent.add(size)
        return True

    @property
    def shape(self) -> StaticShape:
        return tuple(extent.constant for extent in self.extents or ())

    def spell(self) -> str:
        return f"[{', '.join(extent.spell() for extent in self.extents or ())}]"


@dataclass(frozen=True, kw_only=True)
class Guess:
    """How to parse `key`, which is a feature list if `is_list`, into the tensor called `name`.

    `count` is the number of values in a feature and `steps` that of features in a list, where they
    never vary. `content`, of shape `item`, is what to decode each `bytes` or list of numbers as.
    `others` are the arrays that it could be as well.
    """

    key: str
    name: str
    kind: Kind
    is_list: bool
    is_optional: bool
    count: int | None
    steps: int | None = None
    content: Content | None = None
    item: StaticShape = ()
    others: tuple[str, ...] = ()

    @property
    def feature_shape(self) -> StaticShape:
        return () if self.count == 1 else (self.count,)

    @property
    def shape(self) -> StaticShape:
        steps = (self.steps,) if self.is_list else ()
        is_reshaped = self.content is not None and self.kind != "bytes"
        return (*steps, *(() if is_reshaped else self.feature_shape), *self.item)

    @property
    def dtype(self) -> str:
        return self.content.dtype if self.content else STORED_DTYPES[self.kind]

    @property
    def has_many_items(self) -> bool:
        return len(self.shape) > len(self.item)

    @property
    def dimensions(self) -> Dimensions:
        """What to reshape an array to. Other keys are looked at only if two sizes vary."""
        assert isinstance(self.content, Array)
        if self.item.count(None) <= 1 and 0 not in self.item:
            return tuple(-1 if size is None else size for size in self.item)
        pairs = zip(self.item, self.content.dimensions, strict=True)
        return tuple(dimension if size is None else size for size, dimension in pairs)


@dataclass
class KeySurvey:
    """What has been seen of one key. `choices` are the contents to try in place of the usual."""

    key: str
    is_list: bool
    choices: Sequence[Content] | None = None
    records: int = 0
    kinds: set[Kind] = field(default_factory=set)
    steps: Extent = field(default_factory=Extent)
    counts: Extent = field(default_factory=Extent)
    sizes: Extent = field(default_factory=Extent)  # of its `bytes` values
    numbers: Extent = field(default_factory=Extent)  # in its short lists
    first_bytes: bytes | None = None
    is_blank: bool = True  # every value so far was bytes of zero
    example: tuple[Any, Context] | None = None  # the first value that is not blank, if any is
    fits: dict[Content, Fit] | None = None  # the contents that every value has had, best first
    doubt: str = ""  # names the record that ruled out the last decodable content

    def add(self, features: Sequence[Feature], context: Context, place: str) -> None:
        """Takes in the key's features in one record: one, or the steps of a feature list."""
        self.records += 1
        self.steps.add(len(features))
        items: list[Any] = []
        was_blank = self.is_blank
        for kind, values in features:
            self.counts.add(len(values))
            if kind is not None:
                self.kinds.add(kind)
                items += self._measure(kind, values)
        if items and len(self.kinds) == 1:
            self._narrow(items, context, place)
            if was_blank and any(isinstance(each, GuessedArray) for each in self.fits or ()):
                sizes = {name: each for name, each in context.items() if each.kind == "int64"}
                self.example = next(filter(any, items), items[0]), sizes

    @property
    def best(self) -> tuple[Content, Fit] | None:
        """The likeliest content, unless nothing chooses between several."""
        content = self._choose()[0]
        return (content, self.fits[content]) if content and self.fits else None

    @property
    def others(self) -> list[str]:
        """The dtype and shape of each array but `best` that the key could hold as well."""
        fits = self.fits or {}
        return [f"{array.dtype} {fits[array].spell()}" for array in self._choose()[1]]

    def _choose(self) -> tuple[Content | None, Sequence[Content]]:
        """A single value or a short text is never taken for an array, nor zeros for floats."""
        fits = list(self.fits or ())
        largest = (self.sizes if "bytes" in self.kinds else self.counts).high
        if largest <= (_SHORT_TEXT if TEXT in fits else 1):
            fits = [each for each in fits if not isinstance(each, LikelyArray)]
        guessed = [each for each in fits if isinstance(each, GuessedArray)]
        if not guessed or fits[0] != guessed[0] or self.example is None:
            return (fits[0] if fits else None), ()
        value, context = self.example
        shapes = {
            array: shape
            for array in guessed
            if not (self.is_blank and array.dtype.startswith("float"))
            if (shape := array.shape_of(value, context))
        }
        return choose_reading(self.key, value, shapes) if shapes else (None, ())

    def guess(self, name: str, records: int) -> Guess | None:
        """`None` if TensorFlow cannot parse the key: it has several types in `records`, or none."""
        if len(self.kinds) != 1:
            return None
        (kind,) = self.kinds
        is_optional = self.records < records
        count = self.counts.constant or None
        content, item = self._decoding(kind, is_optional)
        if content is not None and is_optional and not self.is_list:
            count = None  # a filler would not decode
        return Guess(
            key=self.key,
            name=name,
            kind=kind,
            is_list=self.is_list,
            is_optional=is_optional,
            count=count,
            steps=None if is_optional else self.steps.constant,
            content=content,
            item=item,
            others=tuple(self.others),
        )

    def _decoding(self, kind: Kind, is_optional: bool) -> tuple[Content | None, StaticShape]:
        best = self.best
        if best is None or best[0] in (TEXT, *OTHER_FILES) or best[1].is_uneven:
            return None, ()
        content, shape = best[0], best[1].shape
        if self.is_list and kind == "bytes" and self.counts.constant != 1:
            return None, ()
        if kind != "bytes" and self.is_list and self.counts.constant is None:
            return None, ()
        if kind != "bytes" and not self.is_list and is_optional:
            return (None, ()) if None in shape[1:] else (content, (None, *shape[1:]))
        if isinstance(content, ImageFile):
            return content, (*shape[:2], shape[2] or 3)
        return content, shape

    def _measure(self, kind: Kind, values: Sequence[Any]) -> list[Any]:
        """Notes sizes and ranges, and returns the items to test with `Content.shape_of`."""
        if kind != "bytes":
            for number in values if len(values) <= _SHORT_LIST else ():
                self.numbers.add(number)
            self.is_blank = False
            return [values]
        items = list(values)
        for item in items:
            self.sizes.add(len(item))
            self.is_blank = self.is_blank and item.count(0) == len(item)
        if items and self.first_bytes is None:
            self.first_bytes = items[0]
        return items

    def _narrow(self, items: list[Any], context: Context, place: str) -> None:
        is_first = self.fits is None
        if self.fits is None:
            self.fits = {content: Fit() for content in self._contents(context)}
        for content, fit in list(self.fits.items()):
            could_fit = content.shape_of(items[0], context) is not None if is_first else True
            if not (could_fit and fit.add({content.shape_of(item, context) for item in items})):
                del self.fits[content]
                if could_fit and content != TEXT:
                    self.doubt = f"{place} does not fit: {content.name}"

    def _contents(self, context: Context) -> Sequence[Content]:
        (kind,) = self.kinds
        if self.choices is not None:
            return [each for each in self.choices if kind == "bytes" or isinstance(each, Array)]
        arrays = likely_arrays(self.key, kind, context)
        if kind != "bytes":
            return arrays
        return [*IMAGES, *TENSORS, *OTHER_FILES, *arrays, TEXT]
