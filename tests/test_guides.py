import re

import pytest

from tests.support.guides import ROOT, follow
from tests.support.robots import write_robot
from tests.support.videos import write_shots, write_video


def test_every_guide_is_in_the_readme_and_followed_by_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    for guide in (ROOT / "docs" / "guides").iterdir():
        assert f"docs/guides/{guide.name}" in (ROOT / "README.md").read_text()
        assert f'follow("{guide.name}"' in tests


@pytest.mark.slow
def test_classifying_clips_scores_the_held_out_subject(tmp_path):
    printed = follow("classify-clips.md", tmp_path)
    assert "Wrote 6 clips" in printed
    assert re.search(r"accuracy: [\d.]+ on 2 clips", printed)


@pytest.mark.slow
def test_a_long_recording_gets_a_label_for_each_frame(tmp_path):
    printed = follow("long-recordings.md", tmp_path)
    seconds = re.findall(r"^day\S+ ([\d.]+) (?:feeding|grooming|other)$", printed, re.MULTILINE)
    assert list(map(float, seconds)) == pytest.approx([n / 10 for n in range(42)], abs=0.04)
    assert "frames by class" in printed


@pytest.mark.slow
def test_raw_footage_gives_shots_with_their_words_and_is_corrected_by_copying(tmp_path):
    (footage := tmp_path / "footage").mkdir()
    cues = "1\n00:00:00,100 --> 00:00:01,000\na boat\n\n2\n00:00:02,000 --> 00:00:03,000\nfish\n"
    for name in ("harbour", "market"):
        write_shots(footage / f"{name}.mp4", [30, 10, 40, 30])
        (footage / f"{name}.en.srt").write_text(cues)
    printed = follow("raw-footage.md", tmp_path)
    assert re.findall(r"Wrote (\d+) clips", printed) == ["4", "6", "4", "6", "6"]
    assert re.search(r"loss [\d.]+ on \d+ pairs", printed)
    assert "6 clips copied, 0 decoded" in printed


@pytest.mark.slow
def test_lip_reading_transcribes_the_held_out_speaker(tmp_path):
    printed = follow("lip-reading.md", tmp_path)
    assert "<BuildResult: 4 clips" in printed
    said = set(re.findall(r"^said '(.*?)', read ", printed, re.MULTILINE))
    assert said in ({"bin blue now", "set red soon"}, {"lay blue soon", "bin red now"})


@pytest.mark.slow
def test_embeddings_are_trained_on_and_copied_without_the_model(tmp_path):
    printed = follow("embeddings.md", tmp_path)
    assert re.search(r"shape=\(None, (16|None), 32\), dtype=tf.float32", printed)
    assert "4 clips copied, 0 decoded" in printed


@pytest.mark.slow
def test_cross_validation_holds_out_each_chosen_subject_once(tmp_path):
    printed = follow("folds.md", tmp_path)
    assert "{'train': 6} {'clap': 3, 'wave': 3}" in printed
    assert sorted(re.findall(r"^fold \d held out (.*)$", printed, re.MULTILINE)) == [
        "p1",
        "p2",
        "p3",
    ]


@pytest.mark.slow
def test_evaluating_scores_every_sample_of_every_clip(tmp_path):
    printed = follow("evaluating.md", tmp_path)
    assert re.search(r"5 x 3 views: top-1 [\d.]+ on 3 clips, from 45 samples", printed)
    assert re.search(r"8 segments: top-1 [\d.]+ on 3 clips, from 3 samples", printed)


@pytest.mark.slow
def test_each_way_of_resuming_gives_the_unbroken_run(tmp_path):
    printed = follow("resuming.md", tmp_path)
    assert re.findall(r": (True|False)$", printed, re.MULTILINE) == ["True"] * 6


@pytest.mark.slow
def test_a_behaviour_lab_gets_windows_of_a_held_out_animal(tmp_path):
    printed = follow("behaviour-lab.md", tmp_path)
    assert "['groom', 'other', 'rear', 'startle']" in printed
    assert re.search(r"^held out \['m[12]'\]$", printed, re.MULTILINE)
    assert "{'groom': 20, 'other': 53, 'rear': 10, 'startle': 1}" in printed


@pytest.mark.slow
def test_correcting_decodes_only_the_trimmed_clip(tmp_path):
    printed = follow("correcting.md", tmp_path)
    assert "4 clips copied, 1 decoded, 2 relabelled, 2 dropped" in printed
    assert "5 clips copied, 0 decoded, 0 relabelled, 0 dropped" in printed


@pytest.mark.slow
def test_encodings_are_compared_and_packets_read_at_any_size(tmp_path):
    printed = follow("encodings.md", tmp_path)
    assert re.search(r"^By --encoding: jpeg .*, source .*, raw ", printed, re.MULTILINE)
    assert "(8, 32, 32, 3)" in printed
    assert "205 frames decoded" in printed


@pytest.mark.slow
def test_poses_come_in_batches_around_the_labelled_frames(tmp_path):
    write_video(tmp_path / "maze/videos/day1.mp4", 60, height=96, width=128)
    (tmp_path / "maze/config.yaml").write_text("Task: maze\n")
    (folder := tmp_path / "maze/labeled-data/day1").mkdir(parents=True)
    header = "scorer,me,me,me,me,me,me\nbodyparts,snout,snout,leftear,leftear,rightear,rightear\n"
    rows = [f"labeled-data/day1/img{n:04d}.png,64,60,70,40,58,40\n" for n in (5, 20, 33)]
    text = "".join([header, "coords,x,y,x,y,x,y\n", *rows, "labeled-data/day1/img0048.png,64,60\n"])
    (folder / "CollectedData_me.csv").write_text(text)
    printed = follow("pose.md", tmp_path)
    assert re.findall(r"^\(.*", printed, re.MULTILINE) == [
        "(4, 64, 88, 3) (4, 3, 2) 10 points of snout leftear rightear"
    ]


@pytest.mark.slow
def test_segmentation_learns_to_find_the_disc(tmp_path):
    printed = follow("segmentation.md", tmp_path)
    assert float(re.search(r"intersection over union: ([\d.]+)", printed)[1]) > 0.8
    assert "(4, 1, 48, 64) (4, 1, 4)" in printed


@pytest.mark.slow
def test_tracking_gives_each_track_its_box_between_key_frames(tmp_path):
    write_video(tmp_path / "street.mp4", 105)
    printed = follow("tracking.md", tmp_path)
    assert "'video': [2, 8, 40, 80, 3], 'boxes': [2, 8, 4, 4]" in printed
    assert "track 0 car [14.0, 20.0, 30.0, 20.0]\ntrack 1 person [55.0, 8.0, 10.0, 28.0]" in printed


@pytest.mark.slow
def test_optical_flow_scales_with_the_frames_and_tells_the_pans_apart(tmp_path):
    printed = follow("optical-flow.md", tmp_path)
    speeds = re.findall(r"^(\w+) at \d+ pixels: dx (\S+), dy 0$", printed, re.MULTILINE)
    assert speeds in ([("left", "-2"), ("left", "-1")], [("right", "2"), ("right", "1")])
    assert "accuracy: 1.00" in printed


@pytest.mark.slow
def test_robot_episodes_give_two_cameras_and_the_next_actions(tmp_path):
    write_robot(tmp_path / "arm", [30] * 4)
    printed = follow("robots.md", tmp_path)
    assert "Wrote 4 clips" in printed
    assert "(8, 2, 48, 64, 3) (8, 2, 48, 64, 3) (8, 8, 2)" in printed
    assert re.search(r"held-out error: [\d.]+", printed)
