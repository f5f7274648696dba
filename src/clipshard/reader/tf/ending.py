"""Lets a program end while an iterator is still reading ahead.

As Python shuts down it kills any thread that is in a call from TensorFlow, and the iterator's
destructor then waits for that thread for ever. So the program first waits for the buffers to fill.
"""

import atexit
import functools
import sys
import time
from types import FrameType

_GLANCE_SECONDS = 0.05
_GRAPH_SECONDS = 1  # of work with no call, which may be a graph's between two calls
_LONGEST_SECONDS = 30


@functools.cache
def settle_at_exit() -> None:
    atexit.register(_settle)


def _settle() -> None:
    begun = called = time.monotonic()
    while time.monotonic() - begun < _LONGEST_SECONDS:
        used = time.process_time()
        time.sleep(_GLANCE_SECONDS)
        is_idle = time.process_time() - used < _GLANCE_SECONDS / 20
        if any(map(_is_called_by_tensorflow, sys._current_frames().values())):
            called = time.monotonic()
        elif is_idle or time.monotonic() - called > _GRAPH_SECONDS:
            return


def _is_called_by_tensorflow(frame: FrameType) -> bool:
    while frame.f_back:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).startswith("tensorflow.")
