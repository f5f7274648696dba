"""`open_records`: TFRecord files that clipshard did not write, read with no feature spec."""

import logging
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from clipshard.errors import ClipshardWarning, OptionError
from clipshard.foreign.contents import SerializedTensor
from clipshard.foreign.parse_code import parse_function
from clipshard.foreign.survey import Survey
from clipshard.graphs import Tensors, no_autograph
from clipshard.keywords import spelled_out
from clipshard.lazy import tf
from clipshard.reader.core import checks
from clipshard.reader.core.draws import Draw
from clipshard.reader.core.memory import fitting
from clipshard.reader.core.options import ReadKeywords, ReadOptions
from clipshard.reader.finishing import Finishing
from .batching import batch
from .delivery import DRAW, Delivery, check_pure
from .epochs import Epoch
from .survey import Decoding, Pattern, survey_records

_MIXED_FILES = 64  # open at once, with `shuffle`
_LENGTH = "_length"
_IN_PICTURE = re.compile("region/|_SEGMENTATION/")  # MediaSequence's keys of objects and masks


def open_records(
    files: Pattern | Iterable[Pattern],
    *,
    decode: Mapping[str, Decoding] | None = None,
    images: Collection[str] | None = None,
    sample: int | None = None,
) -> "Records":
    """Opens TFRecord files by path, glob or folder, and reads them once to learn what they hold.

    Args:
        decode: by key, what to do in place of the guess: `"stored"`, `"image"`, `"tensor"`, or
            `{"dtype": "uint8", "shape": (-1, "height", "width", 3)}`, where names are int64 keys.
        images: the keys that `augment` changes. By default, those that look like pictures.
        sample: look into only this many records of each file. A later record of another shape
            then fails when it is read.
    """
    return Records(survey_records(files, decode or {}, sample), images)


