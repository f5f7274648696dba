"""What an image file may hold: a rotation, deep pixels, many pages, or only a pointer."""

import dataclasses
import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, features

from clipshard.media.decode.runs import decode_run
from clipshard.media.files import Files
from clipshard.media.messages import ReadRange
from tests.media.running import decode, decode_all, frames, gather, request_for, seconds
from tests.support.builds import records_of, write_manifest

NOISE = np.random.default_rng(0).integers(0, 256, (5, 16, 24, 3), np.uint8)
DEEP = np.random.default_rng(0).integers(0, 65536, (5, 16, 24), np.uint16)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
ANNEX = b"/annex/objects/SHA256E-s9--00.mp4\n"


def save_pages(path, arrays, **options):
    first, *rest = map(Image.fromarray, arrays)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def test_a_rotation_tag_is_found_however_late_it_lies(shared):
    assert decode(shared / "misreads/exif").pixels.shape == (2, 32, 24, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
def test_every_orientation_is_shown_as_a_viewer_shows_it(tmp_path, suffix):
    if suffix == "avif" and "avif" not in features.get_supported_modules():
        pytest.skip("this Pillow has no AVIF")
    path, exif = tmp_path / f"1.{suffix}", Image.Exif()
    for exif[0x112] in range(1, 9):
        Image.fromarray(NOISE[0, ..., 0]).convert("RGB").save(path, exif=exif)
        shown = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes()))), int)
        np.testing.assert_allclose(decode(tmp_path, encoding="raw").pixels[0], shown, atol=2)


def test_a_broken_exif_block_costs_no_frame(tmp_path):
    Image.fromarray(NOISE[0]).save(tmp_path / "1.jpg", exif=b"Exif\0\0MM\0*\0\0\0\x08\xff")
    assert decode(tmp_path).pixels.shape == (1, 16, 24, 3)


def test_class_folders_of_stacks_give_a_clip_a_stack(shared, tmp_path, command):
    built = command("build", shared / "misreads/stacks", "--encoding", "raw", "--output", tmp_path)
    assert built.status == 0
    clips = {each.id: each.streams["video"].decode() for each in records_of(tmp_path)}
    assert [len(pixels) for pixels in clips.values()] == [5] * 6
    assert clips["run/rec_1.tif"][:, 0, 0, 0].tolist() == [50, 58, 66, 74, 82]


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_stack_is_stored_without_loss_and_read_from_any_page(tmp_path, compression):
    path = save_pages(tmp_path / "a.tif", NOISE, compression=compression)
    np.testing.assert_array_equal(decode(path, encoding="raw").pixels, NOISE)
    late = decode(path, seconds(1.5), encoding="raw", source_fps=2)
    np.testing.assert_array_equal(late.pixels, NOISE[3:])


def test_a_remote_stack_is_read_through_the_parent(tmp_path):
    path = save_pages(tmp_path / "a.tif", NOISE, compression="tiff_lzw")
    request, data = request_for(path, encoding="raw"), path.read_bytes()
    video = dataclasses.replace(request.video, path="mock://bucket/a.tif")

    def ask(message):
        return data[message.offset :][: message.length] if isinstance(message, ReadRange) else video

    files = Files(ask=ask, beat=lambda: None)
    (clip,) = gather(decode_run(dataclasses.replace(request, video=video), files), 1)
    np.testing.assert_array_equal(clip.pixels, NOISE)


def test_16_bit_pages_keep_their_top_bits_as_single_images_do(tmp_path):
    stack = decode(save_pages(tmp_path / "a.tif", DEEP), encoding="raw", color="gray")
    np.testing.assert_array_equal(stack.pixels[..., 0], DEEP >> 8)
    cv2.imwrite(str(tmp_path / "1.png"), DEEP[0])
    single = decode(tmp_path, encoding="raw", color="gray")
    np.testing.assert_array_equal(single.pixels, stack.pixels[:1])
    assert stack.parts[0].remarks == single.parts[0].remarks == frozenset()


