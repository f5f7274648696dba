"""A child process and its pipes."""

import os
import subprocess
import sys

import psutil
import pytest

from clipshard.media.worker.process import Child, ChildEndedError
from tests.media.running import ends_soon

STEP = """
import subprocess, sys

def main(link):
    print("noise")
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    link.send((helper.pid, sys.stdin.read()))
    while True:
        link.send(link.receive())
"""
PARENT = """
import sys, time
sys.path.insert(0, sys.argv[1])
from clipshard.media.worker.process import Child
child = Child("a_step", {})
print(child.receive(60)[0], flush=True)
time.sleep(600)
"""

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "a_step.py").write_text(STEP)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.usefixtures("folder")
def test_a_childs_own_input_and_output_leave_its_messages_alone_and_its_helpers_end_with_it():
    child = Child("a_step", {})
    try:
        child.send("hello")
        pid, typed = child.receive(60)
        helper = psutil.Process(pid)
        assert (typed, child.receive(60)) == ("", "hello")
    finally:
        child.kill()
    child.kill()
    assert ends_soon(helper)
    with pytest.raises(ChildEndedError, match="SIGKILL"):
        child.receive(60)


def test_a_childs_helpers_end_when_its_parent_is_killed(folder):
    command = [sys.executable, "-c", PARENT, str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        try:
            helper = psutil.Process(int(parent.stdout.readline()))
        finally:
            parent.kill()
    assert ends_soon(helper)
