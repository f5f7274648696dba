"""A file of many pages as a video: a TIFF stack, or an animated WebP, which FFmpeg cannot read."""

import contextlib
import itertools
import math
import re
import tempfile
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import IO

import numpy as np
from PIL import Image, TiffImagePlugin

from clipshard import storage
from clipshard.errors import FaultError
from clipshard.media.convert.values import value_remarks
from clipshard.media.files import Files
from clipshard.media.limits import check_frame_size
from clipshard.options import Options
from clipshard.pictures import stills
from clipshard.pictures.convert.depth import depth_remarks
from clipshard.pictures.ycbcr import Pixels
from .base import Stills
from .images import check_samples, page_values

_COPIED_BYTES = 16 << 20  # at a time
# How ImageJ and OME-TIFF state the axes over which their pages run.
_IMAGEJ_AXIS = re.compile(r"^(channels|slices|frames)=(\d{1,9})$", re.MULTILINE)
_IMAGEJ_PAGES = re.compile(r"^images=(\d{1,9})$", re.MULTILINE)
_OME_AXIS = re.compile(r'\bSize([CZT])="(\d{1,9})"')
_OME_NAMES = {"C": "channels", "Z": "slices", "T": "frames"}


def is_stack(head: bytes) -> bool:
    """Whether a file that starts with `head` is one for `Stack`."""
    is_animated_webp = head[8:16] == b"WEBPVP8X" and int.from_bytes(head[20:21]) & 2
    return head.startswith(stills.TIFF_MAGICS) or bool(is_animated_webp)


class Stack(Stills):
    """A TIFF's pages are evenly spaced. A WebP's last as long as it says, if it does."""

    can_seek = False  # opening it goes through every page

    def __init__(self, file: storage.File, files: Files, options: Options) -> None:
        self._is_depth = options.color == "gray16"
        self._file, self._files = file, files
        with contextlib.ExitStack() as cleanup:
            stream = cleanup.enter_context(_on_disk(file, files))
            is_tiff = stream.read(4) in stills.TIFF_MAGICS
            self._pages = _tiff_pages(stream, files.beat, self._is_depth) if is_tiff else []
            if (image := stills.open_image(stream)) is None:
                raise FaultError("unreadable", "it is damaged, or its kind of pixel is unknown")
            self._image = image
            check_frame_size(image.height, image.width)
            rate, times_us = options.source_fps, []
            if not is_tiff:
                self._pages = list(range(getattr(image, "n_frames", 1)))
                if all(lengths := self._lengths_us(files.beat)):
                    times_us = [0, *itertools.accumulate(lengths)]
                    rate = Fraction(len(lengths) * 10**6, sum(lengths))
            if len(self._pages) < 2:
                raise FaultError("no_video_stream", "it is a still image, not a video")
            first = self._load(0)
            super().__init__(len(self._pages), rate, *first.shape[:2])
            if times_us:
                self.set_times(self.frame_rate, times_us)
            if self._is_depth:
                self.remarks = value_remarks(first)
            elif image.mode.startswith("I;16"):
                self.remarks = depth_remarks(np.asarray(image), _bits(image))
            self._cleanup = cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def _load(self, index: int) -> Pixels:
        self._files.confirm(self._file)
        with self._page(index) as page:
            if self._is_depth:
                return page_values(page)
            if page.mode.startswith("I;16"):
                return _deep_gray(page)
            return np.array(page if page.mode == "L" else page.convert("RGB"))

    def _lengths_us(self, beat: Callable[[], None]) -> list[int]:
        """Pillow tells how long a frame lasts only once it has decoded it."""
        lengths = []
        for index in range(len(self._pages)):
            with self._page(index) as page:
                lengths.append(1000 * int(page.info["duration"]))
            beat()
        return lengths

    @contextlib.contextmanager
    def _page(self, index: int) -> Iterator[Image.Image]:
        try:
            with stills.quiet_pillow():
                self._image.seek(self._pages[index])
                self._image.load()
                yield self._image
        except (MemoryError, FaultError):
            raise
        except Exception as error:  # Pillow lets its parsers' own errors through
            raise FaultError("damaged", f"its page {index + 1} is damaged ({error})") from None


@contextlib.contextmanager
def _on_disk(file: storage.File, files: Files) -> Iterator[IO[bytes]]:
    """Without a file descriptor, Pillow would read all of a compressed TIFF for each page."""
    if not storage.is_remote(file.path):
        with storage.open_read(file.path) as stream:
            yield stream
        return
    with tempfile.TemporaryFile() as copy, contextlib.closing(files.open(file)) as remote:
        for offset in range(0, file.size, _COPIED_BYTES):
            copy.write(remote.read_at(offset, _COPIED_BYTES))
        copy.seek(0)
        yield copy


def _tiff_pages(stream: IO[bytes], beat: Callable[[], None], is_depth: bool) -> list[int]:
    """The numbers of the pages that are frames. Raises `FaultError` unless they make one video."""
    sizes: dict[int, tuple[object, object]] = {}
    stated = 0
    try:
        for number, tags in stills.tiff_pages(stream):
            check_samples(tags, is_depth=is_depth)
            if not sizes:
                description = str(tags.get(TiffImagePlugin.IMAGEDESCRIPTION, ""))
                _check_axes(description, tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1))
                stated = max(map(int, _IMAGEJ_PAGES.findall(description)), default=0)
            sizes[number] = stills.size_in(tags)
            beat()
    except (EOFError, ValueError):
        raise FaultError(
            "truncated", f"it is truncated or damaged: its pages break off after {len(sizes):,}"
        ) from None
    if stated > len(sizes):
        raise FaultError(
            "unreadable",
            f"ImageJ gave it {stated:,} images, but it lists {len(sizes):,}, as in a stack of over "
            "4 GB; save it as an image sequence",
        )
    if not stills.has_pages(stream):
        return list(sizes)[:1]
    if len(set(sizes.values())) > 1:
        raise FaultError("unreadable", "its pages differ in size; save the frames alone")
    return list(sizes)


def _check_axes(description: str, samples: int) -> None:
    """The pages of a hyperstack take turns among its channels and slices."""
    axes = {name: int(size) for name, size in _IMAGEJ_AXIS.findall(description)}
    if "<OME" in description:
        axes = {_OME_NAMES[name]: int(size) for name, size in _OME_AXIS.findall(description)}
        axes["channels"] = axes.get("channels", 1) // max(samples, 1)  # RGB is three in one page
    axes = {name: size for name, size in axes.items() if size > 1}
    if len(axes) > 1 or "channels" in axes:
        held = " and ".join(f"{size:,} {name}" for name, size in axes.items())
        raise FaultError(
            "unreadable",
            f"its {math.prod(axes.values()):,} pages are {held}; "
            "save one channel of one slice as a stack of its own",
        )


def _bits(page: Image.Image) -> int:
    assert isinstance(page, TiffImagePlugin.TiffImageFile)
    return int(np.ravel(page.tag_v2[TiffImagePlugin.BITSPERSAMPLE])[0])


def _deep_gray(page: Image.Image) -> Pixels:
    """The top 8 bits, as for a single image. Pillow would clip the values at 255."""
    assert isinstance(page, TiffImagePlugin.TiffImageFile)
    gray: Pixels = (np.asarray(page) >> (_bits(page) - 8)).astype(np.uint8)
    is_negative = page.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
    return ~gray if is_negative else gray
