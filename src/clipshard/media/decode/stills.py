"""Arrays and folders of images as videos: evenly spaced frames that can be read in any order."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction

import cv2
import numpy as np
import simplejpeg

from clipshard import storage
from clipshard.errors import Fault, FaultError
from clipshard.media.files import Files, OpenFile
from clipshard.media.limits import MAX_PIXELS, check_frame_size
from clipshard.media.sizes import Display
from clipshard.media.sources import FOREVER, Demand, FrameTable, TimedFrame
from clipshard.pictures.ycbcr import Pixels
from clipshard.records.spans import MICROSECONDS, to_microseconds
from clipshard.storage import npy

DEFAULT_RATE = Fraction(25)
NPY_MAGIC = b"\x93NUMPY"

_IMAGE_NAME = re.compile(r"[^.].*\.(jpe?g|png|bmp|webp|tiff?|p[bgpn]m|jp2|avif)", re.IGNORECASE)
_MOST_IMAGE_BYTES = 8 * MAX_PIXELS
_BATCH_BYTES = 64 << 20


class _Stills(ABC):
    has_audio = False
    remarks: frozenset[str] = frozenset()

    def __init__(self, count: int, rate: Fraction | None, height: int, width: int) -> None:
        check_frame_size(height, width)
        self._count = count
        self.display = Display(height=height, width=width)
        self.frame_rate = rate or DEFAULT_RATE

    @abstractmethod
    def _load(self, index: int) -> Pixels: ...

    def timed_frames(self, demand: Demand) -> Iterator[TimedFrame]:
        index = -1
        while index < self._count - 1:
            needed = math.floor(demand.next_needed_us() * self.frame_rate / MICROSECONDS) - 1
            index = min(max(index + 1, needed), self._count - 1)
            before, time, end = (self._time_us(index + step) for step in (-1, 0, 1))
            timed = TimedFrame(time, end, is_local=True, is_last=index == self._count - 1)
            try:
                if demand.wants(
                    before if index else -FOREVER, time, FOREVER if timed.is_last else end
                ):
                    timed.image = self._load(index)
            except FaultError as error:
                timed.fault = error.fault
            yield timed

    def table(self) -> FrameTable:
        return FrameTable(
            np.fromiter(map(self._time_us, range(self._count)), np.int64), self._count
        )

    def end_us(self) -> int:
        return self._time_us(self._count)

    def estimate_end_us(self) -> int:
        return self.end_us()

    def soundtrack(self, sample_rate: int) -> None:
        return None

    def _time_us(self, index: int) -> int:
        return to_microseconds(index / self.frame_rate)


class Cube(_Stills):
    """A uint8 `.npy` of `[T, H, W, C]` or `[T, H, W]`. Nothing in it is ever unpickled."""

    def __init__(self, stream: OpenFile, rate: Fraction | None) -> None:
        self._stream = stream
        shape, self._is_fortran, self._offset = _read_header(stream)
        super().__init__(shape[0], rate, shape[1], shape[2])
        self._shape = (*shape, 1)[1:4]
        self._frame_bytes = math.prod(self._shape)
        self._batch_start, self._batch = 0, np.empty((0, *self._shape), np.uint8)
        held = (stream.size - self._offset) // self._frame_bytes
        self._cut = Fault("truncated", f"it is truncated: it holds {held} of {shape[0]} frames")
        if held < self._count:
            if not held or self._is_fortran:
                raise FaultError(self._cut.kind, self._cut.reason)
            self._count = held + 1  # the last one stands for all that are lost
        self._held, self._length = held, shape[0]

    def timed_frames(self, demand: Demand) -> Iterator[TimedFrame]:
        for timed in super().timed_frames(demand):
            if timed.is_last and self._held < self._length:
                timed = TimedFrame(timed.time_us, FOREVER, fault=self._cut, is_last=True)
            yield timed

    def table(self) -> FrameTable:
        times = super().table().times_us
        if self._held >= self._length:
            return FrameTable(times, self._length)
        return FrameTable(times[:-1], self._length, int(times[-1]), self._cut)

    def close(self) -> None:
        self._stream.close()

    def _load(self, index: int) -> Pixels:
        if index >= self._held:
            raise FaultError(self._cut.kind, self._cut.reason)
        if self._is_fortran:
            frame = self._load_scattered(index)
        else:
            frame = self._read(index * self._frame_bytes, self._frame_bytes).reshape(self._shape)
        return np.ascontiguousarray(frame[..., 0] if self._shape[2] == 1 else frame[..., :3])

    def _load_scattered(self, index: int) -> Pixels:
        """In Fortran order a frame is spread over the whole file, so one pass gathers many."""
        if not 0 <= index - self._batch_start < len(self._batch):
            count = min(max(1, _BATCH_BYTES // self._frame_bytes), self._count - index)
            batch = np.empty((self._frame_bytes, count), np.uint8)
            step = max(1, _BATCH_BYTES // 8 // self._count)
            for start in range(0, self._frame_bytes, step):
                rows = batch[start : start + step]
                values = self._read(start * self._count, len(rows) * self._count)
                rows[:] = values.reshape(len(rows), -1)[:, index : index + count]
            self._batch_start, self._batch = index, batch.reshape(*self._shape[::-1], count).T
        frame: Pixels = self._batch[index - self._batch_start]
        return frame.copy()

    def _read(self, start: int, length: int) -> Pixels:
        return np.frombuffer(self._stream.read_at(self._offset + start, length), np.uint8)


class ImageFolder(_Stills):
    """The images in a folder, in natural order: `2.jpg` comes before `10.jpg`."""

    def __init__(self, folder: storage.File, files: Files, rate: Fraction | None) -> None:
        self._files = files
        self._images = _list_images(files.list_folder(folder.path))
        if not self._images:
            raise FaultError("no_video_stream", "it is a folder with no images in it")
        height, width = self._first_readable().shape[:2]
        super().__init__(len(self._images), rate, height, width)

    def close(self) -> None:
        """Each image was closed when it had been read."""

    def _first_readable(self) -> Pixels:
        errors = []
        for index in range(min(len(self._images), 100)):
            try:
                return self._load(index)
            except FaultError as error:
                errors.append(error)
        raise errors[0]

    def _load(self, index: int) -> Pixels:
        image = self._images[index]
        name = storage.name_of(image.path)
        try:
            if image.size > _MOST_IMAGE_BYTES:
                raise FaultError("too_large", f"it is over {_MOST_IMAGE_BYTES:,} bytes")
            if image.size == 0:
                raise FaultError("damaged", "it is empty")
            with closing(self._files.open(image)) as stream:
                return _decode_image(stream.read_at(0, image.size))
        except FaultError as error:
            raise FaultError(error.fault.kind, f"{name}: {error.fault.reason}") from None


def _read_header(stream: OpenFile) -> tuple[tuple[int, ...], bool, int]:
    """A cube's shape, whether it is in Fortran order, and where its values start."""
    if (header := npy.parse_header(stream.read_at(0, npy.HEADER_BYTES))) is None:
        raise FaultError("unreadable", "its .npy header is damaged")
    shape, is_fortran, dtype, offset = header
    has_frames = len(shape) == 3 or (len(shape) == 4 and shape[3] in (1, 3, 4))
    if dtype != np.uint8 or not has_frames or min(shape) <= 0:
        raise FaultError(
            "unreadable",
            f"it is an array of {dtype} {list(shape)}; a video is uint8 [T, H, W, C] with "
            "1, 3 or 4 channels, and --tensor keeps any other array",
        )
    return shape, is_fortran, offset


