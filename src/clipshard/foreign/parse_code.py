"""The source of a `tf.io` function that parses surveyed files.

`inspect` prints it and `open_records` runs it. Keys and paths come from the files, so they must
enter the code only as literals, by `repr`.
"""

import math

from .arrays import STORED_DTYPES, Array, SizeKey
from .contents import ImageFile
from .keys import FILLERS, Guess
from .survey import Survey

_LISTED_FILES = 8

_DECODE_EACH = '''
def decode_each(decode, values, shape, dtype):
    """Decodes a list of values, which may be empty, into one tensor."""
    return tf.cond(
        tf.shape(values)[0] > 0,
        lambda: tf.map_fn(decode, values, fn_output_signature=dtype),
        lambda: tf.zeros([0] + [size or 0 for size in shape], dtype),
    )
'''


def parse_code(survey: Survey) -> str:
    """A module that defines `parse(record)`, giving a dict of tensors, and a `dataset` of them."""
    return "\n".join([parse_function(survey), "", "", *_reading(survey), ""])


def parse_function(survey: Survey) -> str:
    """A module that defines `parse(record)` alone, and opens no file."""
    guesses = survey.guesses()
    lines = ["import tensorflow as tf", ""]
    if any(guess.content and guess.has_many_items for guess in guesses):
        lines += _DECODE_EACH.split("\n")
    # Decoding replaces a value, so the keys that give other keys' sizes are decoded last.
    sizes = [
        size for each in guesses if isinstance(each.content, Array) for size in each.dimensions
    ]
    size_keys = {size.key for size in sizes if isinstance(size, SizeKey)}
    in_order = sorted(guesses, key=lambda guess: guess.key in size_keys)
    body = [
        *_parsing(survey, guesses),
        *(line for guess in in_order for line in (*_doubt(guess), *_decoding(guess))),
        "return {",
        *(f"    {guess.name!r}: {_result(guess)}," for guess in guesses),
        "}",
    ]
    return "\n".join([*lines, "", "def parse(record):", *_indented(body)])


def _parsing(survey: Survey, guesses: list[Guess]) -> list[str]:
    def specs(start: str, *, is_list: bool) -> list[str]:
        chosen = [
            f"    {each.key!r}: {_spec(each)}," for each in guesses if each.is_list == is_list
        ]
        return [start + " = {", *chosen, "}"] if chosen else [start + " = {}"]

    if survey.layout == "bare":
        return [f"context = {{{guesses[0].key!r}: record}}"]
    if survey.layout == "Example":
        return [
            *specs("features", is_list=False),
            "context = tf.io.parse_single_example(record, features)",
        ]
    return [
        *specs("features", is_list=False),
        *specs("list_features", is_list=True),
        "context, lists = tf.io.parse_single_sequence_example(record, features, list_features)",
    ]


def _spec(guess: Guess) -> str:
    dtype = f"tf.{STORED_DTYPES[guess.kind]}"
    if guess.count is None:
        return f"tf.io.RaggedFeature({dtype})"
    arguments = f"{list(guess.feature_shape)}, {dtype}"
    if guess.is_list:
        missing = ", allow_missing=True" if guess.is_optional else ""
        return f"tf.io.FixedLenSequenceFeature({arguments}{missing})"
    if guess.is_optional:
        default = _filler(guess) if guess.count == 1 else f"[{_filler(guess)}] * {guess.count}"
        arguments += f", default_value={default}"
    return f"tf.io.FixedLenFeature({arguments})"


def _stored(guess: Guess) -> str:
    return f"{'lists' if guess.is_list else 'context'}[{guess.key!r}]"


def _doubt(guess: Guess) -> list[str]:
    also = "also " if guess.content else ""
    return [f"# {guess.key!r} could {also}be {' or '.join(guess.others)}"] if guess.others else []


def _decoding(guess: Guess) -> list[str]:
    """The statement, if one is needed, that replaces a parsed value with its decoded tensor."""
    stored = _stored(guess)
    if guess.content is None:
        is_ragged = guess.is_list and guess.count is None
        return [f"{stored} = {stored}.to_tensor({_filler(guess)})"] if is_ragged else []
    if not guess.has_many_items:
        return [f"{stored} = {_decoded(guess, stored)}"]
    return [
        f"{stored} = decode_each(",
        f"    lambda value: {_decoded(guess, 'value')},",
        f"    {stored}, {list(guess.item)}, tf.{guess.dtype},",
        ")",
    ]


def _decoded(guess: Guess, value: str) -> str:
    dtype = f"tf.{guess.dtype}"
    if isinstance(guess.content, ImageFile):
        return f"tf.io.decode_image({value}, {guess.item[2]}, {dtype}, expand_animations=False)"
    if not isinstance(guess.content, Array):
        return f"tf.io.parse_tensor({value}, {dtype})"
    if guess.kind == "bytes":
        value = f"tf.io.decode_raw({value}, {dtype})"
    elif guess.dtype != STORED_DTYPES[guess.kind]:
        value = f"tf.cast({value}, {dtype})"
    return f"tf.reshape({value}, [{', '.join(map(_size, guess.dimensions))}])"


def _size(dimension: int | SizeKey) -> str:
    if isinstance(dimension, int):
        return str(dimension)
    return f"tf.reshape(context[{dimension.key!r}], [-1])[{dimension.position}]"


def _result(guess: Guess) -> str:
    if guess.content is None and not guess.is_list:
        return _stored(guess)
    return f"tf.ensure_shape({_stored(guess)}, {list(guess.shape)})"


def _filler(guess: Guess) -> str:
    filler = FILLERS[guess.kind]
    return "float('nan')" if isinstance(filler, float) and math.isnan(filler) else repr(filler)


def _reading(survey: Survey) -> list[str]:
    filled = [file for file in survey.files if file.records]
    compression = filled[0].compression
    paths = [file.path for file in filled if file.compression == compression][:_LISTED_FILES]
    lines = ["files = [", *_indented([f"{path!r}," for path in paths])]
    if len(paths) < len(filled):
        lines.append(f"    # {len(filled) - len(paths):,} more; reader.open_records takes them all")
    option = f", compression_type={compression!r}" if compression else ""
    return [*lines, "]", f"dataset = tf.data.TFRecordDataset(files{option}).map(parse)"]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
