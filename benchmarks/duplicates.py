"""Which altered copies `check --duplicates` finds, and whether it joins different videos."""

import subprocess
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import av

import clipshard
from .timing import print_table
from .workloads import SAMPLES, SMALL, videos_in

_H264 = "-c:v libx264 -preset veryfast -crf"
# FFmpeg's filter and codec. A name in braces is a number of the video's frames.
_PROMISED = {
    "H.264, CRF 28": ("null", f"{_H264} 28"),
    "H.264, CRF 34": ("null", f"{_H264} 34"),
    "VP9": ("null", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 40 -b:v 0"),
    "Motion JPEG": ("null", "-c:v mjpeg -q:v 12"),
    "MPEG-2 at 24 frames a second": ("fps=24", "-c:v mpeg2video -q:v 6"),
    "10 frames a second": ("fps=10", f"{_H264} 23"),
    "Resized to 160 x 120": ("scale=160:120", f"{_H264} 23"),
    "Resized to 180 x 320": ("scale=180:320", f"{_H264} 23"),
    "Without the first frame": ("trim=start_frame=1", f"{_H264} 23"),
    "The first 60%": ("trim=end_frame={three_fifths}", f"{_H264} 23"),
    "The last 60%": ("trim=start_frame={two_fifths}", f"{_H264} 23"),
    "Both ends trimmed, 256 x 256, 20 a second": (
        "trim=start_frame={tenth}:end_frame={nine_tenths},scale=256:256,fps=20",
        f"{_H264} 26",
    ),
}
_UNPROMISED = {
    "Brighter, with more contrast": ("eq=brightness=0.05:contrast=1.1", f"{_H264} 23"),
    "With a logo": ("drawbox=iw/20:ih/20:iw/8:ih/10:white:fill", f"{_H264} 23"),
    "Cropped by a tenth": ("crop=iw*0.9:ih*0.9", f"{_H264} 23"),
    "Mirrored": ("hflip", f"{_H264} 23"),
}
_ALTERATIONS = _PROMISED | _UNPROMISED
# One is black, and in the others next to nothing moves, for a second or less.
_STILL = {"no_duration.webm", "nasa_13013_rotated.mp4", "sample_fragmented.mp4"}
# These show what the other file does: its first frames, or FFmpeg's testsrc2 at another size.
_SAME_FOOTAGE = {
    "nasa_13013_rotated.mp4": "nasa_13013.mp4",
    "bt709_full_range.mp4": "testsrc2_odd_height_and_width_vp9.mp4",
    "discard_first_keyframe.mp4": "testsrc2_odd_height_and_width_vp9.mp4",
}
_SMALLER = "scale='trunc(min(iw,400)/2)*2':-2,format=yuv420p"  # for the time that encoding takes


def duplicates(folder: Path, *, tiny: bool) -> None:
    videos = [SAMPLES / "ssv2_166766.mp4"] if tiny else videos_in(SAMPLES)
    _altered_copies(videos, folder)
    _different_recordings(videos, folder)


def _altered_copies(videos: Sequence[Path], folder: Path) -> None:
    copies = {video: _alter(video, folder) for video in videos}
    footage = {
        path: _SAME_FOOTAGE.get(video.name, video.name)
        for video in videos
        for path in (video, *copies[video].values())
    }
    pairs = _joined_pairs(list(footage))
    moving = [video for video in videos if video.name not in _STILL]

    def row(title: str, *names: str) -> Iterator[str]:
        yield title
        for some in (moving, videos):
            found = [{video, copies[video][name]} in pairs for video in some for name in names]
            yield f"{sum(found)} of {len(found)} ({sum(found) / len(found):.1%})"
        missed = (v.name for v in moving if {v, copies[v][names[0]]} not in pairs)
        yield ", ".join(missed) if len(names) == 1 and title in _PROMISED else ""

    rows = [row(name, name) for name in _PROMISED]
    rows += [row("**All of those**", *_PROMISED), *(row(name, name) for name in _UNPROMISED)]
    print_table(["Copy", "Found, of videos that move", "Of all videos", "Missed"], map(list, rows))
    wrong = sum(footage[first] != footage[second] for first, second in pairs)
    print(f"\nPairs of different videos joined, among {len(footage)} files: {wrong}")


def _different_recordings(videos: Sequence[Path], folder: Path) -> None:
    """Files of which no two are duplicates."""
    videos = [video for video in videos if video.name not in _SAME_FOOTAGE]
    cases: dict[str, list[Path]] = {}
    for seconds in (1, 3):
        (parts := folder / f"{seconds}").mkdir()
        cutting = f"-force_key_frames expr:gte(t,n_forced*{seconds}) -segment_time {seconds}"
        for video in videos:
            flags = f"-an -vf {_SMALLER} {_H264} 23 {cutting} -f segment -reset_timestamps 1"
            _ffmpeg("-i", video, *flags.split(), parts / f"{video.stem}-%d.mp4")
        cases[f"Every video in stretches of {seconds} s"] = videos_in(parts)
    empty = f"[0:v]trim=end_frame=1,{_SMALLER},loop=50:1,setpts=N/TB/12.5,noise=alls=8:allf=t"
    cases["An empty road, with new noise each time"] = [
        _encode(folder / f"empty-{seed}.mp4", f"{empty}:all_seed={seed}", "car-detection.mp4")
        for seed in range(len(videos) + 1)
    ]
    fitted = "scale=320:180,setsar=1,fps=25,format=yuv420p,setpts=PTS-STARTPTS"
    intro = f"[0:v]trim=end=2,{fitted}[a];[1:v:0]trim=end=6,{fitted}[b];[a][b]concat"
    cases["One intro of 2 s before each video"] = [
        _encode(folder / f"intro-{video.stem}.mp4", intro, SMALL, video.name)
        for video in videos
        if video.name != SMALL
    ]
    rows = ((name, len(files), len(_joined_pairs(files))) for name, files in cases.items())
    print_table(["Different recordings", "Files", "Pairs joined"], rows)


def _alter(video: Path, folder: Path) -> dict[str, Path]:
    with av.open(str(video)) as container:
        stream = container.streams.best("video")
        assert stream is not None
        index, frames = stream.index, sum(bool(packet.size) for packet in container.demux(stream))
    tenths = {"tenth": 1, "two_fifths": 4, "three_fifths": 6, "nine_tenths": 9}
    places = {name: round(frames * each / 10) for name, each in tenths.items()}
    graph = f"[0:{index}]{_SMALLER},split={len(_ALTERATIONS)}"
    graph += "".join(f"[in{number}]" for number in range(len(_ALTERATIONS)))
    copies, outputs = {}, list[str | Path]()
    for number, (name, (change, codec)) in enumerate(_ALTERATIONS.items()):
        copies[name] = folder / f"{video.stem}-{number}.mkv"
        graph += f";[in{number}]{change.format(**places)},setpts=PTS-STARTPTS[out{number}]"
        outputs += ["-map", f"[out{number}]", *codec.split(), "-threads", "1", copies[name]]
    _ffmpeg("-i", video, "-filter_complex", graph, *outputs)
    return copies


def _encode(path: Path, graph: str, *samples: str) -> Path:
    inputs = [word for name in samples for word in ("-i", str(SAMPLES / name))]
    _ffmpeg(*inputs, "-filter_complex", graph, *f"-an {_H264} 26 -g 12".split(), path)
    return path


def _ffmpeg(*words: str | Path) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *words], check=True)


def _joined_pairs(files: Sequence[Path]) -> set[frozenset[Path]]:
    report = clipshard.check([{"video": str(file)} for file in files], duplicates=True)
    assert report.duplicates is not None
    lists = (map(Path, each) for each in report.duplicates)
    return {frozenset(pair) for each in lists for pair in combinations(each, 2)}
