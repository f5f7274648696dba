"""A run that is decoded in legs gives every byte that one pass over it gives."""

import shutil
from dataclasses import replace
from fractions import Fraction

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.metrics import MetricsFilter
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clipshard import pipeline, storage
from clipshard.records.writing import dividing, legs, settling
from clipshard.transforms import decode
from tests.media.making import KINDS, numbered, packet_places, remux, save_images, write
from tests.support.builds import numbers_by_id, rejected_rows, shard_digests
from tests.support.legs import assert_same_files, build_in_one_piece, in_legs
from tests.support.videos import write_video
from tests.transforms.test_graph import engine, run
from tests.transforms.test_shuffles import composite, five

FRAMES = 60
SMALL = {"part_size": 0.1, "max_rejected": "100%"}  # seven frames a part


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Recordings of 2.4 seconds, and all that a row can have beside them."""
    folder, images = tmp_path_factory.mktemp("recordings"), numbered(FRAMES)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (1, 52_000))
    write(folder / "a.mp4", images, KINDS["open_gop.mp4"], sound=("aac", 22_050, [(0, noise)]))
    write(folder / "uneven.mkv", images, times=np.cumsum([0, *[20, 20, 80] * 20]).tolist())
    np.save(folder / "cube.npy", images)
    (folder / "images").mkdir()
    save_images(folder / "images", [f"{n:02}.png" for n in range(FRAMES)], images)
    write_video(folder / "side.mp4", 30, rate=10, first=500, height=16)
    write_video(folder / "short.mp4", 3)
    np.save(folder / "depth.npy", np.arange(FRAMES * 64, dtype="u2").reshape(FRAMES, 8, 8))
    np.save(folder / "pose.npy", np.arange(2.0 * FRAMES).reshape(FRAMES, 2))
    (folder / "imu.csv").write_text("time,x\n0.1,0\n0.2,1\n0.6,5\n")  # only early frames have it
    (folder / "steps.txt").write_text("sit\n" * 25 + "run\n" * (FRAMES - 25))
    boxes = [f"{n},1,{n},0,{n + 9},9" for n in (1, 4, 5, 6, 40)]
    (folder / "boxes.csv").write_text("\n".join(["frame,track,xmin,ymin,xmax,ymax", *boxes]))
    return folder


def compare(rows, output, *, seconds=0.01, is_foreseen=True, **options):
    """Builds both ways, and returns the legs. If all `is_foreseen`, no part is made twice."""
    options, seen = SMALL | options, []
    whole = build_in_one_piece(rows, output / "whole", **options)
    with in_legs(seconds) as ran, pytest.MonkeyPatch.context() as patch:
        if is_foreseen:
            patch.setattr(settling, "_decode_again", lambda *_: pytest.fail("decoded again"))
        pipeline.build(rows, output / "legs", progress=seen.append, **{"workers": 2} | options)
    assert_same_files(output / "legs", output / "whole")
    assert (seen[-1].done, seen[-1].rejected) == (seen[-1].total, len(whole.rejections))
    assert seen[-1].frames == whole.frames or whole.rejections or not is_foreseen
    return ran


def rows_of(*videos, **cells):
    return [{"video": str(video), **cells} for video in videos]


# The cells and the options of each.
EXTRAS = {
    "sound": ({}, {"audio": 8000}),
    "silence": ({}, {"audio": 8000, "fill_silence": True}),
    "flow": ({}, {"flow": True}),
    "stream": ({"side": "side.mp4"}, {"stream": "side"}),
    "depth": ({"far": "depth.npy"}, {"depth": "far"}),
    "tensor": ({"pose": "pose.npy"}, {"frame_tensor": "pose"}),
    "signal": ({"imu": "imu.csv"}, {"signal": "imu"}),
    "labels": ({"frame_labels": "steps.txt"}, {}),
    "objects": ({"tracks": "boxes.csv"}, {"objects": "tracks"}),
}
SAMPLINGS = [{}, {"fps": 12.5}, {"fps": 60}, {"num_frames": 31}]
SPANS = [
    [{}],
    [{"start": 0.3, "end": 9}],
    [{"start_frame": 5, "end_frame": 58}],
    [{"start": 0, "end": 2}, {"start": 0.1, "end": 2.3}, {"start": 0.5, "end": 0.6}],
]
ENCODINGS = ["jpeg", "png", "video"]
CASES = {
    "video": st.sampled_from(["a.mp4", "uneven.mkv", "cube.npy", "images"]),
    "spans": st.sampled_from(SPANS),
    "sampling": st.sampled_from(SAMPLINGS),
    "extras": st.sets(st.sampled_from(sorted(EXTRAS)), max_size=4),
    "encoding": st.sampled_from(ENCODINGS),
    "seconds": st.sampled_from([0.01, 0.6]),
}


def check_case(folder, video, spans, sampling, extras, encoding, seconds):
    cells, options = {}, {"encoding": encoding, **sampling}
    for extra in sorted(extras):
        cells |= {name: str(folder / file) for name, file in EXTRAS[extra][0].items()}
        options |= EXTRAS[extra][1]
    rows = [row for span in spans for row in rows_of(folder / video, **span, **cells)]
    shutil.rmtree(output := folder / "out", ignore_errors=True)
    assert len(compare(rows, output, seconds=seconds, shards=1, **options)) > 1


@settings(max_examples=5)
@given(**CASES)
@example("a.mp4", SPANS[0], SAMPLINGS[1], set(EXTRAS), "jpeg", 0.01)
@example("a.mp4", SPANS[3], SAMPLINGS[2], {"sound"}, "jpeg", 0.01)
def test_legs_change_no_byte(folder, video, spans, sampling, extras, encoding, seconds):
    check_case(folder, video, spans, sampling, extras, encoding, seconds)


@pytest.mark.slow
@settings(max_examples=30)
@given(**CASES)
def test_legs_change_no_byte_in_more_cases(
    folder, video, spans, sampling, extras, encoding, seconds
):
    check_case(folder, video, spans, sampling, extras, encoding, seconds)


@pytest.mark.slow
def test_every_kind_of_file_is_divided_rightly_or_left_whole(tmp_path):
    videos = [
        write(tmp_path / name, numbered(FRAMES), kind, rate=5) for name, kind in KINDS.items()
    ]
    ran = compare(rows_of(*videos), tmp_path)
    divided = {leg.shard.plan.path.split("/")[-1].split(".")[0] for leg in ran}
    assert 12 < len(divided) < len(videos)


def test_awkward_files_give_the_same_records_notes_and_rejections(shared, tmp_path):
    videos = sorted(set((shared / "faults").iterdir()) - {shared / "faults/README.md"})
    assert len(compare(rows_of(*videos), tmp_path, size=(16, 32), part_size=0.025, audio=1000)) > 20


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("open_gop.mp4", {}),
        ("h264.ts", {"fps": 10}),
        ("hevc.mp4", {"flow": True, "part_size": 0.1}),
    ],
)
def test_a_videos_own_packets_are_divided_too(tmp_path, name, options):
    video = write(tmp_path / name, numbered(FRAMES), KINDS[name])
    options = {"encoding": "source", "part_size": 0.002} | options
    assert len(compare(rows_of(video), tmp_path, **options)) > 1
    with in_legs() as ran:
        pipeline.build(rows_of(video), tmp_path / "trusted", trust_videos=True, **options)
    assert bool(ran) == ("flow" in options)


def damaged(folder, target, *packets):
    data = bytearray((folder / "a.mp4").read_bytes())
    for offset, size in (packet_places(folder / "a.mp4")[n] for n in packets):
        data[offset : offset + size] = bytes(size)
    target.write_bytes(data)
    return target


def test_a_clip_has_its_earliest_fault_once(folder, tmp_path):
    rows = rows_of(damaged(folder, tmp_path / "bad.mp4", 26, 50), folder / "short.mp4")
    assert len(compare(rows, tmp_path, max_rejected=1)) > 4
    (rejected,) = rejected_rows(tmp_path / "legs")
    assert "the frame at 1." in rejected["reason"]


@pytest.fixture
def misled(monkeypatch):
    """Changes the bookmark after the third part."""

    def mislead(**wrong):
        def ending(part, found=dividing._ending):
            right = found(part)
            changes = {name: getattr(right, name) + by for name, by in wrong.items()}
            return right._replace(**changes) if right.parts == 3 else right

        monkeypatch.setattr(dividing, "_ending", ending)

    return mislead


@pytest.mark.parametrize("wrong", [{"frames": 1}, {"time_us": 1}], ids=["count", "time"])
def test_a_leg_that_misses_its_bookmark_goes_on_to_the_end(
    folder, tmp_path, misled, monkeypatch, wrong
):
    misled(**wrong)
    monkeypatch.setattr(settling, "_decode_again", lambda *_: pytest.fail("decoded again"))
    assert len(compare(rows_of(folder / "a.mp4"), tmp_path, is_foreseen=False, audio=8000)) > 4


@pytest.fixture
def wrong_after_a_seek(folder, tmp_path, monkeypatch):
    """Every leg but the first sees other pictures."""
    write(other := tmp_path / "other.mp4", numbered(FRAMES, first=100))
    assemble_leg = legs.assemble_leg

    def swapped(leg, plan, job):
        if leg.number > 1:
            (clip,) = plan.clips
            row = replace(clip.rows[0], file=storage.stat(str(other)))
            plan = replace(plan, runs=((replace(clip, rows=(row,)),),))
        return assemble_leg(leg, plan, job)

    monkeypatch.setattr(decode, "assemble_leg", swapped)


@pytest.mark.usefixtures("wrong_after_a_seek")
def test_a_video_that_differs_after_a_seek_is_decoded_again_in_one_pass(folder, tmp_path):
    assert len(compare(rows_of(folder / "a.mp4"), tmp_path, is_foreseen=False)) > 4


def test_so_is_one_in_which_a_seek_finds_no_whole_frame(folder, tmp_path):
    def in_decoding_order(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number * packets[0].duration
        return packets

    video = remux(folder / "a.mp4", tmp_path / "a.mp4", in_decoding_order)
    assert len(compare(rows_of(video), tmp_path, is_foreseen=False)) > 4
    assert numbers_by_id(tmp_path / "legs") == {str(video): list(range(FRAMES))}


@pytest.mark.usefixtures("wrong_after_a_seek")
def test_a_job_with_a_step_rejects_such_a_video_and_goes_on(folder, tmp_path):
    rows, output = rows_of(folder / "a.mp4", folder / "short.mp4"), tmp_path / "out"
    with in_legs():
        run(engine(), composite(rows, output, transform=beam.Map(invert), **SMALL))
    (rejected,) = rejected_rows(output)
    assert "gives other frames after a seek" in rejected["reason"]
    assert list(numbers_by_id(output)) == [str(folder / "short.mp4")]


def invert(clip):
    return clip.replace(frames=255 - clip.frames, frame_tensors={"at": clip.timestamps})


@pytest.mark.parametrize("steps", [composite, five])
def test_the_transforms_divide_and_count_each_clip_once(folder, tmp_path, steps):
    rows = rows_of(folder / "a.mp4", damaged(folder, tmp_path / "bad.mp4", 26, 50))
    build_in_one_piece(rows, tmp_path / "whole", **SMALL)
    with in_legs() as ran:
        result = run(engine(), steps(rows, tmp_path / "legs", **SMALL))
    assert len(ran) > 8
    assert shard_digests(tmp_path / "legs") == shard_digests(tmp_path / "whole")
    assert rejected_rows(tmp_path / "legs") == rejected_rows(tmp_path / "whole")
    counters = result.metrics().query(MetricsFilter().with_namespace("clipshard"))["counters"]
    counts = {each.key.metric.name: each.committed for each in counters}
    assert sum(each.committed for each in counters if each.key.metric.name == "clips") == 1
    assert counts["rejected_damaged"] == 1


def test_a_step_sees_each_part_once_and_may_drop_a_clip_by_one(folder, tmp_path):
    def build(name):
        def keep(clip):
            with (tmp_path / f"{name}.txt").open("a") as log:
                print(clip.id, clip.part, file=log)
            return clip.part != 4 or clip.id.endswith("mp4")

        step, rows = (
            beam.Filter(keep) | beam.Map(invert),
            rows_of(folder / "a.mp4", folder / "images"),
        )
        run(engine(), composite(rows, tmp_path / name, transform=step, **SMALL))
        return sorted((tmp_path / f"{name}.txt").read_text().splitlines())

    with in_legs() as ran:
        seen = build("legs")
    assert seen == build("whole")
    assert len(ran) == len(seen)
    assert_same_files(tmp_path / "legs", tmp_path / "whole")
    assert [row["reason_kind"] for row in rejected_rows(tmp_path / "legs")] == ["filtered"]


def test_reuse_copies_what_it_has_and_divides_the_rest(folder, tmp_path):
    rows = rows_of(folder / "a.mp4", start=0, end=1) + rows_of(folder / "a.mp4", start=0.2, end=2)
    pipeline.build(rows[:1], tmp_path / "old", **SMALL)
    ran = compare(rows, tmp_path, reuse=tmp_path / "old", shards=1)
    assert len(ran) > 4
    assert {position for leg in ran for position in leg.parts} == {1}


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 1)])
def test_a_stopped_build_keeps_the_legs_that_it_had_finished(tmp_path, monkeypatch, before, after):
    def until_the_third(leg, *rest):
        return legs.assemble_leg(leg, *rest) if leg.number < 3 else 1 / 0

    # One worker divides only the longer one, unless it finds the legs of two.
    rate = before / Fraction(3)
    rows, seen = rows_of(write_video(tmp_path / "a.mp4", 100, rate=rate, gop=1)), []
    with monkeypatch.context() as patch:
        patch.setattr(decode, "assemble_leg", until_the_third)
        with pytest.raises(pipeline.BuildError, match="ZeroDivisionError"):
            pipeline.build(rows, tmp_path / "legs", workers=before, **SMALL)
    pipeline.build(rows, tmp_path / "legs", workers=after, progress=seen.append, **SMALL)
    build_in_one_piece(rows, tmp_path / "whole", **SMALL)
    assert_same_files(tmp_path / "legs", tmp_path / "whole")
    assert 0 < seen[-1].frames <= 100 - 21


@pytest.mark.parametrize("resume", [pipeline.build, build_in_one_piece])
def test_a_finished_clip_still_has_the_rest_of_its_run_numbered(
    folder, tmp_path, monkeypatch, resume
):
    def until_the_third(leg, *rest):
        return legs.assemble_leg(leg, *rest) if leg.number < 3 else 1 / 0

    rows = rows_of(folder / "a.mp4", start=0.1, end=0.3, frame_labels=str(folder / "steps.txt"))
    rows += rows_of(folder / "a.mp4", start=0.1, end=2.4)
    options, seen = SMALL | {"shards": 1, "workers": 1}, []
    with in_legs(), monkeypatch.context() as patch:
        patch.setattr(decode, "assemble_leg", until_the_third)
        with pytest.raises(pipeline.BuildError, match="ZeroDivisionError"):
            pipeline.build(rows, tmp_path / "legs", **options)
    with in_legs():
        resume(rows, tmp_path / "legs", progress=seen.append, **options)
    assert seen[-1].resumed == 1
    build_in_one_piece(rows, tmp_path / "whole", **options)
    assert_same_files(tmp_path / "legs", tmp_path / "whole")


@pytest.fixture
def ran(monkeypatch):
    """The legs of builds that divide as they would for a user."""
    ran = []
    monkeypatch.setattr(
        decode, "assemble_leg", lambda leg, *rest: ran.append(leg) or legs.assemble_leg(leg, *rest)
    )
    return ran


def test_a_leg_begins_only_soon_after_a_key_frame_of_every_stream(tmp_path, ran):
    rare, single = (write(tmp_path / f"{n}.mp4", numbered(100), rate=1, gop=n) for n in (40, 100))
    pipeline.build(rows_of(single), tmp_path / "single", workers=2, **SMALL)
    rows = rows_of(rare, side=str(single))
    pipeline.build(rows, tmp_path / "both", stream="side", workers=2, **SMALL)
    assert not ran
    pipeline.build(rows_of(rare), tmp_path / "rare", workers=2, **SMALL)
    assert sorted(7 * leg.parts[0].start for leg in ran) == [0, 42, 84]


def test_a_recording_is_shared_out_by_its_length_and_the_workers(tmp_path, ran):
    video = write_video(tmp_path / "slow.mp4", 100, rate=1, gop=1)
    pipeline.build(rows_of(video), tmp_path / "one", workers=1, **SMALL)
    assert not ran
    pipeline.build(rows_of(video), tmp_path / "two", workers=2, **SMALL)
    lengths = [len(leg.parts[0]) for leg in sorted(ran, key=lambda leg: leg.number)]
    assert lengths == [4, 3, 2, 2, 1, 1, 1, 1]
    assert numbers_by_id(tmp_path / "two") == {str(video): list(range(100))}
    assert_same_files(tmp_path / "two", tmp_path / "one")
