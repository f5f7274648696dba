"""Follows a guide as a reader would: saves its manifest, and runs its commands and its code."""

import csv
import os
import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path

from tests.support.videos import write_video

ROOT = Path(__file__).resolve().parents[2]


def follow(name, folder, *, launcher=(), **environment):
    """All that the guide prints. Each video that it names is 4.2 s long, and a warning fails it.

    Code whose first line is `# NAME.py` is saved under that name, and not run. `launcher` is a
    command that each program is run by.
    """
    page = (ROOT / "docs" / "guides" / name).read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = ""
    for language, run in groupby(blocks, lambda block: block[0]):
        text = "\n".join(code for _, code in run)
        if language == "csv":
            (folder / re.search(r"`(\w+\.csv)`", page)[1]).write_text(text)
            for row in csv.DictReader(text.splitlines()):
                write_video(folder / (row.get("video") or row["Media file name"]), 105)
            continue
        if language == "xml":
            (folder / re.search(r"`(\w+\.xml)`", page)[1]).write_text(text)
            continue
        if script := re.match(r"# (\w+\.py)\n", text):
            (folder / script[1]).write_text(text)
            continue
        (folder / "block").write_text(text)
        program = {"sh": ["bash", "-e"], "python": [sys.executable, "-W", "error::UserWarning"]}
        done = subprocess.run(
            [*launcher, *program[language], "block"],
            cwd=folder,
            env={**os.environ, "PATH": path, **environment},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Columns not used" not in done.stdout
        printed += done.stdout
    return printed
