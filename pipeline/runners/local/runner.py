"""Beam's `FnApiRunner`, handing its bundles to a `WorkerPool`.

Left to itself the engine deals the keys out to workers once, so one slow shard idles the rest. It
also starts them through a shell, listens on every interface, and waits for ever if one dies.
"""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from apache_beam.metrics.monitoring_infos import consolidate
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.portability.fn_api_runner.execution import (
    BundleContextManager,
    GroupingBuffer,
)
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner

from .bundles import Bundle
from .pool import WorkerPool

_BUNDLES_A_WORKER = 256  # at most: with few keys, each is a bundle of its own


class LocalRunner(FnApiRunner):
    def __init__(self, crew: WorkerPool) -> None:
        super().__init__()
        self._crew = crew

    def _get_bundle_manager(self, bundle_context_manager: BundleContextManager) -> Any:
        if bundle_context_manager.stage.is_stateful():  # only a user's step can be
            return super()._get_bundle_manager(bundle_context_manager)
        return _Stage(bundle_context_manager, self._crew)


class _Stage:
    """Stands in for Beam's `BundleManager`."""

    def __init__(self, context: BundleContextManager, crew: WorkerPool) -> None:
        self._context, self._crew = context, crew

    def process_bundle(
        self,
        inputs: Mapping[str, Any],
        expected_outputs: Mapping[str, bytes],
        fired_timers: object,
        expected_output_timers: object,
        dry_run: bool = False,
    ) -> tuple[beam_fn_api_pb2.InstructionResponse, list[object]]:
        descriptor = self._context.process_bundle_descriptor.SerializeToString()
        bundles = [Bundle(descriptor, part) for part in self._divide(inputs)]
        state = self._context.execution_context.state_servicer
        responses = []
        for outcome in self._crew.run(bundles, state):
            responses.append(beam_fn_api_pb2.ProcessBundleResponse.FromString(outcome.response))
            for transform, data in [] if dry_run else outcome.outputs:
                self._context.get_buffer(expected_outputs[transform], transform).append(data)
        merged = beam_fn_api_pb2.ProcessBundleResponse(
            monitoring_infos=consolidate(chain(*(each.monitoring_infos for each in responses))),
            residual_roots=chain(*(each.residual_roots for each in responses)),
        )
        return beam_fn_api_pb2.InstructionResponse(process_bundle=merged), []

    def _divide(self, inputs: Mapping[str, Any]) -> list[dict[str, list[bytes]]]:
        nothing: dict[str, list[bytes]] = {transform: [] for transform in inputs}
        parts = [
            nothing | {transform: part}
            for transform, buffer in inputs.items()
            for part in (
                buffer.partition(self._crew.size * _BUNDLES_A_WORKER)
                if isinstance(buffer, GroupingBuffer)
                else buffer.partition(self._crew.size)
            )
            if any(part)
        ]
        return parts or [nothing]
