"""What a file's outer structure tells without FFmpeg: that it is cut short, or is no video."""

import re
from collections.abc import Callable, Iterator

from clipshard.errors import Fault
from clipshard.media.files import OpenFile

_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip", b"styp")
SYNC = 0x47  # the first byte of every packet of a transport stream
_EMPTY_TAIL_BYTES = 1 << 16
_LONGEST_PACKET = (1 << 16) + 6
_PROGRAM_END = b"\0\0\x01\xb9"
_MATROSKA = b"\x1a\x45\xdf\xa3"
_PLAYLIST = re.compile(
    rb"\s*(ffconcat|#EXTM3U|\[playlist\]|v=0\s|file\s+['\w/.])|.*<MPD", re.DOTALL
)
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|head|body|\?xml)", re.IGNORECASE)


def is_mp4(head: bytes) -> bool:
    return head[4:8] in _MP4_BOXES


def is_cut_short(file: OpenFile, kind: str) -> bool:
    """Whether a file, of the format that FFmpeg calls `kind`, stops before its declared end."""
    if kind in _CUT_TESTS and _CUT_TESTS[kind](file):
        return True
    # Some downloaders preallocate the file with zeros. Video CDs end in zeros even when complete.
    tail = file.read_at(max(0, file.size - _EMPTY_TAIL_BYTES), _EMPTY_TAIL_BYTES)
    return kind not in ("mpeg", "yuv4mpegpipe") and tail == bytes(_EMPTY_TAIL_BYTES)


def describe_unreadable(file: OpenFile, complaint: str) -> Fault:
    """Why a file does not open, given FFmpeg's `complaint`."""
    head = file.read_at(0, 1024).removeprefix(b"\xef\xbb\xbf")
    if is_mp4(head) and b"moov" not in (name for name, _ in _boxes(file)):
        return Fault(
            "truncated",
            "it has no index (moov box): it is truncated, or its recording was never finished",
        )
    if (is_mp4(head) and _is_mp4_cut(file)) or (head[:4] == _MATROSKA and _is_matroska_cut(file)):
        return Fault("truncated", "it is truncated before its first frame")
    return Fault(
        "unreadable", _describe_content(head) or f"it is not a readable video ({complaint})"
    )


def _describe_content(head: bytes) -> str | None:
    if _PLAYLIST.match(head):
        return "it is a playlist that names other files, not a video; they are never opened"
    if _WEB_PAGE.match(head):
        return "it is a web page (HTML or XML text), not a video; its download may have failed"
    if not head.strip(b"\0"):
        return "it starts with nothing but zero bytes; its download may be unfinished"
    if not re.search(rb"[\x00-\x08\x0e-\x1f]", head):
        return "it is text, not a video"
    return None


def _boxes(file: OpenFile) -> Iterator[tuple[bytes, int]]:
    """The type and end offset of each top-level MP4 box."""
    end = 0
    while re.fullmatch(rb"[\w ]{4}", (head := file.read_at(end, 16))[4:8]):
        size = int.from_bytes(head[:4])
        size = int.from_bytes(head[8:]) if size == 1 else size or file.size - end
        if size < 8:
            return
        end += size
        yield head[4:8], end


def _is_mp4_cut(file: OpenFile) -> bool:
    name, end = [(b"", 0), *_boxes(file)][-1]
    if end >= file.size:
        return name == b"moof" or (end > file.size and name in (b"mdat", b"moov"))
    rest = file.read_at(end, 1 << 20)  # harmless, unless it has fragments or zeros in their place
    return b"moof" in rest or rest.startswith(bytes(64))


def _is_matroska_cut(file: OpenFile) -> bool:
    head = file.read_at(0, 256)
    start = head.find(b"\x18\x53\x80\x67") + 4  # the size of the segment, which holds all else
    if not 4 <= start < len(head):
        return False
    length = 9 - head[start].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(head[start : start + length]) & unknown
    return size != unknown and start + length + size > file.size


def _chunks(file: OpenFile, end: int) -> Iterator[tuple[bytes, int]]:
    """The name and the end of each of an AVI's chunks from an offset on."""
    while re.fullmatch(rb"\w{4}", (head := file.read_at(end, 8))[:4]):
        end += 8 + int.from_bytes(head[4:], "little")
        yield head[:4], end
        end += end % 2


