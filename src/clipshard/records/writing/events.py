"""Live news of a job. Beam's counters serve on a cluster; locally they come only at the end."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from apache_beam.metrics.metric import Metrics

from clipshard.records.rejections import Rejection


@dataclass(frozen=True, kw_only=True)
class ProgressEvent:
    """Work done since the last news. `resumed` clips were written by an earlier attempt."""

    clips: int = 0
    resumed: int = 0
    frames: int = 0
    rejections: Sequence[Rejection] = ()


# Hears the news, and may raise to stop the job.
Observer = Callable[[ProgressEvent], None]

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Sends the news of the bundles that this thread runs to `observer`."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def is_observed() -> bool:
    """True only on the local runner, which never runs a bundle twice."""
    return _observer.get() is not None


def report(news: ProgressEvent) -> None:
    count_rejections(news.rejections)
    if observer := _observer.get():
        observer(news)


def tick() -> None:
    """Gives the observer a chance to stop the job."""
    report(ProgressEvent())


def count(name: str, amount: int) -> None:
    Metrics.counter("clipshard", name).inc(amount)


def count_rejections(rejections: Sequence[Rejection]) -> None:
    for kind, rows in Counter(rejection.kind for rejection in rejections).items():
        count(f"rejected_{kind}", rows)
