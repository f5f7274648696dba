import io
import itertools
import json
import re
import subprocess
import sys

import pytest

from clipshard.cli.progress import ProgressDisplay
from clipshard.pipeline import Progress
from clipshard.text import printable
from tests.support.builds import write_corpus
from tests.support.videos import write_video


def clipshard(*words, cwd):
    command = [sys.executable, "-m", "clipshard.cli", *map(str, words)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_build_prints_a_short_summary_and_info_describes_the_result(tmp_path):
    write_corpus(tmp_path, videos=4)
    (tmp_path / "v3.mp4").write_text("broken")
    words = ("build", "labels.csv", "--output", "out", "--fps", "25", "--size", "32x64")
    built = clipshard(*words, cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    assert built.stdout.startswith("Wrote 3 clips (33 frames, ")
    assert "1 unreadable: labels.csv:5" in built.stdout
    assert all(" clips, " in line for line in built.stderr.splitlines())  # progress, and no logs
    assert "up to date" in clipshard(*words, cwd=tmp_path).stdout

    info = clipshard("info", "out", cwd=tmp_path).stdout
    for part in (
        "3 clips, 33 frames",
        "32 x 64, rgb, jpeg",
        "2: cat, dog",
        "--fps 25 --size 32x64",
    ):
        assert part in info
    described = json.loads(clipshard("info", "out", "--json", cwd=tmp_path).stdout)
    assert (described["splits"]["train"]["clips"], described["classes"]) == (3, ["cat", "dog"])


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("build videos --output out --fps 0", 2, "--fps is '0'"),
        ("build videos --output out --fsp 5", 2, "--fps"),
        ("build absent.csv --output out", 2, "absent.csv"),
        ("build videos --output videos", 2, "other files"),
        ("build videos --output out --max-rejected 0", 1, "1 unreadable"),
        ("info videos", 1, "no dataset.json"),
        ("demo --output videos", 2, "other files"),
        ("demo --fps 3", 2, "does not take --fps"),
    ],
)
def test_an_error_is_a_few_lines_and_an_exit_status(tmp_path, words, status, message):
    write_video(tmp_path / "videos" / "cat" / "good.mp4")
    (tmp_path / "videos" / "cat" / "bad.mp4").write_text("broken")
    done = clipshard(*words.split(), cwd=tmp_path)
    error = done.stderr[done.stderr.index("error: ") :]
    assert (done.returncode, done.stdout) == (status, "")
    assert message in error
    assert "Traceback" not in done.stderr
    assert len(error.splitlines()) <= 4


def test_a_file_name_cannot_drive_the_terminal(tmp_path):
    (tmp_path / "labels.csv").write_text("video\n\x1b[2Jclear.mp4\n")
    errors = clipshard("build", "labels.csv", "--output", "out", cwd=tmp_path).stderr
    assert "\x1b" not in errors
    assert "[2Jclear.mp4" in errors


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\x1b[2J\r\nb\x9b", r"a\x1b[2J\r\nb\x9b"),
        ("\u202e4pm.a\udce9", r"\u202e4pm.a\udce9"),
        ("走る\u3000می\u200cدود", "走る\u3000می\u200cدود"),
        (" ", "' '"),
    ],
)
def test_controls_are_escaped_and_any_script_is_kept(text, shown):
    assert printable(text) == shown


def test_the_demo_builds_and_reads_back(tmp_path):
    done = clipshard("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Wrote 12 clips" in done.stdout
    assert "120, 160, 3]" in done.stdout


class Terminal(io.StringIO):
    def isatty(self):
        return True


def show(stream):
    times = iter([0, 1, 10, 20])
    with ProgressDisplay(stream, clock=lambda: next(times)) as display:
        display.show(Progress(total=100, done=20, resumed=20))
        display.show(Progress(total=100, done=22, resumed=20, frames=100))
        display.show(Progress(total=100, done=40, resumed=20, frames=5000, rejected=1))
        display.show(Progress(total=100, done=100, resumed=20, frames=20000, rejected=1))
    return stream.getvalue()


def test_a_log_gets_a_plain_line_now_and_then():
    assert show(io.StringIO()).splitlines() == [
        "20/100 clips, 0 rejected",
        "40/100 clips, 500 frames/s, 1 rejected, 30 s left",
        "100/100 clips, 1,000 frames/s, 1 rejected",
    ]


def test_a_terminal_gets_one_bar_that_is_wiped_at_the_end(monkeypatch):
    monkeypatch.setattr("tqdm.std.time", itertools.count().__next__)  # it limits its redraws
    shown = show(Terminal())
    assert "\n" not in shown
    assert re.search(r"\r\[#+\.+\] 40/100 clips", shown)
    assert shown.split("\r")[-2].isspace()
