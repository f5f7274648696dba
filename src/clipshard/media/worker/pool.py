"""This process's decoders, kept between uses because each takes a moment to start."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .decoder import Decoder

_lock = threading.RLock()
_idle: list[Decoder] = []
_holders = 0


def hold(start: int = 0) -> None:
    """Keeps idle decoders alive until the matching `release`, and prestarts up to `start`."""
    global _holders
    with _lock:
        _holders += 1
        while len(_idle) < start:
            _idle.insert(0, Decoder())  # so that those which are ready are leased first
            _idle[0].start()


def release() -> None:
    global _holders
    with _lock:
        _holders -= 1
        if _holders == 0:
            close_idle()


def close_idle() -> None:
    with _lock:
        while _idle:
            _idle.pop().close()


@contextmanager
def held(start: int = 0) -> Iterator[None]:
    hold(start)
    try:
        yield
    finally:
        release()


@contextmanager
def lease() -> Iterator[Decoder]:
    """A decoder for this thread alone."""
    with held():
        with _lock:
            decoder = _idle.pop() if _idle else Decoder()
        try:
            yield decoder
        except BaseException:
            decoder.close()
            raise
        with _lock:
            _idle.append(decoder)
