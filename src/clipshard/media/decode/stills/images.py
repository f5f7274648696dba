"""One image file to upright 8-bit RGB."""

import io
import re
import struct

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from clipshard.errors import FaultError
from clipshard.media.convert.depth import depth_remarks
from clipshard.media.limits import MAX_PIXELS, check_frame_size
from clipshard.pictures import stills
from clipshard.pictures.ycbcr import Pixels
from clipshard.storage.pointers import describe_pointer

_SAMPLE_FORMATS = {1: "uint", 2: "int", 3: "float"}  # by their numbers in TIFF
_TURNED_BY_OPENCV = (None, "PNG", "TIFF")  # which decodes these whole, and so sees a late tag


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
        _check_tiff(stream)
    if not is_jpeg and stills.has_pages(stream):
        raise FaultError(
            "unreadable",
            "it has many pages, so it is a video and not a frame; name it in the manifest, in "
            "place of its folder",
        )
    header = stills.open_image(stream)
    if header is None or header.format in _TURNED_BY_OPENCV:
        return _decode(data, cv2.IMREAD_COLOR_RGB)
    pixels = _decode(data, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    return _upright(pixels, _orientation(header))


def image_remarks(data: bytes) -> frozenset[str]:
    """What the summary should say of a first frame that `decode_image` has taken."""
    if data.startswith(b"\xff\xd8") or data[4:8] == b"ftyp":  # JPEG and AVIF never have 16 bits
        return frozenset()
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if image is None or image.dtype != np.uint16:
        return frozenset()
    return depth_remarks(np.asarray(image, np.uint16))


def check_samples(tags: TiffImagePlugin.ImageFileDirectory_v2) -> None:
    """Raises `FaultError` for a page of a TIFF whose numbers do not run from black to white."""
    kind, bits = (
        np.ravel(tags.get(tag, 1))[0]
        for tag in (TiffImagePlugin.SAMPLEFORMAT, TiffImagePlugin.BITSPERSAMPLE)
    )
    if kind in _SAMPLE_FORMATS and (kind != 1 or int(bits) > 16):
        raise FaultError(
            "unreadable",
            f"its pixels are {_SAMPLE_FORMATS[kind]}{bits}, and nothing says which values are "
            "black and white; scale them to uint8, or keep them unchanged in a .npy with --tensor",
        )


def _check_tiff(stream: io.BytesIO) -> None:
    try:
        check_samples(next(stills.tiff_pages(stream))[1])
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
    return np.asarray(image, np.uint8)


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
