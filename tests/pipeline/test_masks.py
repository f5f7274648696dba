"""`--masks` through whole builds."""

import numpy as np
import pytest

import clipshard
from clipshard.errors import OutputError
from tests.support.builds import records_of, rejected_rows, write_manifest
from tests.support.masks import decoded, save_mask
from tests.support.videos import frame_numbers, write_video


def mask_of(frame, value=3):
    """A square that tells its frame."""
    mask = np.zeros((48, 96), np.uint8)
    mask[8:16, 4 * frame : 4 * frame + 8] = value
    return mask


@pytest.fixture
def manifest(tmp_path):
    write_video(tmp_path / "a.mp4", 10)
    for frame in range(10):
        save_mask(tmp_path / f"a/{frame + 1:04}.png", mask_of(frame))
    np.save(tmp_path / "b.npy", [mask_of(frame) for frame in range(10)])
    rows = [{"id": name[:1] or "c", "video": "a.mp4", "seg": name} for name in ("a", "b.npy", "")]
    return write_manifest(tmp_path / "clips.csv", rows)


def masks_in(folder):
    return {record.id: decoded(record.values["masks"]) for record in records_of(folder)}


def test_masks_stay_on_their_frames_and_pixels(manifest, tmp_path):
    clipshard.build(manifest, tmp_path / "out", masks="seg", num_frames=4, size=(64, 48), fit="pad")
    for record in records_of(tmp_path / "out"):
        frames = [round(time / 40_000) for time in record.part.timestamps_us]
        expected = np.full((4, 64, 48), 255)
        if record.id != "c":
            expected[:, 20:44] = [mask_of(frame)[1::2, 1::2] for frame in frames]
        assert np.array_equal(decoded(record.values["masks"]), expected)
        assert record.values["boxes"].is_annotated.tolist() == [record.id != "c"] * 4


def test_an_edited_mask_is_noticed_and_corrected_without_the_video(manifest, tmp_path, command):
    first, second, third = (tmp_path / name for name in ("first", "second", "third"))
    clipshard.build(manifest, first, masks="seg")
    save_mask(tmp_path / "a/0003.png", mask_of(2, value=9))
    with pytest.raises(OutputError, match="objects or masks"):
        clipshard.build(manifest, first, masks="seg")
    (tmp_path / "a.mp4").unlink()
    clipshard.build(manifest, second, masks="seg", reuse=first)
    assert masks_in(second)["a"].max((1, 2)).tolist() == [3, 3, 9, *[3] * 7]
    assert frame_numbers(next(records_of(second)).streams["video"].decode()) == list(range(10))
    assert command("export", second, "--output", tmp_path / "export.csv").status == 0
    clipshard.build(tmp_path / "export.csv", third, reuse=second)
    np.testing.assert_equal(masks_in(third), masks_in(second))


def test_a_bad_mask_rejects_its_row_until_it_is_mended(manifest, tmp_path):
    save_mask(tmp_path / "a/0003.png", np.zeros((48, 48)))
    (tmp_path / "b.npy").rename(tmp_path / "away.npy")
    clipshard.build(manifest, tmp_path / "first", masks="seg", max_rejected=2)
    rejected = {row["id"]: row["reason"] for row in rejected_rows(tmp_path / "first")}
    assert "0003.png is 48 by 48 pixels" in rejected["a"]
    assert "b.npy" in rejected["b"]
    save_mask(tmp_path / "a/0003.png", mask_of(2))
    (tmp_path / "away.npy").rename(tmp_path / "b.npy")
    clipshard.build(tmp_path / "first/rejected.jsonl", tmp_path / "more", like=tmp_path / "first")
    expected = [mask_of(frame) for frame in range(10)]
    np.testing.assert_equal(masks_in(tmp_path / "more"), {"a": expected, "b": expected})


def test_masks_are_the_same_in_parts_and_windows(manifest, tmp_path):
    clipshard.build(manifest, tmp_path / "out", masks="seg", cut="0.2", part_size=0.03)
    records = [record for record in records_of(tmp_path / "out") if record.id[0] != "c"]
    assert len(records) > len({record.id for record in records}) == 4
    for record in records:
        frames = frame_numbers(record.streams["video"].decode())
        assert np.array_equal(decoded(record.values["masks"]), list(map(mask_of, frames)))
