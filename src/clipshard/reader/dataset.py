"""Opening a dataset, and its views. TensorFlow is loaded only for a view."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

from clipshard.errors import OptionError
from clipshard.keywords import spelled_out
from clipshard.lazy import tf
from clipshard.reader.core import checks
from clipshard.reader.core.collection import Collection, Folder
from clipshard.reader.core.described import Described
from clipshard.reader.core.sampling import ClipSampler, Sampler, WindowSampler
from .tf.columns import columns_of
from .tf.gfiles import GFILES, check_scheme
from .tf.options import ReadKeywords, ReadOptions
from .tf.pixels import Framing, StreamReader
from .tf.views import View


def open(folders: Folder | Iterable[Folder]) -> "Dataset":
    """Opens a dataset's folder, or several that were built `like` one another, as one.

    A folder may be on a disk or in a bucket. Raises `DatasetError` for an unfinished or newer
    dataset, a missing or short shard, and datasets whose schemas differ.
    """
    return Dataset(Collection.open(folders))


def open_dataset(folders: Folder | Iterable[Folder]) -> "Dataset":
    """As `clipshard.open`, for any path that `tf.io.gfile` can open, and only through that."""
    return Dataset(Collection.open(folders, GFILES))


class Dataset(Described):
    """An opened dataset. Each view is a `tf.data.Dataset` of dicts with an exact `cardinality()`.

    A view raises `OptionError` at once for a wrong option.
    """

    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    @spelled_out(ReadOptions)
    def videos(
        self,
        split: str = "train",
        *,
        buckets: int | Sequence[int] | None = None,
        dtype: Any = "uint8",
        **keywords: Unpack[ReadKeywords],
    ) -> "tf.data.Dataset":
        """Whole clips. Raises `OptionError` if they would not fit in memory.

        Args:
            split: The split to read.
            buckets: Batch clips of like length together: a number of groups, or the lengths, in
                frames, at which each new group begins.
            dtype: `"uint8"`, or a float type for values from 0 to 1.
        """
        sampler = Sampler(size=self._fixed_length(split))
        view = self._view(split, sampler, self._streams(Framing(), dtype), ReadOptions(**keywords))
        return replace(view, buckets=buckets).dataset()

    @spelled_out(ReadOptions)
    def clips(
        self,
        split: str = "train",
        *,
        num_frames: int = 16,
        stride: int = 1,
        resize: checks.Size | None = None,
        crop: checks.Size | None = None,
        views: int | None = None,
        random: bool = False,
        dtype: Any = "uint8",
        **keywords: Unpack[ReadKeywords],
    ) -> "tf.data.Dataset":
        """`num_frames` frames, `stride` apart, from the middle of each clip; padded if it is short.

        Args:
            split: The split to read.
            num_frames: The frames in a sample.
            stride: 1 takes consecutive frames, 2 every other one, and so on.
            resize: First scale the frames to this short side, or to (height, width).
            crop: Then take this size from the centre. A frame that is smaller is enlarged.
            views: Take this many samples of each clip, evenly spaced from its start to its end and
                numbered by the key `view`.
            random: Take each sample's start and crop at random, anew in each epoch.
            dtype: `"uint8"`, or a float type for values from 0 to 1.
        """
        sides = None if crop is None else checks.sides("crop", crop)
        streams = self._streams(Framing(resize=_resize(resize), crop=sides, random=random), dtype)
        sampler = ClipSampler(
            size=checks.whole("num_frames", num_frames),
            stride=checks.whole("stride", stride),
            views=1 if views is None else checks.whole("views", views),
            random=random,
        )
        sampler = replace(
            sampler, pads=bool((self._collection.table(split).frames < sampler.span).any())
        )
        view = self._view(split, sampler, streams, ReadOptions(**keywords))
        return replace(view, numbers_views=views is not None).dataset()

    @spelled_out(ReadOptions)
    def windows(
        self,
        split: str = "train",
        *,
        size: int,
        shift: int = 1,
        stride: int = 1,
        horizon: int | None = None,
        pad_end: bool = False,
        dtype: Any = "uint8",
        **keywords: Unpack[ReadKeywords],
    ) -> "tf.data.Dataset":
        """Every window of `size` frames, `stride` apart, that starts at a multiple of `shift`.

        No window spans two clips. Raises `OptionError` if no clip is long enough for one.

        Args:
            split: The split to read.
            size: The frames in a window.
            shift: The frames from one window's start to the next one's.
            stride: 1 takes consecutive frames, 2 every other one, and so on.
            horizon: Add the key `target`, the label this many frames after the window's last.
                Windows whose clip ends before that frame are left out.
            pad_end: Keep the windows that run past their clip's end, padded.
            dtype: `"uint8"`, or a float type for values from 0 to 1.
        """
        streams, schema = self._streams(Framing(), dtype), self._collection.schema
        if horizon is not None and schema.field("frame_labels") is None:
            raise OptionError(
                "horizon needs frame labels to take targets from, and this dataset has none; "
                "build it with a frame_labels column or with --timeline"
            )
        sampler = WindowSampler(
            size=checks.whole("size", size),
            stride=checks.whole("stride", stride),
            shift=checks.whole("shift", shift),
            horizon=0 if horizon is None else checks.whole("horizon", horizon, 0),
            pads=pad_end and horizon is None,
        )
        longest = int(self._collection.table(split).frames.max(initial=0))
        if longest and not sampler.count(longest):
            raise OptionError(
                f"a window needs {sampler.reach:,} frames, and the longest clip in {split} has "
                f"{longest:,}; give a smaller size" + (", or pad_end" if horizon is None else "")
            )
        columns = columns_of(schema, self._collection.names, horizon)
        return replace(
            self._view(split, sampler, streams, ReadOptions(**keywords)), columns=columns
        ).dataset()

    @spelled_out(ReadOptions)
    def examples(self, split: str = "train", **keywords: Unpack[ReadKeywords]) -> "tf.data.Dataset":
        """The fields that a clip has one of: id, label, text, tokens, features and tensors.

        No frame is decoded. Here a function given as `augment` takes and returns the sample's dict.

        Args:
            split: The split to read.
        """
        view = self._view(split, Sampler(), [], ReadOptions(**keywords))
        columns = [column for column in view.columns if not column.is_per_frame]
        return replace(view, table=view.table.first_parts(), columns=columns).dataset()

    def _view(
        self, split: str, sampler: Sampler, streams: list[StreamReader], options: ReadOptions
    ) -> View:
        for folder in self._collection.infos:
            check_scheme(folder)
        return View(
            options=options,
            table=self._collection.table(split),
            sampler=sampler,
            columns=columns_of(self._collection.schema, self._collection.names),
            streams=streams,
            fields=self._collection.schema.fields,
        )

    def _fixed_length(self, split: str) -> int | None:
        """Every clip's frames, if `--num-frames` fixed them: what is only alike by chance in one
        split would give it another shape than the next."""
        asked = {info.options.get("num_frames") for info in self._collection.infos.values()}
        length: int | None = asked.pop() if len(asked) == 1 else None
        return length if length and (self._collection.table(split).frames == length).all() else None

    def _streams(self, framing: Framing, dtype: Any) -> list[StreamReader]:
        if not (streams := self._collection.schema.streams):
            raise OptionError("this dataset has no video; read its fields with .examples()")
        dtype = _pixel_type(dtype)
        return [StreamReader(stream=each, framing=framing, dtype=dtype) for each in streams]


def _resize(resize: checks.Size | None) -> checks.Size | None:
    if resize is None:
        return None
    sides = checks.sides("resize", resize)
    return sides if isinstance(resize, tuple | list) else sides[0]


def _pixel_type(dtype: Any) -> "tf.DType":
    allowed = (tf.uint8, tf.float16, tf.bfloat16, tf.float32, tf.float64)
    for each in allowed:
        if each == dtype:
            return each
    raise OptionError(f"dtype is {dtype!r}; give one of {', '.join(each.name for each in allowed)}")
