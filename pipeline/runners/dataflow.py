"""What a job on Dataflow needs, and the flags that suit it."""

from collections.abc import Mapping
from typing import Any

from clipshard.beam_internals import import_dataflow_client
from clipshard.errors import OptionError


def check_dataflow(given: Mapping[str, Any]) -> None:
    try:
        import_dataflow_client()
    except ImportError as error:
        raise OptionError(
            'Dataflow needs the gcp extra: pip install ".[gcp]" in clipshard\'s folder'
        ) from error
    if "project" not in given:
        raise OptionError("Dataflow needs --project=PROJECT_ID")


def dataflow_defaults(given: Mapping[str, Any]) -> list[str]:
    """Whole cores with 4 GB each, and a disk for the shards that are being uploaded."""
    flags = ["--sdk_location=container"] if has_own_image(given) else []
    switches = [*given.get("dataflow_service_options", ()), *given.get("experiments", ())]
    if "enable_prime" in switches or "resource_hints" in given or "flexrs_goal" in given:
        return flags  # these choose machines themselves
    return [*flags, "--machine_type=n2-standard-4", "--disk_size_gb=50"]


def has_own_image(given: Mapping[str, Any]) -> bool:
    """Whether workers run an image of the user's, which is taken to have clipshard in it."""
    if "prebuild_sdk_container_engine" in given:  # the image is only a base to install on
        return False
    names = ("sdk_container_image", "worker_harness_container_image")
    return any(name in given for name in (*names, "environment_config", "environment_options"))
