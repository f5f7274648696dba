"""Find a moving object, from a CVAT export that has only key frames.

A red block changes its place and size beside a blue one. The model trains on random crops and
flips, which move the box with the block, and is scored on clips that it has not seen.
"""

import tempfile
from pathlib import Path
from xml.etree import ElementTree

import av
import keras
import numpy as np

import clipshard

CLIPS, FRAMES, HEIGHT, WIDTH, CROP = 24, 25, 48, 64, 40
KEY_FRAMES = (0, 8, 16, 24)
CORNERS = ("xtl", "ytl", "xbr", "ybr")


def draw_path(random):
    """A box for each key frame."""
    corners = random.uniform((10, 2), (40, 30), (len(KEY_FRAMES), 2))
    return np.hstack([corners, corners + random.uniform(9, 18, corners.shape)])


def make_video(path, random):
    """Writes a video, and returns the red block's box on each key frame."""
    red, blue = draw_path(random), draw_path(random)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, height=HEIGHT, width=WIDTH)
        for number in range(FRAMES):
            frame = random.integers(40, 80, (HEIGHT, WIDTH, 3), np.uint8)
            for boxes, color in ((blue, (40, 90, 220)), (red, (220, 60, 40))):
                left, top, right, bottom = (
                    round(np.interp(number, KEY_FRAMES, b)) for b in boxes.T
                )
                frame[top:bottom, left:right] = color
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return red


def make_export(path, video, boxes):
    """Writes one task in the format "CVAT for video 1.1"."""
    root = ElementTree.fromstring(
        f"""<annotations><version>1.1</version><meta>
          <task>
            <size>{FRAMES}</size><start_frame>0</start_frame><stop_frame>{FRAMES - 1}</stop_frame>
            <original_size><width>{WIDTH}</width><height>{HEIGHT}</height></original_size>
          </task>
          <source>{video}</source>
        </meta></annotations>"""
    )
    track = ElementTree.SubElement(root, "track", id="0", label="block")
    for number, box in zip(KEY_FRAMES, boxes, strict=True):
        corners = {name: f"{value:.2f}" for name, value in zip(CORNERS, box, strict=True)}
        ElementTree.SubElement(track, "box", corners, frame=str(number), keyframe="1", outside="0")
    ElementTree.ElementTree(root).write(path)


def make_model():
    """Each corner of the box is the mean place of a heat map."""
    frame = keras.Input((CROP, CROP, 3))
    features = keras.layers.Conv2D(12, 3, padding="same", activation="relu")(frame - 0.3)
    features = keras.layers.Conv2D(12, 3, padding="same", activation="relu")(features)
    heat = keras.layers.Reshape((CROP * CROP, 2))(keras.layers.Conv2D(2, 1)(features))
    places = (np.indices((CROP, CROP), np.float32).reshape(2, -1).T + 0.5) / CROP
    corners = keras.ops.einsum("bpc,pd->bcd", keras.ops.softmax(heat, axis=1), places)
    return keras.Model(frame, keras.layers.Flatten()(corners))  # ymin, xmin, ymax, xmax


def as_frames(video, boxes, object_mask):
    """A clip as a batch of frames. Those from which the block was cropped out weigh nothing."""
    return video, boxes[:, 0], keras.ops.cast(object_mask[:, 0], "float32")


def mean_iou(found, boxes):
    def area(near, far):
        return np.clip(far - near, 0, None).prod(axis=-1)

    both = area(np.maximum(found[..., :2], boxes[:, :2]), np.minimum(found[..., 2:], boxes[:, 2:]))
    either = area(found[..., :2], found[..., 2:]) + area(boxes[:, :2], boxes[:, 2:]) - both
    return np.mean(both / either)


def main(folder):
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    for name in (f"clip{number}" for number in range(CLIPS)):
        boxes = make_video(folder / f"{name}.mp4", random)
        make_export(folder / f"{name}.xml", f"{name}.mp4", boxes)
    clipshard.build(folder / "*.xml", folder / "out", split="train=0.75,val=0.25")
    data = clipshard.open(folder / "out")

    shape = {"dtype": "float32", "max_objects": 1, "keys": ("video", "boxes", "object_mask")}
    augment = clipshard.Augment(crop=CROP, flip_horizontal=True, flip_vertical=True)
    train = data.clips(
        "train", num_frames=8, stride=3, random=True, shuffle=True, seed=0, augment=augment, **shape
    )
    model = make_model()
    model.compile(keras.optimizers.Adam(0.01), "mean_absolute_error")
    model.fit(train.map(as_frames), epochs=15, shuffle=False, verbose=0)

    held_out = data.clips("val", num_frames=FRAMES, crop=CROP, **shape).map(as_frames)
    frames, boxes, _ = map(np.concatenate, zip(*held_out.as_numpy_iterator(), strict=True))
    iou, chance = mean_iou(model.predict_on_batch(frames), boxes), mean_iou(boxes.mean(0), boxes)
    print(f"held-out IoU: {iou:.2f} (chance: {chance:.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
