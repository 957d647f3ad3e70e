"""Loads the plug-in's parts one by one, so that each fails alone."""

import contextlib
import functools
import importlib
import inspect
from collections.abc import Iterator

from tilebook.client.engines import plugin
from tilebook.client.engines.vllm import api

LAYER_PARTS = "linears", "experts", "routing", "fusion", "attention"
PARTS = *LAYER_PARTS, "sm_cap", "metrics"

_NEEDS = {"routing": "experts"}
_failures: dict[str, str] = {}


def off_reason(part: str) -> str | None:
    """Why the part is not there in this process, or None if its module can be imported."""
    return skip_reason(part) or load_error(part) or _failures.get(part)


def shortfall(part: str) -> str | None:
    """Why the part would not load, or would load without some of its formats."""
    if part == "linears":
        return load_error(part) or load_error("unquantized")
    return load_error(part) or (api.missing("experts_loading") if part == "experts" else None)


def skip_reason(part: str) -> str | None:
    return plugin.skip_reason(part) or plugin.skip_reason(_NEEDS.get(part, part))


@contextlib.contextmanager
def guarded(part: str) -> Iterator[None]:
    """A loaded layer may lack an attribute that its class seemed to have. That costs the part, not the server."""
    try:
        yield
    except AttributeError as error:
        _failures[part] = f"a layer of vLLM's has changed ({error})"


@functools.cache
def load_error(part: str) -> str | None:
    needed = _NEEDS.get(part)
    if reason := api.missing("core") or (needed and load_error(needed)) or api.missing(part):
        return reason
    try:
        module = importlib.import_module(f"{__package__}.{part}")
    except Exception as error:  # it subclasses vLLM's classes and registers ops with vLLM's functions
        return f"it does not load in this vLLM ({error!r})"
    for each in vars(module).values():
        if inspect.isabstract(each) and each.__module__ == module.__name__:
            return f"vLLM now wants {', '.join(sorted(each.__abstractmethods__))} of {each.__name__}"
    return None
