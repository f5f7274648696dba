"""Sizes, orientation and colour."""

import itertools
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from clipshard.media.convert.shrinking import Shrinker
from clipshard.media.sizes import stored_size
from clipshard.options import Options
from clipshard.pictures import Pictures
from clipshard.pictures.convert.display import Display
from clipshard.pictures.planes import planes_of
from tests.media.making import Kind, numbered, write
from tests.media.running import decode

LOSSLESS = Kind(options={"qp": "0"})
both_paths = pytest.mark.parametrize("encoding", ["jpeg", "raw"])


def shrink(frame, **options):
    shrinker = Shrinker(Display(height=frame.height, width=frame.width), Options.parse(options))
    return Pictures([shrinker.shrink(frame)]).to_array()[0]


def frame_of(form, planes, size=(32, 64), **tags):
    frame = av.VideoFrame(size[1], size[0], form)
    views = planes_of(frame, np.uint16 if form.endswith("le") else np.uint8)
    for view, values in zip(views, planes, strict=True):
        view[:] = values
    for name, value in tags.items():
        setattr(frame, name, value)
    return frame


def interlace(stream):
    stream.codec_context.flags |= av.codec.context.Flags.interlaced_dct


def filtered(frames, form, *step):
    graph, (height, width) = av.filter.Graph(), (frames[0].height, frames[0].width)
    source = graph.add_buffer(width=width, height=height, format=form, time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add(*step), graph.add("buffersink")).configure()
    for frame in frames:
        graph.push(frame.reformat(format=form))
    return [graph.pull() for _ in frames]


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


@pytest.mark.parametrize(
    ("shown", "options", "stored"),
    [
        ((720, 1280), {}, (256, 455)),
        ((1280, 720), {}, (455, 256)),
        ((240, 427), {}, (240, 427)),
        ((720, 1280), {"short_side": 1}, (1, 2)),
        ((720, 1280), {"size": "source"}, (720, 1280)),
        ((48, 96), {"size": "224x200"}, (224, 200)),
    ],
)
def test_stored_sizes(shown, options, stored):
    assert stored_size(*shown, Options.parse(options)) == stored


@both_paths
@pytest.mark.parametrize("form", ["yuv420p", "yuv422p", "yuv444p10le"])
@pytest.mark.parametrize("is_full_range", [False, True])
@pytest.mark.parametrize(
    ("colorspace", "red", "blue"),
    [(1, 0.2126, 0.0722), (2, 0.299, 0.114), (3, 0.299, 0.114), (9, 0.2627, 0.0593)],
)
def test_colour_follows_the_matrix_and_range(encoding, form, is_full_range, colorspace, red, blue):
    colour = np.array([200, 60, 110])
    luma = colour @ [red, 1 - red - blue, blue]
    chroma = (colour[2] - luma) / (2 - 2 * blue), (colour[0] - luma) / (2 - 2 * red)
    gains, black = ((1, 1), 0) if is_full_range else ((219 / 255, 224 / 255), 16)
    levels = np.array([black + gains[0] * luma, *(128 + gains[1] * each for each in chroma)])
    levels = np.rint(levels * (4 if "10" in form else 1))
    frame = frame_of(form, levels, colorspace=colorspace, color_range=1 + is_full_range)
    for short_side in (32, 11, 20):
        pixels = shrink(frame, encoding=encoding, short_side=short_side)
        assert np.abs(pixels.mean(axis=(0, 1)) - colour).max() < 2.5
    gray = shrink(frame, encoding=encoding, color="gray")
    assert gray.mean() == pytest.approx(colour @ [0.299, 0.587, 0.114], abs=1.5)