@dataclass(frozen=True)
class _Slide:
    """Samples of `span` consecutive records, whose starts are `shift` apart."""

    span: int = 1
    shift: int = 1

    def count(self, records: int) -> int:
        return max(0, (records - self.span) // self.shift + 1)

    def over(self, elements: "tf.data.Dataset") -> "tf.data.Dataset":
        """Each sample's dicts as one padded batch."""
        windows = elements.window(self.span, self.shift, drop_remainder=True)
        return windows.flat_map(
            no_autograph(lambda window: self.stack(tf.data.Dataset.zip(window)))
        )

    def stack(self, elements: "tf.data.Dataset") -> "tf.data.Dataset":
        return batch(elements, self.span, drop_remainder=True, padding={})


class Records:
    """Opened files. Both views take the options of `Dataset`'s, and know their cardinality."""

    def __init__(self, survey: Survey, images: Collection[str] | None) -> None:
        self._files = survey.files
        self._code = parse_function(survey)
        self._guesses = {guess.name: guess for guess in survey.guesses()}
        self._lengths = {
            name + _LENGTH: name
            for name, guess in self._guesses.items()
            if guess.shape and name + _LENGTH not in self._guesses
        }
        self._varying = {
            key: name for name, key in self._lengths.items() if self._guesses[key].shape[0] is None
        }
        self._images = self._pictures() if images is None else self._checked_images(images)
        for guess in (each for each in self._guesses.values() if each.others):
            logging.getLogger(__name__).warning(
                "%r is %s, and could be %s; settle it with decode=",
                guess.key,
                f"read as {guess.dtype} {list(guess.item)}" if guess.content else "left as stored",
                " or ".join(guess.others),
            )

    def __len__(self) -> int:
        return sum(file.records for file in self._files)

    @property
    def files(self) -> dict[str, int]:
        """The number of records in each file, in reading order."""
        return {file.path: file.records for file in self._files}

    @property
    def specs(self) -> "dict[str, tf.TensorSpec]":
        """Each key's dtype and shape in one record, once decoded."""
        return {name: tf.TensorSpec(each.shape, each.dtype) for name, each in self._guesses.items()}

    @spelled_out(ReadOptions)
    def examples(self, **keywords: Unpack[ReadKeywords]) -> "tf.data.Dataset":
        """A dict a record. Batches are padded with zeros, and `KEY_length` tells how far.

        That is the size of `KEY`'s first axis. It is there if it varies, or if `keys` names it.
        """
        options = ReadOptions(**keywords)
        wanted = self._wanted(options, self._images)

        def samples(epoch: Epoch) -> "tf.data.Dataset":
            records = self._read(epoch, _Slide(), lambda records: records)
            return records.map(self._parser(wanted), tf.data.AUTOTUNE)

        return self._deliver(options, _Slide(), self._images, samples)

    @spelled_out(ReadOptions)
    def windows(
        self,
        size: int,
        shift: int = 1,
        horizon: int | None = None,
        *,
        target: str | None = None,
        stride: int = 1,
        **keywords: Unpack[ReadKeywords],
    ) -> "tf.data.Dataset":
        """Every run of `size` records, `stride` apart, within one file: each key is `[size, ...]`.

        With `horizon`, the key `target` is that of the record so many after the window's last,
        and windows that have no such record are left out. `target` is `"label"` by default. If
        its first axis varies, `target_length` gives it; if it is a picture, `augment` changes it
        with the window. These two keys take the place of any of the files' own by those names.
        """
        options = ReadOptions(**keywords)
        stride = checks.whole("stride", stride)
        length = (checks.whole("size", size) - 1) * stride + 1
        target = self._checked_target(target, horizon)
        ahead = 0 if horizon is None else checks.whole("horizon", horizon, 0)
        slide = _Slide(length + ahead, checks.whole("shift", shift))
        if slide.span > (longest := max(file.records for file in self._files)):
            raise OptionError(
                f"a window needs {slide.span:,} records, and the longest file has {longest:,}; "
                "give a smaller size, or use .examples() if a record is a whole clip"
            )
        at_target = self._target_keys(target)
        stills = [name for name in self._images if len(self._guesses[name].shape) == 3]
        images = [name for name in stills if name not in at_target]
        images += ["target"] if target in stills else []
        wanted = self._wanted(options, images, at_target)

        def cut(span: Tensors) -> Tensors:
            window = self._rows(span, wanted, slice(0, length, stride))
            last = self._rows(span, at_target.values(), slice(-1, None))
            return window | {name: last[key][0] for name, key in at_target.items()}

        parsed = {*wanted, *at_target.values()}
        parse = self._parser(parsed | {self._varying[key] for key in parsed & self._varying.keys()})

        def samples(epoch: Epoch) -> "tf.data.Dataset":
            return self._read_spans(epoch, slide, parse).map(no_autograph(cut))

        return self._deliver(options, slide, images, samples)

    def _deliver(
        self,
        options: ReadOptions,
        slide: _Slide,
        images: list[str],
        samples: "Callable[[Epoch], tf.data.Dataset]",
    ) -> "tf.data.Dataset":
        check_pure(options, "build a dataset, and open that with clipshard.open")
        options.refuse_objects("only clipshard.open reads those")
        if options.changes and images and any(map(_IN_PICTURE.search, self._guesses)):
            warnings.warn(
                "augment does not move these records' regions, and takes their masks for frames; "
                "if they are a clipshard dataset, open its folder with clipshard.open",
                ClipshardWarning,
                stacklevel=3,
            )
        total = sum(slide.count(file.records) for file in self._files)
        count = len(checks.share_of(total, options.shard))
        if options.shard and options.drop_remainder:
            count = total // options.shard[1]

        def with_draw(position: "tf.Tensor", pair: Any) -> Any:
            share = options.shard[0] if options.shard else 0
            return pair[0] | {DRAW: Draw(pair[1]).at(share).at(position).key}

        def drawn(epoch: Epoch) -> "tf.data.Dataset":
            pairs = tf.data.Dataset.zip(samples(epoch), epoch.keys())
            return pairs.enumerate().map(no_autograph(with_draw))

        delivery = Delivery(
            finishing=Finishing(options=options, images=images), steps=options.steps(count)
        )
        return delivery.dataset(drawn if options.is_augmented else samples)

    def _target_keys(self, target: str | None) -> dict[str, str]:
        """The keys that a horizon adds, each with the key of the record that it is taken from."""
        if target is None:
            return {}
        if target not in self._varying:
            return {"target": target}
        return {"target": target, "target" + _LENGTH: self._varying[target]}

    def _rows(self, span: Tensors, keys: Iterable[str], rows: slice) -> Tensors:
        """Some of a span's records, without the padding that only the others needed."""
        taken = {key: span[key][rows] for key in keys}
        for key in taken.keys() & self._varying.keys():
            taken[key] = taken[key][:, : tf.reduce_max(span[self._varying[key]][rows])]
        return taken

    def _read_spans(self, epoch: Epoch, slide: _Slide, parse: Any) -> "tf.data.Dataset":
        """In order, a record is decoded once. Shuffled, spans wait in the buffer undecoded."""
        if not epoch.options.shuffle:
            return self._read(
                epoch, slide, lambda each: slide.over(each.map(parse, tf.data.AUTOTUNE))
            )

        def wrap(records: "tf.data.Dataset") -> "tf.data.Dataset":
            return slide.over(records.map(no_autograph(lambda record: {"records": record})))

        def decode(span: Tensors) -> Any:
            parsed = tf.data.Dataset.from_tensor_slices(span["records"]).map(parse)
            if all(spec.shape.is_fully_defined() for spec in parsed.element_spec.values()):
                # A loop cannot pad, but is nearly three times as fast as a dataset.
                return tf.map_fn(parse, span["records"], fn_output_signature=parsed.element_spec)
            return slide.stack(parsed).get_single_element()

        return self._read(epoch, slide, wrap).map(no_autograph(decode), tf.data.AUTOTUNE)

    def _read(
        self,
        epoch: Epoch,
        slide: _Slide,
        to_samples: "Callable[[tf.data.Dataset], tf.data.Dataset]",
    ) -> "tf.data.Dataset":
        """This reader's samples, mixed if asked. `to_samples` gets one file."""
        options = epoch.options
        counts = np.array([slide.count(file.records) for file in self._files], np.int64)
        share = checks.share_of(int(counts.sum()), options.shard)
        starts = counts.cumsum() - counts
        first, stop = (np.clip(edge - starts, 0, counts) for edge in (share.start, share.stop))
        used = first < stop
        paths = tf.constant([file.path for file in self._files])
        compressions = tf.constant([file.compression for file in self._files])
        columns = (
            paths,
            compressions,
            first * slide.shift,
            (stop - first - 1) * slide.shift + slide.span,
        )
        stretches = tf.data.Dataset.from_tensor_slices(tuple(each[used] for each in columns))

        def read(path: Any, compression: Any, skipped: Any, taken: Any) -> "tf.data.Dataset":
            return to_samples(tf.data.TFRecordDataset(path, compression).skip(skipped).take(taken))

        samples = epoch.mix(stretches, int(used.sum()), "files").interleave(
            no_autograph(read), cycle_length=_MIXED_FILES if options.shuffle else 1
        )
        sizes = np.repeat([file.largest * slide.span for file in self._files], stop - first)
        return epoch.mix(samples, fitting(sizes, options.buffer_bytes), "records")

    def _parser(self, wanted: Collection[str]) -> Any:
        """Runs the code that `inspect` prints. TensorFlow prunes the decoding of unused keys."""
        module: dict[str, Any] = {}
        exec(self._code, module)

        def parse(record: "tf.Tensor") -> Tensors:
            tensors = module["parse"](record)
            tensors |= {name: tf.shape(tensors[key])[0] for name, key in self._lengths.items()}
            return {name: tensors[name] for name in wanted}

        return no_autograph(parse)

    def _wanted(
        self, options: ReadOptions, images: Collection[str], added: Collection[str] = ()
    ) -> set[str]:
        """The keys to parse. The view makes those in `added` itself."""
        available = {*self._guesses, *self._lengths, *added}
        wanted = (
            options.wanted(available)
            if options.augment_sample is None
            else available & options.named
        )
        if options.keys is None or options.takes_samples(has_images=bool(images)):
            wanted = {*self._guesses, *self._varying.values(), *(wanted if options.keys else ())}
        return wanted - set(added)

    def _pictures(self) -> list[str]:
        """Float tensors may be points or features, so they count only if nothing else does."""
        shaped = [
            guess
            for guess in self._guesses.values()
            if len(guess.item) >= 3 and len(guess.shape) <= 4 and guess.shape[-1] in (1, 3, 4)
        ]
        likely = [
            guess
            for guess in shaped
            if guess.dtype == "uint8" or not isinstance(guess.content, SerializedTensor)
        ]
        return [guess.name for guess in likely or shaped]

    def _checked_images(self, images: Collection[str]) -> list[str]:
        names = [images] if isinstance(images, str) else list(images)
        possible = [name for name, guess in self._guesses.items() if len(guess.shape) in (3, 4)]
        for name in names:
            if name not in possible:
                there = ", ".join(possible) or "none"
                raise OptionError(f"images has {name!r}; the keys with 3 or 4 axes are {there}")
        return names

    def _checked_target(self, target: str | None, horizon: int | None) -> str | None:
        if horizon is None and target is not None:
            raise OptionError("target needs a horizon: 1 is the record after a window, 0 its last")
        if horizon is None:
            return None
        if (target := "label" if target is None else target) not in self._guesses:
            there = ", ".join(self._guesses)
            raise OptionError(f"there is no key {target!r} to be the target; give one of {there}")
        return target
