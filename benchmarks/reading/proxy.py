"""A TCP proxy on loopback that makes a server seem far away."""

import asyncio
import contextlib
import multiprocessing
import socket
from collections.abc import Iterator
from ctypes import c_double

_CHUNK = 1 << 20


@contextlib.contextmanager
def delaying_proxy(upstream_port: int) -> Iterator[tuple[int, c_double]]:
    """Yields the proxy's port, and a shared value: the seconds for which it holds each request.

    It runs in a process of its own, so that it never holds the reader's interpreter lock.
    """
    context = multiprocessing.get_context("spawn")
    delay = context.RawValue(c_double, 0)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = context.Process(target=_run, args=(listener, upstream_port, delay), daemon=True)
        process.start()
        try:
            yield listener.getsockname()[1], delay
        finally:
            process.kill()
            process.join()


def _run(listener: socket.socket, upstream_port: int, delay: c_double) -> None:
    async def connect(requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        client.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        answers, server = await asyncio.open_connection("127.0.0.1", upstream_port, limit=_CHUNK)
        # A request without a body arrives in one piece, and so waits once.
        await asyncio.gather(_relay(requests, server, delay), _relay(answers, client, c_double(0)))

    async def serve() -> None:
        server = await asyncio.start_server(connect, sock=listener, backlog=1024)
        await server.serve_forever()

    asyncio.run(serve())


async def _relay(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: c_double) -> None:
    with contextlib.closing(sink), contextlib.suppress(ConnectionError):
        while chunk := await source.read(_CHUNK):
            await asyncio.sleep(delay.value)
            sink.write(chunk)
            await sink.drain()