def _list_images(files: list[storage.File]) -> list[storage.File]:
    named = {storage.name_of(file.path): file for file in files if not file.is_folder}
    names = [name for name in named if _IMAGE_NAME.fullmatch(name)]
    numbered = [name for name in names if re.search(r"\d", name.rpartition(".")[0])]
    return [named[name] for name in sorted(numbered or names, key=_natural_order)]


def _natural_order(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", name.rpartition(".")[0].casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name


def _decode_image(data: bytes) -> Pixels:
    if data.startswith(b"\xff\xd8") and (pixels := _decode_plain_jpeg(data)) is not None:
        return pixels
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise FaultError("too_large", f"it has over {MAX_PIXELS:,} pixels") from None
        image = None
    if image is None:
        raise FaultError("damaged", "it is damaged, or not an image")
    check_frame_size(*image.shape[:2], subject="it is")
    return np.asarray(image, np.uint8)


def _decode_plain_jpeg(data: bytes) -> Pixels | None:
    """Raises for damage, which OpenCV paints over. `None` leaves rotation and oddities to it."""
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(data)
        check_frame_size(int(height), int(width), subject="it is")
        pixels = np.asarray(simplejpeg.decode_jpeg(data))
    except ValueError as error:
        if re.search(r"(?i)premature|bad (huffman|arithmetic)|instead of RST", str(error)):
            raise FaultError("damaged", f"it is damaged ({error})") from None
        return None
    return None if b"Exif\0\0" in data[:4096] else pixels
