"""Runs Beam's bundles in the calling thread."""

import traceback
import uuid
from dataclasses import dataclass
from typing import Any

from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker import data_plane, sdk_worker
from apache_beam.runners.worker.statecache import StateCache

from clipshard.records.writing.events import Observer, observed_by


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
        self._channel = data_plane.InMemoryDataChannel()
        self._worker: sdk_worker.SdkWorker | None = None

    def run(self, bundle: Bundle, state: Any, observer: Observer) -> Outcome | Failure:
        self._worker = self._worker or self._start(state)
        try:
            with observed_by(observer):
                return self._process(bundle, self._worker)
        except BaseException:
            return Failure(traceback.format_exc())

    def interrupt(self) -> None:
        """A thread stops when its observer next raises."""

    def close(self) -> None:
        if self._worker is not None:
            self._worker.bundle_processor_cache.shutdown()

    def _start(self, state: Any) -> sdk_worker.SdkWorker:
        cache = StateCache(worker_handlers.STATE_CACHE_SIZE_MB << 20)
        handler = sdk_worker.GlobalCachingStateHandler(cache, state)
        processors = _UntimedProcessors(
            worker_handlers.FNAPI_RUNNER_CAPABILITIES,
            worker_handlers.SingletonStateHandlerFactory(handler),
            data_plane.InMemoryDataChannelFactory(self._channel.inverse()),
            self._descriptors,
        )
        return sdk_worker.SdkWorker(processors)

    def _process(self, bundle: Bundle, worker: sdk_worker.SdkWorker) -> Outcome:
        descriptor = fn_api.ProcessBundleDescriptor.FromString(bundle.descriptor)
        self._descriptors.setdefault(descriptor.id, descriptor)
        name = uuid.uuid4().hex
        for transform, chunks in bundle.inputs.items():
            stream = self._channel.output_stream(name, transform)
            for chunk in chunks:
                stream.write(chunk)
            stream.close()
        process = fn_api.ProcessBundleRequest(process_bundle_descriptor_id=descriptor.id)
        response = worker.process_bundle(process, name).process_bundle
        if response.requires_finalization:
            worker.finalize_bundle(fn_api.FinalizeBundleRequest(instruction_id=name), name)
        elements: Any = self._channel.input_elements(name, None)
        return Outcome(response.SerializeToString(), [(e.transform_id, e.data) for e in elements])


class _UntimedProcessors(sdk_worker.BundleProcessorCache):
    """Beam times steps in a thread that naps for 200 ms, and ends no bundle until it wakes."""

    def get(self, instruction_id: str, bundle_descriptor_id: str) -> Any:
        processor: Any = super().get(instruction_id, bundle_descriptor_id)
        processor.state_sampler.run = lambda: None
        return processor
