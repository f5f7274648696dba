import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipshard.foreign.survey import Survey
from clipshard.records import framing
from clipshard.records.example import Feature, SequenceExample, ints
from tests.support.videos import numbered_frame

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(0, 256, (8, 12, 16, 3), np.uint8)
SIZES = {"height": 12, "width": 16, "depth": 3}


def survey_of(payloads):
    survey = Survey()
    survey.add_file(io.BytesIO(b"".join(b"".join(framing.frame(each)) for each in payloads)), "a")
    return survey


def guess_video(*records):
    """The dtype and shape guessed from pairs of an array and the int64 keys beside it."""
    examples = [
        SequenceExample(
            {key: ints(*np.ravel(size).tolist()) for key, size in sizes.items()}
            | {"video": Feature("bytes", [array.tobytes()])}
        )
        for array, sizes in records
    ]
    guesses = survey_of(example.to_bytes() for example in examples).guesses()
    return next((guess.dtype, guess.shape) for guess in guesses if guess.key == "video")


@pytest.mark.parametrize(
    ("array", "sizes"),
    [
        (NOISE, SIZES),
        (NOISE[0], SIZES),
        (NOISE, {"height": 12, "width": 16}),
        (NOISE[0, ..., :1], {"height": 12, "width": 16}),
        (NOISE, SIZES | {"depth": 8}),
        (NOISE[..., :1], SIZES | {"depth": 8}),
        (NOISE, {"img_H": 12, "img_W": 16, "num_channels": 3}),
        (NOISE, {"video/height": 12, "video/width": 16, "mask/height": 4, "mask/width": 4}),
        (NOISE // 16 + 56, SIZES),
        (NOISE // 4, SIZES),
        (NOISE * 0, SIZES),
        (NOISE * 0 + 65, SIZES),
        (np.stack([numbered_frame(n, 12, 16) for n in range(8)]), SIZES),
        (NOISE.astype(np.float32), SIZES),
        (NOISE.astype(np.float32) / 255, SIZES),
        (NOISE.astype(np.float32) / 255 + 1, SIZES),
        (NOISE.astype(np.float64), SIZES),
        (NOISE / 255, SIZES),
        (RANDOM.normal(size=NOISE.shape).astype(np.float32), SIZES),
        (NOISE.astype(np.uint16), SIZES | {"num_frames": 8}),
        (NOISE.astype(np.int64), SIZES | {"num_frames": 8}),
        (NOISE[0, 0].astype(np.int32), {"video_shape": (16, 3)}),
        (NOISE[0, 0].astype(np.float32), {"shape": (16, 3)}),
    ],
)
def test_raw_bytes_get_the_dtype_and_shape_that_they_were_written_with(array, sizes):
    assert guess_video((array, sizes)) == (array.dtype.name, array.shape)


def test_a_depth_that_follows_the_length_is_the_frames():
    records = [(NOISE[:n], SIZES | {"depth": n}) for n in (3, 8)]
    assert guess_video(*records) == ("uint8", (None, 12, 16, 3))


def test_a_black_video_does_not_hide_that_the_others_are_floats():
    video = NOISE.astype(np.float32) / 255
    assert guess_video((video * 0, SIZES), (video, SIZES)) == ("float32", video.shape)


def test_bytes_that_fit_no_shape_are_left_alone():
    assert guess_video((NOISE.ravel()[1:], SIZES)) == ("string", ())


STARTS = [b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\x08\x01\x12", b"\x08\x01\x10"]


@given(st.sampled_from(STARTS), st.binary(max_size=40), st.integers(-2, 3))
def test_any_bytes_can_be_surveyed(start, rest, height):
    context = {"x": Feature("bytes", [start + rest]), "height": ints(height), "width": ints(2)}
    guesses = survey_of([SequenceExample(context).to_bytes()]).guesses()
    assert [guess.key for guess in guesses] == ["height", "width", "x"]
    assert survey_of([start + rest]).files[0].records == 1