def _is_avi_cut(file: OpenFile) -> bool:
    """A finished AVI is as long as it says, and has an index."""
    if file.read_at(4, 4) == b"\xff\xff\xff\xff":  # written to a pipe
        return False
    if any(name == b"RIFF" and end > file.size for name, end in _chunks(file, 0)):
        return True
    index_ends = (end for name, end in _chunks(file, 12) if name == b"idx1")
    return not any(file.read_at(end - 16, 4).strip(b"\0") for end in index_ends)


def _is_asf_cut(file: OpenFile) -> bool:
    header = int.from_bytes(file.read_at(16, 8), "little")
    return header + int.from_bytes(file.read_at(header + 16, 8), "little") > file.size


def _is_flv_cut(file: OpenFile) -> bool:
    """Each tag is followed by its own size."""
    size = int.from_bytes(file.read_at(file.size - 4, 4))
    start = file.size - 4 - size
    return start < 0 or int.from_bytes(file.read_at(start + 1, 3)) + 11 != size


def _is_transport_stream_cut(file: OpenFile) -> bool:
    """Its packets have one size, and each starts with the same byte."""
    tail = file.read_at(max(0, file.size - 3 * 204), 3 * 204)
    sizes = ((188, 188), (188, 192), (204, 204))  # from the last packet's start, and between two
    return not any(set(tail[-last::-step]) == {SYNC} for last, step in sizes)


def _is_program_stream_cut(file: OpenFile) -> bool:
    """Each packet says how long it is, and the last one ends with the file."""
    tail = file.read_at(max(0, file.size - _LONGEST_PACKET), _LONGEST_PACKET)
    heads = re.finditer(rb"\0\0\x01[\xbb-\xef](..)", tail, re.DOTALL)
    return _overruns(tail, [head.end() + int.from_bytes(head[1]) for head in heads])


def _is_ogg_cut(file: OpenFile) -> bool:
    """Each page lists the sizes of its segments."""
    tail = file.read_at(max(0, file.size - _LONGEST_PACKET), _LONGEST_PACKET)
    heads = re.finditer(rb"OggS\0.{21}(.)", tail, re.DOTALL)
    lists = ((head.end(), head.end() + head[1][0]) for head in heads)
    return _overruns(tail, [end + sum(tail[start:end]) for start, end in lists])


def _is_gif_cut(file: OpenFile) -> bool:
    """Many writers leave out the trailer, so a GIF is whole if its last block is."""
    if file.read_at(file.size - 2, 2) == b"\0;":
        return False
    end, kind = 13 + _gif_palette_bytes(file, 10), b""
    while (following := file.read_at(end, 1)) in (b"!", b","):  # an extension, or an image
        kind = following
        end += 2 if kind == b"!" else 11 + _gif_palette_bytes(file, end + 9)
        while (size := file.read_at(end, 1)) != b"\0":
            if not size:
                return True
            end += 1 + size[0]
        end += 1
    return following != b";" and kind != b","


def _gif_palette_bytes(file: OpenFile, flags_offset: int) -> int:
    flags = int.from_bytes(file.read_at(flags_offset, 1))
    return 6 << (flags & 7) if flags & 0x80 else 0


def _is_multipart_cut(file: OpenFile) -> bool:
    """The last JPEG ends, and at most a boundary follows it."""
    tail = file.read_at(max(0, file.size - 256), 256)
    return not re.search(rb"\xff\xd9[\0\s]*(-[ -~]*\s*)?\Z", tail)


def has_palette_changes(file: OpenFile) -> bool:
    """Whether an AVI's header says that chunks between its frames change the palette."""
    header = re.search(rb"strh.{4}vids.{4}(.{4})", file.read_at(0, 4096), re.DOTALL)
    return header is not None and bool(int.from_bytes(header[1], "little") & 0x10000)


def _overruns(tail: bytes, ends: list[int]) -> bool:
    """Whether the last packet ends past the tail. Payload bytes can mimic a packet header."""
    closing_ends = (len(tail), len(tail.removesuffix(_PROGRAM_END)))
    return bool(ends) and ends[-1] > len(tail) and not any(end in closing_ends for end in ends)


_CUT_TESTS: dict[str, Callable[[OpenFile], bool]] = {
    "mov": _is_mp4_cut,
    "matroska": _is_matroska_cut,
    "avi": _is_avi_cut,
    "asf": _is_asf_cut,
    "flv": _is_flv_cut,
    "mpegts": _is_transport_stream_cut,
    "mpeg": _is_program_stream_cut,
    "ogg": _is_ogg_cut,
    "gif": _is_gif_cut,
    "mpjpeg": _is_multipart_cut,
}
