"""The tf.data readers that people write by hand. Both are endless, and give (video, label)."""

from pathlib import Path

import tensorflow as tf

AUTOTUNE = tf.data.AUTOTUNE


def clips(folder: Path, num_frames: int, stride: int, crop: int) -> tf.data.Dataset:
    """Parses, picks the frames, decodes those with `map_fn`, and crops."""

    def sample(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        images, label = _parse(record)
        count = tf.size(images)
        slack = tf.maximum(count - (num_frames - 1) * stride, 1)
        start = tf.random.uniform([], 0, slack, tf.int32)
        picked = tf.gather(images, tf.minimum(start + tf.range(num_frames) * stride, count - 1))
        return tf.image.random_crop(_decode(picked), [num_frames, crop, crop, 3]), label

    files = _shards(folder)
    records = (
        tf.data.Dataset.from_tensor_slices(files)
        .shuffle(len(files))
        .repeat()
        .interleave(tf.data.TFRecordDataset, num_parallel_calls=AUTOTUNE)
    )
    return records.shuffle(64).map(sample, AUTOTUNE).prefetch(AUTOTUNE)


def windows(folder: Path, size: int) -> tf.data.Dataset:
    """Slides over the encoded frames, and decodes each window anew."""

    def slide(images: tf.Tensor, label: tf.Tensor) -> tf.data.Dataset:
        starts = tf.data.Dataset.range(tf.size(images, tf.int64) - size + 1)
        return starts.map(lambda start: (images[start : start + size], label))

    def decode(images: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _decode(images), label

    records = tf.data.TFRecordDataset(_shards(folder)).repeat()
    return records.map(_parse, AUTOTUNE).flat_map(slide).map(decode, AUTOTUNE).prefetch(AUTOTUNE)


def _shards(folder: Path) -> list[str]:
    return sorted(str(path) for path in folder.glob("train-*.tfrecord"))


def _parse(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    context, lists = tf.io.parse_single_sequence_example(
        record,
        {"clip/label/index": tf.io.VarLenFeature(tf.int64)},
        {"image/encoded": tf.io.FixedLenSequenceFeature([], tf.string)},
    )
    return lists["image/encoded"], context["clip/label/index"].values


def _decode(images: tf.Tensor) -> tf.Tensor:
    return tf.map_fn(
        lambda image: tf.io.decode_jpeg(image, 3), images, fn_output_signature=tf.uint8
    )
