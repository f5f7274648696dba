"""A video's masks as a user keeps them: a folder of PNGs, or a `.npy`.

Files that cannot be used raise `FaultError`.
"""

import functools
import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.pictures import stills
from clipshard.storage import File
from clipshard.storage.npy import ArrayFile
from clipshard.storage.pointers import describe_pointer
from .rasters import VOID, Mask, count_values
from .tracks import MaskSource

_MOST_PIXELS = 2**27
_PNG_NAME = re.compile(r"[^.].*\.png", re.IGNORECASE | re.DOTALL)
_LAST_NUMBER = re.compile(r".*?([0-9]{1,18})[^0-9]*", re.DOTALL)
_BIT_DEPTH = 24  # its place in a PNG
_SAVE_AS = "save each object's number as a palette index or an 8-bit gray value"


class MaskFiles(ABC):
    """The masks of one video, each under a key. One that is void all over counts as none."""

    path: str

    @abstractmethod
    def keys_by_frame(self, length: int) -> Mapping[int, int]:
        """For a video of so many frames. A frame may be the one after its last."""

    @abstractmethod
    def name_of(self, key: int) -> str: ...

    @abstractmethod
    def _values(self, key: int) -> Mask: ...

    @abstractmethod
    def __len__(self) -> int: ...

    def read(self, key: int) -> Mask | None:
        mask = self._values(key)
        return None if mask.min() == VOID else mask

    @functools.cached_property
    def is_black_and_white(self) -> bool:
        """Whether no mask has a value but 0 and 255, which is then the object and not void."""
        return not any(count_values(self._values(key))[1:VOID].any() for key in range(len(self)))


class MaskFolder(MaskFiles):
    """A PNG for each frame that has a mask."""

    def __init__(self, path: str, stems: Sequence[str] | None) -> None:
        self.path, self._stems, self._files = path, stems, _list_pngs(path)

    def __len__(self) -> int:
        return len(self._files)

    def name_of(self, key: int) -> str:
        return self._files[key].path

    def keys_by_frame(self, length: int) -> Mapping[int, int]:
        stems = [storage.name_of(file.path)[: -len(".png")] for file in self._files]
        frames = self._numbered(stems, length) if self._stems is None else self._named(stems)
        keys: dict[int, int] = {}
        for key, frame in enumerate(frames):
            if (other := keys.setdefault(frame, key)) != key:
                both = f"{self.name_of(other)} and {storage.name_of(self.name_of(key))}"
                raise FaultError("mismatch", f"{both} are masks of one frame; keep one of them")
        return keys

    def _named(self, stems: list[str]) -> list[int]:
        frames = {stem: frame for frame, stem in enumerate(self._stems or ())}
        for key, stem in enumerate(stems):
            if stem not in frames:
                raise FaultError(
                    "mismatch",
                    f"{self.name_of(key)} is the mask of no frame; give each mask its frame's "
                    f"name, such as {next(iter(frames))}.png",
                )
        return [frames[stem] for stem in stems]

    def _numbered(self, stems: list[str], length: int) -> list[int]:
        numbers = []
        for key, stem in enumerate(stems):
            if not (found := _LAST_NUMBER.fullmatch(stem)):
                reason = f"{self.name_of(key)} has no frame number in its name"
                raise FaultError("mismatch", f"{reason}; name the masks 0.png, 1.png and so on")
            numbers.append(int(found[1]))
        if (last := max(numbers)) > length:
            reason = f"{self.name_of(numbers.index(last))} lies past the end of the video"
            raise FaultError("mismatch", f"{reason}, which has {length:,} frames")
        if min(numbers) == 0:
            return numbers
        if last == length:
            return [number - 1 for number in numbers]
        raise FaultError(
            "mismatch",
            f"the masks in {self.path} are numbered {min(numbers):,} to {last:,} for {length:,} "
            f"frames, which could count from 0 or from 1; add a mask that is {VOID} all over, as "
            f"0.png if they count from 0, or as {length}.png if they count from 1",
        )

    def _values(self, key: int) -> Mask:
        path = self.name_of(key)
        try:
            data = storage.read_bytes(path)
        except storage.FILE_FAULTS as error:
            raise FaultError("unreadable", f"cannot read {path}: {error.strerror}") from None
        return _as_mask(_png_values(data, path), path)