@both_paths
@pytest.mark.parametrize("short_side", [200, 120, 85, 57, 25])
def test_shrinking_is_close_to_a_true_average(encoding, short_side):
    noise = np.random.default_rng(0).uniform(-400, 650, (241, 427)).astype(np.float32)
    luma = cv2.GaussianBlur(noise, (0, 0), 1).clip(0, 255).round()
    pixels = shrink(
        frame_of("yuvj420p", [luma, 128, 128], luma.shape), encoding=encoding, short_side=short_side
    )
    true = cv2.resize(luma, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    nearest = cv2.resize(luma, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    assert difference(pixels[..., 0], true) < difference(nearest, true) / 3


@both_paths
@pytest.mark.parametrize("form", ["yuyv422", "uyvy422", "yvyu422", "nv12", "p010le", "yuv422p"])
@pytest.mark.parametrize("size", [(47, 64), (48, 63), (47, 63)])
def test_the_last_row_and_column_of_an_odd_size_have_their_colour(encoding, form, size):
    flat = np.full((*size, 3), (200, 60, 110), np.uint8)
    frame = av.VideoFrame.from_ndarray(flat, "rgb24").reformat(format="yuv444p")
    pixels = shrink(frame.reformat(format=form), encoding=encoding)
    assert np.abs(pixels - pixels[0, 0].astype(int)).max() <= 3


def test_planes_fit_together_at_any_pair_of_sizes():
    sides = [1, 2, 3, 7, 16, 45]
    for height, width, rows, columns in itertools.product(sides, repeat=4):
        frame = frame_of("yuvj420p", [90, 128, 128], (height, width))
        pixels = shrink(frame, size=(rows, columns), fit="stretch")
        assert pixels.shape == (rows, columns, 3)
        assert np.abs(pixels - 90.0).max() <= 1


@both_paths
@pytest.mark.parametrize("form", ["yuv420p", "yuv444p", "rgb24"])
@pytest.mark.parametrize("short_side", [48, 16, 30])
def test_a_frame_stored_bottom_up_is_upright(encoding, form, short_side):
    (image,) = numbered(1, first=0b101)
    upright = av.VideoFrame.from_ndarray(image, "rgb24").reformat(format=form)
    (stored,) = filtered([av.VideoFrame.from_ndarray(image[::-1].copy(), "rgb24")], form, "vflip")
    assert stored.planes[0].line_size < 0
    options = {"encoding": encoding, "short_side": short_side}
    assert difference(shrink(stored, **options), shrink(upright, **options)) < 1


@both_paths
@pytest.mark.parametrize(("degrees", "mirrors"), list(itertools.product([0, 90, 180, 270], [0, 1])))
def test_rotation_and_mirroring_are_applied(tmp_path, encoding, degrees, mirrors):
    (image,) = numbered(1, first=0b10011)

    def turn(stream):
        stream.set_display_rotation(degrees, hflip=bool(mirrors))

    path = write(tmp_path / "a.mp4", [image], LOSSLESS, prepare=turn)
    shown = np.rot90(image, degrees // 90)[:, :: -1 if mirrors else 1]
    assert difference(decode(path, encoding=encoding).pixels[0], shown) < 3


def test_pixel_aspect_changes_the_width_before_rotation(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(90)

    path = write(tmp_path / "a.mp4", numbered(1), prepare=squeeze)
    assert decode(path).pixels.shape == (1, 144, 48, 3)


@both_paths
def test_each_fit_places_the_picture_about_its_centre(tmp_path, encoding):
    (image,) = numbered(1, first=0b101100111000)
    path = write(tmp_path / "a.mp4", [image], LOSSLESS)
    fitted = {
        ("48x50", "crop"): image[:, 23:73],
        ("54x96", "pad"): np.pad(image, [(3, 3), (0, 0), (0, 0)]),
        ("48x24", "stretch"): cv2.resize(image, (24, 48), interpolation=cv2.INTER_AREA),
    }
    for (size, fit), right in fitted.items():
        assert difference(decode(path, size=size, fit=fit, encoding=encoding).pixels[0], right) < 4


@pytest.mark.parametrize("encoding", ["png", "raw"])
@pytest.mark.parametrize(
    "kind", [Kind("png", pix_fmt="rgb24"), Kind("libx264rgb", {"qp": "0"}, "rgb24")]
)
def test_rgb_codecs_are_stored_without_loss(tmp_path, encoding, kind):
    noise = np.random.default_rng(0).integers(0, 256, (3, 18, 34, 3), np.uint8)
    clip = decode(write(tmp_path / "a.mov", noise, kind), encoding=encoding)
    np.testing.assert_array_equal(clip.pixels, noise)


@pytest.mark.parametrize(("order", "level"), [("tff", 200), ("bff", 40)])
def test_interlaced_frames_keep_their_first_field_and_lose_their_combs(tmp_path, order, level):
    combed = np.full((64, 96, 3), 40, np.uint8)
    combed[::2] = 200

    kind = Kind("mpeg2video", {"field_order": {"tff": "tt", "bff": "bb"}[order], "b": "2M"})
    fields = filtered(
        [av.VideoFrame.from_ndarray(combed, "rgb24")] * 30, "rgb24", "setfield", order
    )
    path = write(tmp_path / "a.ts", fields, kind, prepare=interlace)
    pixels = decode(path).pixels
    assert len(pixels) == 30
    assert np.abs(pixels - float(level)).max() < 25


@both_paths
def test_interlaced_frames_are_shrunk_as_whole_pictures(tmp_path, encoding):
    ramp = np.broadcast_to(np.linspace(0, 255, 64)[:, None, None], (64, 96, 3)).astype(np.uint8)

    kind = Kind("mpeg2video", {"field_order": "tt", "b": "2M"})
    fields = filtered([av.VideoFrame.from_ndarray(ramp, "rgb24")] * 30, "rgb24", "setfield", "tff")
    path = write(tmp_path / "a.ts", fields, kind, prepare=interlace)
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
    assert frame.interlaced_frame
    rows = shrink(frame, encoding=encoding, short_side=16).mean(axis=(1, 2))
    whole = shrink(frame, encoding=encoding).mean(axis=(1, 2))
    assert np.abs(rows - whole.reshape(16, 4).mean(axis=1)).max() < 2.5


@pytest.mark.parametrize("short_side", [83, 57, 39, 22])
def test_colours_stay_in_place_when_the_width_is_odd(short_side):
    ramp = np.tile(np.abs(np.arange(212) % 60 - 30) * 3 + 83, (120, 1))
    frame = frame_of("yuvj420p", [128, ramp, 128], (240, 424))
    whole = shrink(frame, size="source").astype(np.float32)
    pixels = shrink(frame, short_side=short_side)
    assert pixels.shape[1] % 2
    true = cv2.resize(whole, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)

    def error(shift):
        columns = np.arange(pixels.shape[1])
        moved = np.interp(columns + shift, columns, true[5, :, 2])
        return np.abs(pixels[5, :, 2] - moved)[len(columns) // 2 : -2].mean()

    assert error(0) < min(error(-0.5), error(0.5))


@pytest.mark.parametrize(("transfer", "white", "peak"), [(16, 0.58, 0.752), (18, 0.75, 1.0)])
def test_hdr_is_tone_mapped(transfer, white, peak):
    def shown(signal):
        tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "color_range": 1}
        pixels = shrink(frame_of("yuv420p10le", [round(64 + 876 * signal), 512, 512], **tags))
        assert np.ptp(pixels) <= 1
        return pixels.mean()

    assert shown(0) == 0
    assert 215 < shown(white) < 240
    assert shown(white) < shown((white + peak) / 2) < shown(peak)
    assert shown(peak) >= 254
