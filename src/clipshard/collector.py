"""Making objects by the million."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows hold no cycles, yet looking for some as they pile up takes a third of the time."""
    with _lock:  # or another thread's `enable` could come between these two lines, and be lost
        was_on = gc.isenabled()
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            with _lock:
                gc.enable()


@contextmanager
def loading_modules() -> Iterator[None]:
    """Modules stay for good, so the collector need not go through Beam's, now or afterwards."""
    with collector_paused():
        yield
        if not gc.get_freeze_count():  # what the caller has frozen must stay so
            gc.freeze()
            gc.unfreeze()  # into the oldest generation, which is seldom collected
