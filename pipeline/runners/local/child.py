"""What a worker process runs."""

import io
import logging
import os
import sys

from clipshard.media.worker.process import Link


def main(link: Link) -> None:
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)  # or what a step prints would show only at the end
    is_loud = link.receive()
    logging.basicConfig(level=logging.INFO if is_loud else logging.CRITICAL)
    from .workers import ThreadWorker  # Beam warns of its absent extras as it loads

    logging.getLogger().setLevel(logging.INFO if is_loud else logging.WARNING)
    logging.getLogger("apache_beam").setLevel(logging.INFO if is_loud else logging.CRITICAL)
    logging.getLogger("clipshard").setLevel(logging.DEBUG if is_loud else logging.WARNING)
    worker = ThreadWorker()
    while bundle := link.receive():
        link.send(worker.run(bundle, lambda *page: link.ask(page), link.send))
    worker.close()
    sys.stdout.flush()
    os._exit(0)  # nothing is left to save, and a step's threads must not keep the process alive