def test_16_bit_values_that_fill_little_of_their_range_are_noted(tmp_path, command):
    depth = DEEP % 150 + 400
    (tmp_path / "frames").mkdir()
    cv2.imwrite(str(tmp_path / "frames/1.png"), depth[0])
    save_pages(tmp_path / "a.tif", depth)
    manifest = write_manifest(tmp_path / "m.csv", [{"video": "frames"}, {"video": "a.tif"}])
    for result in (
        command("check", manifest),
        command("build", manifest, "--output", tmp_path / "out"),
    ):
        notes = [line for line in (result.out + result.err).splitlines() if "16-bit" in line]
        assert ["2 clips" in note for note in notes] == [True]


def test_an_animated_webp_keeps_its_own_times(tmp_path):
    path = save_pages(tmp_path / "a.webp", NOISE, lossless=True, duration=[50, 50, 900, 100, 100])
    whole, late = decode_all(path, frames(0), seconds(1), encoding="raw")
    assert whole.times == [0, 50_000, 100_000, 1_000_000, 1_100_000]
    np.testing.assert_array_equal(whole.pixels, NOISE)
    np.testing.assert_array_equal(late.pixels, NOISE[3:])


@pytest.mark.parametrize("name", ["1.tif", "1.png", "1.webp"])
def test_a_file_of_many_pages_is_never_one_frame_of_a_folder(tmp_path, name):
    save_pages(tmp_path / name, NOISE)
    assert decode(tmp_path).reason.startswith(f"{name}: it has many pages")


def test_a_thumbnail_makes_no_stack(tmp_path):
    path = save_pages(tmp_path / "1.tif", [NOISE[0], NOISE[0, ::2, ::2]])
    assert "still image" in decode(path).reason
    np.testing.assert_array_equal(decode(tmp_path, encoding="raw").pixels, NOISE[:1])


@pytest.mark.parametrize(
    ("description", "reason"),
    [
        ("ImageJ=1.54\nimages=4\nchannels=2\nframes=2\n", "2 channels and 2 frames"),
        ('<OME><Pixels SizeC="1" SizeT="2" SizeZ="2"/></OME>', "2 frames and 2 slices"),
        ("ImageJ=1.54\nimages=900\nslices=900\n", "900 images, but it lists 4"),
    ],
)
def test_pages_that_are_not_one_run_of_frames_are_rejected(tmp_path, description, reason):
    path = save_pages(tmp_path / "a.tif", NOISE[:4, ..., 0], description=description)
    assert reason in decode(path).reason


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_a_cut_stack_is_never_a_shorter_clip(tmp_path, compression):
    path = save_pages(tmp_path / "a.tif", NOISE[:3, :4, :4], compression=compression)
    data = path.read_bytes()
    for length in range(4, len(data) - 32, 7):
        path.write_bytes(data[:length])
        assert decode(path).kind in ("truncated", "damaged", "unreadable")


def test_float_images_are_rejected_for_what_they_are(shared):
    fault = decode(shared / "misreads/deep/float")
    assert (fault.kind, "pixels are float32" in fault.reason) == ("unreadable", True)


@pytest.mark.parametrize("dtype", ["int16", "int32", "float32"])
def test_pixels_with_no_black_and_white_are_rejected_in_stacks_too(tmp_path, dtype):
    cv2.imwritemulti(str(tmp_path / "a.tif"), list(DEEP.astype(dtype)))
    cv2.imwrite(str(tmp_path / "1.tif"), DEEP[0].astype(dtype))
    assert all(f"pixels are {dtype}" in decode(at).reason for at in (tmp_path, tmp_path / "a.tif"))


@pytest.mark.parametrize(("content", "fix"), [(LFS, "git lfs pull"), (ANNEX, "git annex get")])
@pytest.mark.parametrize("name", ["a.mp4", "a.npy", "1.jpg"])
def test_a_pointer_is_named_as_one(tmp_path, name, content, fix):
    (tmp_path / name).write_bytes(content)
    assert fix in decode(tmp_path if name == "1.jpg" else tmp_path / name).reason


def test_a_frame_that_git_annex_has_not_fetched_moves_no_other(tmp_path):
    for number in (0, 2):
        Image.fromarray(NOISE[number]).save(tmp_path / f"{number}.png")
    (tmp_path / "1.png").symlink_to("../.git/annex/objects/Xk/9v/SHA256E-s9--00.png")
    whole, late = decode_all(tmp_path, frames(0), frames(2), encoding="raw")
    assert whole.reason.startswith("1.png: it is a git-annex pointer")
    np.testing.assert_array_equal(late.pixels, NOISE[2:3])
