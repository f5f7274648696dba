"""Runs Beam's bundles in the calling thread."""

import traceback
import uuid
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner.worker_handlers import EmbeddedWorkerHandler

from ...transforms.observer import Observer, observed_by


@dataclass(frozen=True)
class Bundle:
    """A stage's serialized `ProcessBundleDescriptor`, and encoded elements for each input."""

    descriptor: bytes
    inputs: dict[str, list[bytes]]


@dataclass(frozen=True)
class Outcome:
    """A serialized `ProcessBundleResponse`, and encoded elements for the named outputs."""

    response: bytes
    outputs: list[tuple[str, bytes]]


@dataclass(frozen=True)
class Failure:
    traceback: str


class ThreadWorker:
    """Keeps each stage's steps set up from one bundle to the next. `state` serves side inputs."""

    def __init__(self) -> None:
        self._descriptors: dict[str, fn_api.ProcessBundleDescriptor] = {}
        self._handler: Any = None

    def run(self, bundle: Bundle, state: Any, observer: Observer) -> Outcome | Failure:
        if self._handler is None:
            manager: Any = SimpleNamespace(_process_bundle_descriptors=self._descriptors)
            self._handler = EmbeddedWorkerHandler(None, state, None, manager)  # type: ignore[arg-type]
        try:
            with observed_by(observer):
                return self._process(bundle)
        except BaseException:
            return Failure(traceback.format_exc())

    def interrupt(self) -> None:
        """A thread stops when its observer next raises."""

    def close(self) -> None:
        if self._handler is not None:
            self._handler.close()

    def _process(self, bundle: Bundle) -> Outcome:
        descriptor = fn_api.ProcessBundleDescriptor.FromString(bundle.descriptor)
        self._descriptors.setdefault(descriptor.id, descriptor)
        name, channel = uuid.uuid4().hex, self._handler.data_conn
        for transform, chunks in bundle.inputs.items():
            stream = channel.output_stream(name, transform)
            for chunk in chunks:
                stream.write(chunk)
            stream.close()
        process = fn_api.ProcessBundleRequest(process_bundle_descriptor_id=descriptor.id)
        response = self._handler.worker.process_bundle(process, name).process_bundle
        if response.requires_finalization:
            self._handler.worker.finalize_bundle(
                fn_api.FinalizeBundleRequest(instruction_id=name), name
            )
        outputs = [(each.transform_id, each.data) for each in channel.input_elements(name, None)]
        return Outcome(response.SerializeToString(), outputs)
