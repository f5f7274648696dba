"""Optical flow: how far each pixel moves to the next stored frame, as a PNG for each frame.

Red is dx and green is dy, in steps of `STEP` pixels from 128, and clipped at the `SATURATION`.
That is what MediaSequence's readers expect. A frame with faster motion has 16-bit channels, of
which those readers see only the high bytes. The steps that were clipped are counted from 32768:
the low bytes of that *excess* lie in red's and green's, and its high bytes make up blue.
"""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard import numeric
from clipshard.graphs import Take, Tensors
from clipshard.lazy import cv2, tf
from clipshard.numeric import Values
from clipshard.pictures.cropping import Crop
from clipshard.pictures.reframing import Reframing, scale_of
from clipshard.records import keys
from clipshard.records.codecs.base import map_images
from clipshard.records.example import SequenceExample, floats, ints
from clipshard.records.parts import DecodedPart
from .pictured import PicturedField, take_nearest
from .samples import Reading

SATURATION = 20  # pixels, as in MediaPipe's Kinetics pipeline
STEP = SATURATION / 128
FAST = (
    f"{{clips}} had motion of over {SATURATION} pixels between two frames. It is stored in full, "
    "but is harder to follow, and DMVR clips it; more frames a second or smaller ones lessen it"
)
_ZERO, _ZERO_EXCESS = 1 << 7, 1 << 15
_BIT_DEPTH = 24  # where a PNG's header has it


@dataclass
class _Motion:
    """What a clip's parts have shown so far."""

    is_fast: bool = False


@dataclass(frozen=True, kw_only=True)
class Flow(PicturedField):
    """A record's value is a list of what `encode_flow` gives."""

    kind = "flow"
    prefix = keys.FLOW
    is_motion = True
    bytes_a_pixel = 8
    name: str = "flow"

    def load(self, given: None) -> _Motion:
        return _Motion()

    def cut(self, loaded: _Motion, part: DecodedPart) -> list[bytes]:
        loaded.is_fast |= any(map(_is_fast, part.flow))
        return list(part.flow)

    def decode(self, value: list[bytes]) -> NDArray[np.float32]:
        return decode_flows(value)

    def crop(self, value: list[bytes], crop: Crop) -> list[bytes]:
        """Without the crop's own motion. The last frame's is zero if that is unknown."""
        motions = np.diff(crop.corners, axis=0, append=crop.corners[-1:]).astype(np.float32)

        def cut(number: int, png: bytes) -> bytes:
            flow = decode_flow(png) - motions[number, ::-1]
            if number == len(value) - 1 and not crop.is_fixed:
                flow[:] = 0
            return encode_flow(crop.cut_frame(number, flow))

        return [cut(number, png) for number, png in enumerate(value)]

    def remarks_so_far(self, loaded: _Motion) -> Iterable[str]:
        return [FAST] if loaded.is_fast else []

    def write(self, value: list[bytes], example: SequenceExample) -> None:
        super().write(value, example)
        example.context |= {
            self.prefix + keys.CHANNELS: ints(2),
            self.prefix + keys.FRAME_RATE: example.context[keys.FRAME_RATE],
            self.prefix + keys.SATURATION: floats(SATURATION),
        }

    @property
    def meaning(self) -> str:
        return "float32 [H, W, 2] for each frame: dx and dy to the next, in pixels"

    def follow(self, sample: Values, steps: Sequence[Reframing]) -> Values:
        """Takes the nearest vector, as a blend of two would be the motion of neither side."""
        scale_y, scale_x = map(scale_of, zip(*steps, strict=True))
        flow, is_inside = take_nearest(sample[self.name], steps)
        factors = numeric.cast(is_inside[..., None], "float32") * numeric.vector([scale_x, scale_y])
        return {self.name: flow * factors}

    def graph_select(self, loaded: Any, take: Take, reading: Reading) -> Tensors:
        flow = map_images(_graph_decode, take.pick(loaded), "float32")
        return {self.name: take.fit(tf.ensure_shape(flow, [None, *reading.size, 2]))}


def likely_flow_bytes(height: int, width: int) -> float:
    """The usual size of one frame's."""
    return 0.3 * height * width


def encode_flow(flow: NDArray[np.float32]) -> bytes:
    """The PNG of one frame's `[H, W, 2]`. What `decode_flow` gave is encoded without loss."""
    steps = np.rint(flow * np.float32(1 / STEP))
    clipped = steps.clip(-_ZERO, _ZERO - 1)
    red, green = cv2.split((clipped + _ZERO).astype(np.uint8))
    planes: list[Any] = [np.zeros_like(red), green, red]
    if (excess := steps - clipped).any():
        x, y = (excess + _ZERO_EXCESS).clip(0, 0xFFFF).astype(np.uint16).transpose(2, 0, 1)
        pairs = (x >> 8, y >> 8), (green, y & 0xFF), (red, x & 0xFF)
        planes = [high.astype(np.uint16) << 8 | low for high, low in pairs]
    quickly = cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_RLE
    return cv2.imencode(".png", cv2.merge(planes), quickly)[1].tobytes()


def decode_flow(png: bytes) -> NDArray[np.float32]:
    """`[H, W, 2]`: dx and dy in pixels. Raises `ValueError`."""
    image: Any = None
    with contextlib.suppress(cv2.error):
        image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None or image.shape[2:] != (3,):
        raise ValueError("a frame's flow is no whole PNG of three channels")
    if _is_fast(png):
        steps = _with_excess(image[..., ::-1].astype(np.int32))
    else:
        steps = cv2.merge(cv2.split(image)[:0:-1])
    return np.asarray(_to_pixels(steps))


def decode_flows(pngs: Sequence[bytes]) -> NDArray[np.float32]:
    """`[T, H, W, 2]`. Raises `ValueError`."""
    return np.stack(list(map(decode_flow, pngs)))


def _is_fast(png: bytes) -> bool:
    return png[_BIT_DEPTH : _BIT_DEPTH + 1] == b"\x10"


def _with_excess(image: Any) -> Any:
    """The steps in a 16-bit RGB image, which is an array or a tensor of int32."""
    high, low = image // 256, image % 256
    excess = numeric.concat([high[..., 2:], low[..., 2:]], -1) * 256 + low[..., :2]
    return high[..., :2] + excess - _ZERO_EXCESS


def _to_pixels(steps: Any) -> Any:
    return (numeric.cast(steps, "float32") - _ZERO) * STEP


def _graph_decode(png: Any) -> Any:
    return tf.cond(
        tf.equal(tf.strings.substr(png, _BIT_DEPTH, 1), b"\x10"),
        lambda: _to_pixels(_with_excess(tf.cast(tf.io.decode_png(png, 3, tf.uint16), tf.int32))),
        lambda: _to_pixels(tf.io.decode_png(png, 3)[..., :2]),
    )
