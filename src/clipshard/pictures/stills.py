"""Tells the images that are frames from the images and arrays that are whole videos."""

import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from PIL import Image, TiffImagePlugin

IMAGE_NAME = re.compile(r"[^.].*\.(jpe?g|jfif|png|bmp|webp|tiff?|p[bgpn]m|jp2|avif)", re.IGNORECASE)
# The images that may have many pages.
PAGED_SUFFIXES = frozenset({".tif", ".tiff", ".png", ".webp", ".avif"})
TIFF_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_PREVIEW_OR_MASK, _SUBFILE_TYPE = 0b101, 254
_CUT_DIRECTORY = r"(?i).*(corrupt exif|truncated file)"  # Pillow only warns, and reads on


def is_numbered(name: str) -> bool:
    return re.search(r"\d", name.rpartition(".")[0]) is not None


def is_cube(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    """Whether an array is a video: uint8 `[T, H, W]`, or `[T, H, W, C]` with 1, 3 or 4 channels."""
    has_frames = len(shape) == 3 or (len(shape) == 4 and shape[3] in (1, 3, 4))
    return dtype == np.uint8 and has_frames and min(shape) > 0


def open_image(stream: IO[bytes]) -> Image.Image | None:
    """Reads only the header. `None` unless Pillow takes it for a JPEG, PNG, WebP, AVIF or TIFF."""
    Image.init()
    formats = tuple(name for name in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF") if name in Image.OPEN)
    try:
        with quiet_pillow():
            return Image.open(stream, formats=formats)
    except (OSError, ValueError, RuntimeError, EOFError, Image.DecompressionBombError):
        return None


@contextmanager
def quiet_pillow() -> Iterator[None]:
    """Hides Pillow's warnings, which are of odd metadata and of sizes that have limits here."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def tiff_pages(stream: IO[bytes]) -> Iterator[tuple[int, TiffImagePlugin.ImageFileDirectory_v2]]:
    """The number and tags of each page that is no preview. Raises `EOFError` where they break off.

    The tags are valid until the next page is read.
    """
    stream.seek(0)
    header = stream.read(16)
    length = 16 if b"+" in header[:4] else 8
    if len(header) < length:
        raise EOFError
    tags = TiffImagePlugin.ImageFileDirectory_v2(header[:length])
    seen = set()
    while tags.next and tags.next not in seen:
        seen.add(tags.next)
        try:
            with quiet_pillow():
                warnings.filterwarnings("error", _CUT_DIRECTORY)
                stream.seek(tags.next)
                tags.load(stream)
                is_page = not tags.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK
        except (Warning, OSError, ValueError, OverflowError, TypeError):
            raise EOFError from None
        if is_page:
            yield len(seen) - 1, tags


def size_in(tags: TiffImagePlugin.ImageFileDirectory_v2) -> tuple[object, object]:
    return tags.get(TiffImagePlugin.IMAGELENGTH), tags.get(TiffImagePlugin.IMAGEWIDTH)


def has_pages(stream: IO[bytes]) -> bool:
    """Whether an image is a TIFF stack or an animation. A TIFF's smaller pages do not count."""
    stream.seek(0)
    if not stream.read(4).startswith(TIFF_MAGICS):
        image = open_image(stream)
        return image is not None and image.format != "MPO" and getattr(image, "n_frames", 1) > 1
    sizes = []
    try:
        for _, tags in itertools.islice(tiff_pages(stream), 3):
            sizes.append(size_in(tags))
    except EOFError:
        return bool(sizes)  # the first page points to another
    return any(size == sizes[0] for size in sizes[1:])
