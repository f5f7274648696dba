import psutil

from clipshard import storage
from clipshard.media.messages import DecodeRequest
from clipshard.media.worker.decoder import Decoder
from clipshard.options import Options
from clipshard.records.spans import Span
from tests.support.videos import write_video


def test_a_decoder_holds_no_frames_of_the_videos_that_it_has_finished(tmp_path):
    video = storage.stat(str(write_video(tmp_path / "a.mp4", 6, height=1080, width=1920)))
    request = DecodeRequest(video=video, spans=(Span(),), options=Options())
    others, resident = set(psutil.Process().children()), []
    with Decoder() as decoder:
        for _ in range(16):
            assert len(list(decoder.decode(request))) == 1
            (child,) = set(psutil.Process().children()) - others
            resident.append(child.memory_info().rss)
    assert max(resident) - resident[1] < 50e6  # one video's frames are about 25 MB
