from clipshard import pipeline
from clipshard.records.dataset import load_info
from tests.support.videos import write_video


def test_a_build_states_its_frames_by_class(tmp_path):
    video = str(write_video(tmp_path / "a.mp4", 20, rate=10))
    rows = [{"video": video, "frame_labels": ["run"] * 12 + [""] * 4 + ["sit"] * 4}]
    pipeline.build(rows, tmp_path / "out", fps=5, part_size=0.05, workers=1)
    assert load_info(str(tmp_path / "out")).splits["train"].frame_class_counts == (6, 2)
