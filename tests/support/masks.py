"""Masks as tests write and read them."""

import io

import numpy as np
from PIL import Image


def decoded(pngs):
    return np.stack([np.asarray(Image.open(io.BytesIO(png))) for png in pngs])


def runs_of(pixels):
    """Row by row, starting with background."""
    flat = np.append(False, pixels.ravel())
    return np.diff([0, *np.flatnonzero(flat[1:] != flat[:-1]), pixels.size])


def save_mask(path, values, mode="P"):
    """A palette's colours say nothing of its indices."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.uint8(values))
    if mode == "P":
        image.putpalette(np.random.default_rng(0).bytes(768))
    image.convert(mode).save(path)


def save_frames(folder, stems, size=(16, 24)):
    folder.mkdir(parents=True, exist_ok=True)
    for stem in stems:
        Image.new("RGB", size[::-1], "gray").save(folder / f"{stem}.jpg")
