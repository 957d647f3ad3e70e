"""What the plug-ins for vLLM and SGLang share. Every process of those servers imports this, so it loads no torch."""

import inspect
import logging
import os
import pkgutil
from collections.abc import Mapping


def wanted() -> bool:
    return bool(os.environ.get("TILEBOOK_URL") or os.environ.get("TILEBOOK_BOOK"))


def skipped() -> frozenset[str]:
    """The parts that `TILEBOOK_SKIP` switches off."""
    return frozenset(os.environ.get("TILEBOOK_SKIP", "").lower().replace(",", " ").split())


def step_aside(log: logging.Logger, reason: str) -> None:
    log.warning("Tilebook steps aside, and the engine runs its own kernels: %s", reason)


def moved_hook(hooks: Mapping[str, str | None]) -> str | None:
    """Says which of an engine's names is gone or takes other parameters now, or gives None.

    `hooks` maps `module:name` to its parameters' names, with spaces between, or to None if those do not matter.
    """
    for target, expected in hooks.items():
        try:
            found = pkgutil.resolve_name(target)
        except (ImportError, AttributeError) as error:
            return f"the hook {target} has moved ({error})"
        if expected is not None and (names := " ".join(inspect.signature(found).parameters)) != expected:
            return f"the hook {target} has changed: it takes ({names}), not ({expected})"
    return None
