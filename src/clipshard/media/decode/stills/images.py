"""One image file to upright 8-bit RGB, or to the values that it stores."""

import io
import re
import struct

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from clipshard.errors import FaultError
from clipshard.media.convert.values import not_values
from clipshard.media.limits import MAX_PIXELS, check_frame_size
from clipshard.pictures import stills
from clipshard.pictures.convert.depth import depth_remarks
from clipshard.pictures.ycbcr import Pixels
from clipshard.storage.pointers import describe_pointer

_SAMPLE_FORMATS = {1: "uint", 2: "int", 3: "float"}  # by their numbers in TIFF
_TURNED_BY_OPENCV = (None, "PNG", "TIFF")  # which decodes these whole, and so sees a late tag
_PNG_BITS, _PNG_COLOUR = 24, 25  # offsets in the file
_PNG_GRAYS = (0, 4)  # without and with alpha
_GRAY_MODE = re.compile(r"L|I;16[LB]?")


def decode_image(data: bytes) -> Pixels:
    """Raises `FaultError`, also for a file that has more than one page."""
    if pointer := describe_pointer(data):
        raise FaultError("unreadable", f"it is {pointer}")
    is_jpeg, is_png = data.startswith(b"\xff\xd8"), data.startswith(b"\x89PNG")
    # With no Exif and no animation chunk, skip Pillow: its header costs more than a small frame.
    if (is_jpeg and b"Exif\0" not in data) or (is_png and b"acTL" not in data):
        return _decode(data, cv2.IMREAD_COLOR_RGB)
    stream = io.BytesIO(data)
    if data.startswith(stills.TIFF_MAGICS):
        _check_tiff(stream, is_depth=False)
    if not is_jpeg:
        _check_one_page(stream)
    header = stills.open_image(stream)
    if header is None or header.format in _TURNED_BY_OPENCV:
        return _decode(data, cv2.IMREAD_COLOR_RGB)
    pixels = _decode(data, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    return _upright(pixels, _orientation(header))


def decode_values(data: bytes) -> Pixels:
    """`[H, W]` of 8 or 16 bits, from the formats whose decoders are known to scale nothing."""
    if pointer := describe_pointer(data):
        raise FaultError("unreadable", f"it is {pointer}")
    is_png, is_tiff = data.startswith(b"\x89PNG"), data.startswith(stills.TIFF_MAGICS)
    stream = io.BytesIO(data)
    if is_tiff:
        _check_tiff(stream, is_depth=True)
    if is_tiff or (is_png and b"acTL" in data):
        _check_one_page(stream)
    if is_tiff:
        return _tiff_values(stream)
    if not is_png and not data.startswith(b"P5"):
        decode_image(data)  # which tells damage from another format
        raise FaultError(
            "unreadable", "--depth and --color gray16 take gray PNG, TIFF or binary PGM images"
        )
    values = _decode(data, cv2.IMREAD_ANYDEPTH)
    if is_png and (data[_PNG_BITS] < 8 or data[_PNG_COLOUR] not in _PNG_GRAYS):
        raise not_values(f"{data[_PNG_BITS]}-bit {'colour' if data[_PNG_COLOUR] else 'gray'}")
    return values


def page_values(page: Image.Image) -> Pixels:
    """The numbers that a page stores. Pillow inverts 8-bit ones if white is 0."""
    if not isinstance(page, TiffImagePlugin.TiffImageFile) or not _GRAY_MODE.fullmatch(page.mode):
        raise not_values(page.mode)
    is_negative = page.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION, 0) == 0
    return ~np.array(page) if is_negative and page.mode == "L" else np.array(page)


def image_remarks(data: bytes) -> frozenset[str]:
    """What the summary should say of a first frame that `decode_image` has taken."""
    if data.startswith(b"\xff\xd8") or data[4:8] == b"ftyp":  # JPEG and AVIF never have 16 bits
        return frozenset()
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if image is None or image.dtype != np.uint16:
        return frozenset()
    return depth_remarks(np.asarray(image, np.uint16))


def check_samples(tags: TiffImagePlugin.ImageFileDirectory_v2, *, is_depth: bool) -> None:
    """Raises `FaultError` for a page of a TIFF whose numbers do not run from black to white."""
    kind, bits = (
        np.ravel(tags.get(tag, 1))[0]
        for tag in (TiffImagePlugin.SAMPLEFORMAT, TiffImagePlugin.BITSPERSAMPLE)
    )
    if is_depth and (kind != 1 or not 8 <= int(bits) <= 16):
        raise not_values(f"{_SAMPLE_FORMATS.get(kind, 'complex')}{bits}")
    if kind in _SAMPLE_FORMATS and (kind != 1 or int(bits) > 16):
        raise FaultError(
            "unreadable",
            f"its pixels are {_SAMPLE_FORMATS[kind]}{bits}, and nothing says which values are "
            "black and white; scale them to uint8, or keep them unchanged in a .npy with --tensor",
        )


def _check_one_page(stream: io.BytesIO) -> None:
    if stills.has_pages(stream):
        raise FaultError(
            "unreadable",
            "it has many pages, so it is a video and not a frame; name it in the manifest, in "
            "place of its folder",
        )


def _tiff_values(stream: io.BytesIO) -> Pixels:
    """With Pillow, since OpenCV stretches 12 bits to 16."""
    if (page := stills.open_image(stream)) is None:
        raise FaultError("unreadable", "it is damaged, or its kind of pixel is unknown")
    check_frame_size(page.height, page.width, subject="it is")
    try:
        with stills.quiet_pillow():
            page.load()
    except MemoryError:
        raise
    except Exception as error:  # Pillow lets its parsers' own errors through
        raise FaultError("damaged", f"it is damaged ({error})") from None
    return page_values(page)


def _check_tiff(stream: io.BytesIO, *, is_depth: bool) -> None:
    try:
        check_samples(next(stills.tiff_pages(stream))[1], is_depth=is_depth)
    except (EOFError, StopIteration, ValueError):
        return  # OpenCV judges whether it is damaged


def _decode(data: bytes, flags: int) -> Pixels:
    if data.startswith(b"\xff\xd8") and (pixels := _decode_jpeg(data)) is not None:
        return pixels
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise FaultError("too_large", f"it has over {MAX_PIXELS:,} pixels") from None
        image = None
    if image is None:
        raise FaultError("damaged", "it is damaged, or not an image")
    check_frame_size(*image.shape[:2], subject="it is")
    return np.asarray(image)


def _decode_jpeg(data: bytes) -> Pixels | None:
    """Raises for damage, which OpenCV paints over. `None` leaves oddities to it."""
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(data)
        check_frame_size(int(height), int(width), subject="it is")
        return np.asarray(simplejpeg.decode_jpeg(data))
    except (ValueError, KeyError) as error:  # the second for an unusual chroma subsampling
        if re.search(r"(?i)premature|bad (huffman|arithmetic)|instead of RST", str(error)):
            raise FaultError("damaged", f"it is damaged ({error})") from None
        return None


def _orientation(header: Image.Image) -> object:
    """From Exif alone. `getexif` would also take XMP's, which viewers ignore."""
    exif = Image.Exif()
    try:
        with stills.quiet_pillow():
            exif.load(header.info.get("exif", b""))
            return exif.get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, OSError, struct.error):
        return None


def _upright(pixels: Pixels, orientation: object) -> Pixels:
    if orientation not in range(2, 9):
        return pixels
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(image))
