"""The videos that the shared manifests name, worked out without clipshard."""

import csv
import json


def _csv(path):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def _first_words(path):
    return {line.split()[0]: 1 for line in path.read_text().splitlines()}


def _kinetics(path):
    """Trimmed and untrimmed, in a class folder and not, by turns. Long ones are always trimmed."""
    videos = {}
    for index, row in enumerate(_csv(path)):
        start, end = int(row["time_start"]), int(row["time_end"])
        folder = f"{row['label']}/" if "label" in row and index % 2 else ""
        if index % 4 < 2 and end < 60:
            videos[f"{folder}{row['youtube_id']}.mp4"] = 60
        else:
            videos[f"{folder}{row['youtube_id']}_{start:06}_{end:06}.mp4"] = 1
    return videos


def _thumos(path):
    database = json.loads(path.read_text())["database"]
    return {
        f"{name}.mp4": max(float(each["segment"][1]) for each in video["annotations"]) + 1
        for name, video in database.items()
    }


def _epic(path):
    seconds = {}
    for row in _csv(path):
        hours, minutes, _ = row["stop_timestamp"].split(":")
        name = f"{row['video_id']}.MP4"
        seconds[name] = max(seconds.get(name, 0), int(hours) * 3600 + int(minutes) * 60 + 60)
    return seconds


# For each manifest, a function of its path that gives each video's name and seconds.
VIDEOS = {
    "kinetics400_val.csv": _kinetics,
    "kinetics400_test.csv": _kinetics,
    "kinetics400_paddle_val.list": _first_words,
    "ucf101_trainlist01.txt": _first_words,
    "ucf101_testlist01.txt": _first_words,
    "hmdb51_wave_test_split1.txt": lambda path: {f"wave/{name}": 1 for name in _first_words(path)},
    "mmaction2_video_list_multi_label.txt": _first_words,
    "ssv2_something_else_validation.json": lambda path: {
        f"{row['id']}.webm": 1 for row in json.loads(path.read_text())
    },
    "charades_v1_train.csv": lambda path: {
        f"{row['id']}.mp4": float(row["length"]) for row in _csv(path)
    },
    "thumos14_activitynet_format.json": _thumos,
    "activitynet_captions_val_1.json": lambda path: {
        f"{name}.mp4": video["duration"] for name, video in json.loads(path.read_text()).items()
    },
    "epic100_validation.csv": _epic,
    "msrvtt_test_1k.csv": lambda path: {f"{row['video_id']}.mp4": 1 for row in _csv(path)},
}
