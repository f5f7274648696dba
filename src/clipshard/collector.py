"""Making objects by the million."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows hold no cycles, yet looking for some as they pile up takes a third of the time."""
    with _lock:  # or a thread could see it off, and turn it off again after the owner's end
        was_on = gc.isenabled()
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            with _lock:
                gc.enable()
