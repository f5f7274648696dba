"""Beam's pool of Python workers, on loopback.

Beam's own `worker_pool_main` listens on every interface, and runs whatever code it is sent.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer


class SharedPool(BeamFnExternalWorkerPoolServicer):
    """A pool for several task managers, each of which numbers its workers from one."""

    def StopWorker(self, request: object, context: object) -> object:  # noqa: N802
        # The number may be another task manager's. A worker ends when its own hangs up.
        return beam_fn_api_pb2.StopWorkerResponse()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--folder", required=True, help="the workers' working folder")
    args = parser.parse_args()
    os.chdir(args.folder)
    # The pool starts each worker as plain `python`.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    server = grpc.server(ThreadPoolExecutor(), options=[("grpc.so_reuseport", 0)])
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(
        SharedPool(use_process=True), server
    )
    server.add_insecure_port(f"127.0.0.1:{args.port}")
    server.start()
    print(f"Listening on 127.0.0.1:{args.port}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
