"""What `build` and `check` need of the calling process, for as long as they run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from clipshard.errors import OptionError


@contextmanager
def connected(beam_args: Sequence[str]) -> Iterator[None]:
    """Reaches storage as `beam_args` say, and keeps Beam from setting up the caller's logging."""
    if isinstance(beam_args, str):
        raise OptionError("beam_args is one string; give a list of flags")
    # Beam calls `logging.basicConfig()`, which does nothing while the root has a handler.
    placeholder = logging.NullHandler()
    logging.getLogger().addHandler(placeholder)
    try:
        if beam_args:
            from .runners.cluster import connect_storage  # imports Beam

            connect_storage(beam_args)
        yield
    finally:
        logging.getLogger().removeHandler(placeholder)