class MaskArray(MaskFiles):
    """`[T, H, W]`, with a mask for each frame of the whole video."""

    def __init__(self, file: File) -> None:
        self.path, self._array = file.path, ArrayFile.open(file)
        shape = self._array.shape
        if len(shape) < 3 or shape[3:] not in ((), (1,)) or not min(shape):
            reason = f"{self.path} has the shape {shape}"
            raise FaultError("unreadable", f"{reason}; save the masks as [frames, height, width]")
        _check_size(shape[1], shape[2], self.path)

    def __len__(self) -> int:
        return self._array.shape[0]

    def name_of(self, key: int) -> str:
        return f"mask {key:,} of {self.path}"

    def keys_by_frame(self, length: int) -> Mapping[int, int]:
        if len(self) != length:
            raise FaultError(
                "mismatch",
                f"{self.path} has {len(self):,} masks, and the video has {length:,} frames; give "
                f"one for each frame of the whole video, with {VOID} all over where there is none",
            )
        return {frame: frame for frame in range(length)}

    def _values(self, key: int) -> Mask:
        values = self._array[np.array([key])].reshape(self._array.shape[1:3])
        return _as_mask(values, self.name_of(key))


def describe_masks(file: File, labels: Mapping[int, str] | None = None) -> MaskSource:
    """Lists a folder, and reads no mask."""
    files = _list_pngs(file.path) if file.is_folder else [file]
    facts = [(storage.name_of(each.path), each.size, each.modified) for each in files]
    version = hashlib.blake2b(ascii(facts).encode(), digest_size=12).hexdigest()
    # A folder's own time also changes with files that are no masks.
    steady = replace(file, modified=0) if file.is_folder else file
    return MaskSource(steady, version, tuple(sorted((labels or {}).items())))


@functools.lru_cache(maxsize=4)  # the clips of a video come one after another
def open_masks(source: MaskSource, stems: tuple[str, ...] | None) -> MaskFiles:
    """`stems` are those of the frames, in order, if the video is a folder of images."""
    return MaskFolder(source.file.path, stems) if source.file.is_folder else MaskArray(source.file)


def _list_pngs(folder: str) -> list[File]:
    try:
        files = storage.list_folder(folder)
    except storage.FILE_FAULTS as error:
        raise FaultError("unreadable", f"cannot read {folder}: {error.strerror}") from None
    pngs = [f for f in files if not f.is_folder and _PNG_NAME.fullmatch(storage.name_of(f.path))]
    if not pngs:
        reason = f"there are no PNG files in {folder}"
        raise FaultError("missing", f"{reason}; give a folder with one PNG a frame, or a .npy")
    return pngs


def _png_values(data: bytes, path: str) -> NDArray[Any]:
    """Palette indices or gray values, as the file stores them."""
    if pointer := describe_pointer(data):
        raise FaultError("unreadable", f"{path} is {pointer}")
    image = stills.open_image(io.BytesIO(data))
    if image is None or image.format != "PNG":
        raise FaultError("damaged", f"{path} is damaged, or not a PNG")
    _check_size(image.height, image.width, path)
    try:
        values = np.asarray(image)
    except (OSError, SyntaxError, ValueError) as error:
        raise FaultError("damaged", f"{path} is damaged ({error})") from None
    if values.ndim == 3:
        return _gray_of(values, image, data[_BIT_DEPTH], path)
    # Pillow stretches gray of 2 or 4 bits to 8.
    return values // (255 // (2 ** data[_BIT_DEPTH] - 1)) if image.mode == "L" else values


def _gray_of(values: NDArray[Any], image: Image.Image, depth: int, path: str) -> NDArray[Any]:
    """Of a PNG with several channels, in which only one says anything."""
    has_alpha = image.mode.endswith("A")
    gray, colours = values[..., 0], values[..., : values.shape[2] - has_alpha]
    if depth > 8 or (colours != gray[..., None]).any():
        raise FaultError("unreadable", f"{path} has colours, and not values; {_SAVE_AS}")
    alpha = values[..., -1]
    if has_alpha and alpha.min() < 255 and ((alpha > 0) != (gray > 0)).any():
        raise FaultError("unreadable", f"{path} has its mask in its transparency; {_SAVE_AS}")
    return gray


def _as_mask(values: NDArray[Any], name: str) -> Mask:
    if values.dtype.kind == "b":
        return (values.view(np.uint8) > 0).view(np.uint8)
    if values.dtype != np.uint8:
        values = values if values.dtype.kind in "fc" else values.astype(np.int64)
        is_wrong = ~((values >= 0) & (values <= VOID) & (values == values.round()))
        if is_wrong.any():
            raise FaultError(
                "unreadable",
                f"{name} has the value {values[is_wrong][0]}, and a mask holds whole numbers from "
                f"0 to {VOID}; number the objects from 1, with 0 as background and {VOID} as void",
            )
    return np.ascontiguousarray(values.real, np.uint8)


def _check_size(height: int, width: int, path: str) -> None:
    if height * width > _MOST_PIXELS:
        reason = f"{path} is {width:,} by {height:,} pixels"
        raise FaultError("too_large", f"{reason}, and a mask may have {_MOST_PIXELS:,} in all")
