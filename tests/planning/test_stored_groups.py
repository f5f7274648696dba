from clipshard import pipeline
from tests.manifests.helpers import catalog, splits_by_id, touch
from tests.support.videos import write_video


def test_like_keeps_the_split_of_a_timelines_second_subject(tmp_path):
    write_video(tmp_path / "a.mp4")
    touch(tmp_path, "b.mp4")
    rows = [{"video": "a.mp4", "label": "sit", "subject": name} for name in ("ann", "bob")]
    pipeline.build({"val": rows}, tmp_path / "out", timeline=True, video_root=tmp_path, workers=1)
    found = catalog([rows[1] | {"video": "b.mp4"}], like=tmp_path / "out", video_root=tmp_path)
    assert splits_by_id(found) == {"b.mp4": "val"}
