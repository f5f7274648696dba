"""Builds and reads with the toys, in a clipshard that has them. Saves what came back."""

import pickle
from pathlib import Path

from clipshard import reader
from clipshard.cli.main import main

BUILDS = {
    "cropped": "--size 48x48",
    "padded": "--size 64x64 --fit pad",
}
CHANGES = reader.Augment(pad=4, resized_crop=(50, 70), area=(0.8, 1), flip_horizontal=True)

for name, flags in BUILDS.items():
    toys = f"--encoding zipped --feature spot --feature take --fps 12.5 --part-size 0.03 {flags}"
    assert main(f"check labels.csv {toys}".split()) == 0
    assert main(f"build labels.csv --output {name} {toys}".split()) == 0
    for command in (f"verify {name} --decode", f"info {name}", f"preview {name} -o {name}.html"):
        assert main(command.split()) == 0

data = reader.open_dataset("cropped")
framed = {"num_frames": 4, "resize": 60, "crop": 50, "random": True, "seed": 1, "repeat": 8}
views = {
    "videos": data.videos(),
    "padded": reader.open_dataset("padded").videos(),
    "windows": data.windows(size=3, augment=reader.Augment(flip_vertical=True), seed=0),
    "clips": data.clips(augment=CHANGES, **framed),
    "spots alone": data.clips(augment=CHANGES, keys={"spot": "spot"}, **framed),
}
read = {name: list(view.as_numpy_iterator()) for name, view in views.items()}
Path("read.pickle").write_bytes(
    pickle.dumps(read | {"arrays": list(reader.open_arrays("cropped"))})
)
