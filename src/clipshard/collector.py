"""Making objects by the million."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_FROZEN_BY_PYTHON = 2000  # at most: 3.12 starts with a few hundred objects frozen


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows hold no cycles, yet looking for some as they pile up takes a third of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def collector_spared() -> Iterator[None]:
    """Keeps the collector away from all that exists by now, such as Beam's modules."""
    is_ours = gc.get_freeze_count() < _FROZEN_BY_PYTHON  # what a caller froze has to stay so
    if is_ours:
        gc.freeze()
    try:
        yield
    finally:
        if is_ours:
            gc.unfreeze()
