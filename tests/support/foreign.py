"""TFRecord files as people write them by hand, with TensorFlow itself.

Each `write_*` returns what a reader should give for each record: a list of dicts of arrays.
"""

import numpy as np
import tensorflow as tf


def feature(value):
    values = value if isinstance(value, list) else [value]
    if isinstance(value, tf.train.Feature):
        return value
    if values and isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
    if values and isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def example(context, lists=None):
    features = tf.train.Features(feature={key: feature(value) for key, value in context.items()})
    if lists is None:
        return tf.train.Example(features=features).SerializeToString()
    steps = {
        key: tf.train.FeatureList(feature=list(map(feature, values)))
        for key, values in lists.items()
    }
    message = tf.train.SequenceExample(
        context=features, feature_lists=tf.train.FeatureLists(feature_list=steps)
    )
    return message.SerializeToString()


def write(path, payloads, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


def tensor(array):
    return tf.io.serialize_tensor(array).numpy()


def png(array):
    return tf.io.encode_png(array).numpy()


def pixels(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def write_trial(path, frames=6, first=0, compression=""):
    """An `Example` a frame. Frame `n` has the label `n`."""
    rows = [
        {"timestamp": np.float32(n / 4), "label": np.int64(n), "image_raw": pixels(n, 60, 80, 1)}
        for n in range(first, first + frames)
    ]
    payloads = [
        example(
            {
                "timestamp": float(row["timestamp"]),
                "label": int(row["label"]),
                "image_raw": tensor(row["image_raw"]),
            }
        )
        for row in rows
    ]
    write(path, payloads, compression)
    return rows


def write_lips(path):
    """A `SequenceExample` of JPEG frames, with a list of labels of another length."""
    rows, payloads = [], []
    for frames, letters in [(5, 3), (8, 2), (3, 4)]:
        jpegs = [tf.io.encode_jpeg(image).numpy() for image in pixels(frames, frames, 112, 112, 1)]
        labels = list(range(frames, frames + letters))
        payloads.append(example({}, {"frames": jpegs, "label": labels}))
        decoded = np.stack([tf.io.decode_jpeg(jpeg) for jpeg in jpegs])
        rows.append({"frames": decoded, "label": np.array(labels)})
    write(path, payloads)
    return rows


def write_matrices(path):
    """An `Example` with several serialized 2D tensors."""
    random = np.random.default_rng(0)
    rows = [
        {
            "feats": random.normal(size=(4, 4)),
            "labels": random.integers(0, 9, (2, 2), np.int32),
            "points": random.normal(size=(count, 3)).astype(np.float32),
        }
        for count in (2, 0, 5)
    ]
    write(path, [example({key: tensor(value) for key, value in row.items()}) for row in rows])
    return rows


def write_raw_videos(path, lengths=(4, 7, 2)):
    """A whole video as raw bytes."""
    return _write_videos(path, [pixels(n, n, 6, 8, 3) for n in lengths], np.ndarray.tobytes)


def write_float_videos(path):
    """A whole video as a float list."""
    videos = [pixels(n, n, 6, 8, 3).astype(np.float32) / 255 for n in (4, 7, 2)]
    return _write_videos(path, videos, lambda video: video.ravel().tolist())


def _write_videos(path, videos, flatten):
    sizes = [{"height": 6, "width": 8, "depth": 3, "category": n} for n in range(len(videos))]
    pairs = list(zip(sizes, videos, strict=True))
    write(path, [example(size | {"video": flatten(video)}) for size, video in pairs])
    return [size | {"video": video} for size, video in pairs]


def write_gaps(path):
    """Keys that some records lack, and lists whose steps differ in length."""
    image, sizes = pixels(0, 4, 5, 3), {"height": 4, "width": 5}
    full = {"n": 7, "x": [0.5, 1.5], "name": b"a", "tags": [1, 2, 3], "image": png(image)}
    lists = {"boxes": [[1, 2], [3], []], "frames": [png(image)] * 2}
    write(
        path,
        [
            example(full | sizes | {"flat": image.ravel().tolist()}, lists),
            example({"tags": tf.train.Feature()}, {}),
        ],
    )
    none = np.zeros((0, 4, 5, 3), np.uint8)
    return [
        {**sizes, "n": 7, "x": np.float32([0.5, 1.5]), "name": b"a", "tags": [1, 2, 3]}
        | {"image": image[None], "flat": image.astype(np.int64), "frames": np.stack([image] * 2)}
        | {"boxes": [[1, 2], [3, -1], [-1, -1]]},
        {"height": -1, "width": -1, "n": -1, "x": np.float32([np.nan] * 2), "name": b""}
        | {
            "tags": np.int64([]),
            "image": none,
            "flat": np.zeros((0, 5, 3), np.int64),
            "frames": none,
        }
        | {"boxes": np.zeros((0, 0), np.int64)},
    ]


def write_varied_sizes(path):
    """Videos and pictures of a different size in each record, one of which has no frames."""
    rows, payloads = [], []
    for frames, height, width in [(2, 6, 8), (5, 7, 5), (0, 3, 3)]:
        video = pixels(frames, frames, height, width, 3)
        sizes = {"height": height, "width": width, "channels": 3}
        lists = {"frames": list(map(png, video))}
        payloads.append(example(sizes | {"video": video.tobytes()}, lists))
        empty = np.zeros((0, 0, 0, 3), np.uint8)
        rows.append(sizes | {"video": video, "frames": video if frames else empty})
    write(path, payloads)
    return rows


def write_odd_names(path):
    """Keys that would be code, or a terminal's commands, if they did not stay text."""
    names = ["it's", 'a "b"', "back\\slash", "line\nbreak", "'] + 1 / 0 #", "\x1b[2J", "vidéo 名"]
    image = pixels(0, 2, 2, 1)
    write(path, [example(dict.fromkeys(names, png(image)), {"it's": [1, 2]})])
    return [dict.fromkeys(names, image) | {"it's_list": [1, 2]}]


def write_bare_tensors(path):
    """Records that are serialized tensors, with no `Example` around them."""
    arrays = [pixels(n, 3, 2) for n in range(3)]
    write(path, map(tensor, arrays))
    return [{"record": array} for array in arrays]


LAYOUTS = [
    write_trial,
    write_lips,
    write_matrices,
    write_raw_videos,
    write_float_videos,
    write_gaps,
    write_varied_sizes,
    write_odd_names,
    write_bare_tensors,
]


def assert_same_records(dataset, rows):
    """Each of the rows' keys has the same dtype, shape and values in the dataset's elements."""
    for found, row in zip(dataset.as_numpy_iterator(), rows, strict=True):
        for key, value in row.items():
            np.testing.assert_array_equal(found[key], value, err_msg=key, strict=True)
