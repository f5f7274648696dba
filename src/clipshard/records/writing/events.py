"""Live progress of a job. Beam's counters serve on a cluster; locally they come only at the end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from clipshard.records.rejections import Rejection


@dataclass(frozen=True, kw_only=True)
class ProgressEvent:
    """Work done since the last event. `resumed` clips were written by an earlier attempt."""

    scanned: int = 0  # videos
    clips: int = 0
    resumed: int = 0
    frames: int = 0
    rejections: Sequence[Rejection] = ()


# Takes each event, and may raise to stop the job.
Observer = Callable[[ProgressEvent], None]

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Sends the events of the bundles that this thread runs to `observer`."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def report(event: ProgressEvent) -> None:
    if observer := _observer.get():
        observer(event)


def tick() -> None:
    """Gives the observer a chance to stop the job."""
    report(ProgressEvent())
