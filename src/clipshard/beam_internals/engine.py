"""Beam's Python engine, with its bundles handed to workers of ours."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

from apache_beam.metrics.monitoring_infos import consolidate
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner import execution, fn_runner, worker_handlers
from apache_beam.runners.worker import data_plane, sdk_worker
from apache_beam.runners.worker.statecache import StateCache

_BUNDLES_A_WORKER = 256  # at most: with few keys, each is a bundle of its own

# Gives a page of a side input, from a serialized `StateKey` and the token of the page before.
ReadState = Callable[[bytes, bytes | None], Any]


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


class BundleRunner(Protocol):
    size: int

    def run(self, bundles: Sequence[Bundle], read_state: ReadState) -> Iterator[Outcome]: ...


class LocalRunner(fn_runner.FnApiRunner):
    """Beam's own Python engine, handing its bundles to our `workers`.

    Left to itself the engine deals the keys out to workers once, so one slow shard idles the rest.
    It also starts them through a shell, listens on every interface, and waits for ever if one dies.
    """

    def __init__(self, workers: BundleRunner) -> None:
        super().__init__()
        self._workers = workers

    def _get_bundle_manager(self, bundle_context_manager: execution.BundleContextManager) -> Any:
        if bundle_context_manager.stage.is_stateful():  # only a user's step can be
            return super()._get_bundle_manager(bundle_context_manager)
        return _Stage(bundle_context_manager, self._workers)


class _Stage:
    """Stands in for Beam's `BundleManager`."""

    def __init__(self, context: execution.BundleContextManager, workers: BundleRunner) -> None:
        self._context, self._workers = context, workers

    def process_bundle(
        self,
        inputs: Mapping[str, Any],
        expected_outputs: Mapping[str, bytes],
        fired_timers: object,
        expected_output_timers: object,
        dry_run: bool = False,
    ) -> tuple[fn_api.InstructionResponse, list[object]]:
        descriptor = self._context.process_bundle_descriptor.SerializeToString()
        bundles = [Bundle(descriptor, part) for part in self._divide(inputs)]
        responses = []
        for outcome in self._workers.run(bundles, self._read_state):
            responses.append(fn_api.ProcessBundleResponse.FromString(outcome.response))
            for transform, data in [] if dry_run else outcome.outputs:
                self._context.get_buffer(expected_outputs[transform], transform).append(data)
        merged = fn_api.ProcessBundleResponse(
            monitoring_infos=consolidate(chain(*(each.monitoring_infos for each in responses))),
            residual_roots=chain(*(each.residual_roots for each in responses)),
        )
        return fn_api.InstructionResponse(process_bundle=merged), []

    def _read_state(self, key: bytes, token: bytes | None) -> Any:
        state = self._context.execution_context.state_servicer
        return state.get_raw(fn_api.StateKey.FromString(key), token)

    def _divide(self, inputs: Mapping[str, Any]) -> list[dict[str, list[bytes]]]:
        nothing: dict[str, list[bytes]] = {transform: [] for transform in inputs}
        parts = []
        for transform, buffer in inputs.items():
            each = _BUNDLES_A_WORKER if isinstance(buffer, execution.GroupingBuffer) else 1
            divided = buffer.partition(self._workers.size * each)
            parts += [nothing | {transform: part} for part in divided if any(part)]
        return parts or [nothing]


class BundleProcessor:
    """Runs bundles in the calling thread, and keeps each stage's steps set up between them."""

    def __init__(self) -> None:
        self._descriptors: dict[str, fn_api.ProcessBundleDescriptor] = {}
        self._channel, self._state = data_plane.InMemoryDataChannel(), _SideInputs()
        cache = StateCache(worker_handlers.STATE_CACHE_SIZE_MB << 20)
        handler = sdk_worker.GlobalCachingStateHandler(cache, self._state)
        self._processors = _UntimedProcessors(
            worker_handlers.FNAPI_RUNNER_CAPABILITIES,
            worker_handlers.SingletonStateHandlerFactory(handler),
            data_plane.InMemoryDataChannelFactory(self._channel.inverse()),
            self._descriptors,
        )
        self._worker = sdk_worker.SdkWorker(self._processors)

    def process(self, bundle: Bundle, read_state: ReadState) -> Outcome:
        descriptor = fn_api.ProcessBundleDescriptor.FromString(bundle.descriptor)
        self._descriptors.setdefault(descriptor.id, descriptor)
        self._state.read, name = read_state, uuid.uuid4().hex
        for transform, chunks in bundle.inputs.items():
            stream = self._channel.output_stream(name, transform)
            for chunk in chunks:
                stream.write(chunk)
            stream.close()
        process = fn_api.ProcessBundleRequest(process_bundle_descriptor_id=descriptor.id)
        response = self._worker.process_bundle(process, name).process_bundle
        if response.requires_finalization:
            self._worker.finalize_bundle(fn_api.FinalizeBundleRequest(instruction_id=name), name)
        elements: Any = self._channel.input_elements(name, None)
        return Outcome(response.SerializeToString(), [(e.transform_id, e.data) for e in elements])

    def close(self) -> None:
        self._processors.shutdown()


class _SideInputs(worker_handlers.StateServicer):
    read: ReadState

    def get_raw(self, state_key: fn_api.StateKey, continuation_token: bytes | None = None) -> Any:
        return self.read(state_key.SerializeToString(), continuation_token)


class _UntimedProcessors(sdk_worker.BundleProcessorCache):
    """Beam times steps in a thread that naps for 200 ms, and ends no bundle until it wakes."""

    def get(self, instruction_id: str, bundle_descriptor_id: str) -> Any:
        processor: Any = super().get(instruction_id, bundle_descriptor_id)
        processor.state_sampler.run = lambda: None
        return processor
