"""A foreign record to a dict of tensors, following the guesses about its keys.

`audit.parse_code` prints the same steps as source code.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from clipshard.foreign.arrays import STORED_DTYPES, Array
from clipshard.foreign.contents import ImageFile
from clipshard.foreign.keys import FILLERS, Guess
from clipshard.foreign.survey import BARE_KEY
from clipshard.graphs import Tensors, no_autograph


def parse_record(record: tf.Tensor, guesses: Sequence[Guess], *, is_bare: bool) -> Tensors:
    """A tensor for each guess. TensorFlow drops the decoding of those that go unused."""
    context, lists = {BARE_KEY: record}, {}
    if not is_bare:
        context, lists = tf.io.parse_single_sequence_example(
            record,
            {guess.key: _feature(guess) for guess in guesses if not guess.is_list},
            {guess.key: _feature(guess) for guess in guesses if guess.is_list},
        )
    tensors = {}
    for guess in guesses:
        stored = (lists if guess.is_list else context)[guess.key]
        tensors[guess.name] = tf.ensure_shape(_decode(stored, guess, context), guess.shape)
    return tensors


def _feature(guess: Guess) -> Any:
    dtype = tf.as_dtype(STORED_DTYPES[guess.kind])
    if guess.count is None:
        return tf.io.RaggedFeature(dtype)
    if guess.is_list:
        return tf.io.FixedLenSequenceFeature(guess.feature_shape, dtype, guess.is_optional)
    filler = [FILLERS[guess.kind]] * guess.count if guess.is_optional else None
    return tf.io.FixedLenFeature(guess.feature_shape, dtype, filler)


def _decode(stored: Any, guess: Guess, context: Tensors) -> tf.Tensor:
    if isinstance(stored, tf.RaggedTensor):
        return stored.to_tensor(FILLERS[guess.kind])
    if guess.content is None:
        return stored
    if not guess.has_many_items:
        return _decode_item(stored, guess, context)
    decode = no_autograph(lambda value: _decode_item(value, guess, context))
    return tf.cond(
        tf.shape(stored)[0] > 0,
        lambda: tf.map_fn(decode, stored, fn_output_signature=tf.as_dtype(guess.dtype)),
        lambda: tf.zeros([0, *(size or 0 for size in guess.item)], guess.dtype),
    )


def _decode_item(value: tf.Tensor, guess: Guess, context: Tensors) -> tf.Tensor:
    dtype = tf.as_dtype(guess.dtype)
    if isinstance(guess.content, ImageFile):
        return tf.io.decode_image(value, guess.item[2], dtype, expand_animations=False)
    if not isinstance(guess.content, Array):
        return tf.io.parse_tensor(value, dtype)
    shape = [
        size if isinstance(size, int) else tf.reshape(context[size.key], [-1])[size.position]
        for size in guess.dimensions
    ]
    flat = tf.io.decode_raw(value, dtype) if guess.kind == "bytes" else tf.cast(value, dtype)
    return tf.reshape(flat, shape)
