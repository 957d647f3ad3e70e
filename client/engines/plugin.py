"""What the plug-ins for vLLM and SGLang share. Every process of those servers imports this, so it loads no torch."""

import inspect
import logging
import os
import pkgutil
from collections.abc import Mapping

from tilebook.kernels.errors import TilebookError
from tilebook.kernels.runtime import cuda_build

PARTS = "autotune", "experts", "fusion", "linears", "routing"


def wanted() -> bool:
    return any(os.environ.get(name) for name in ("TILEBOOK_URL", "TILEBOOK_BOOK", "TILEBOOK_RECORD"))


def skipped() -> frozenset[str]:
    """The parts that `TILEBOOK_SKIP` switches off."""
    return frozenset(os.environ.get("TILEBOOK_SKIP", "").lower().replace(",", " ").split())


def share_autotune(log: logging.Logger) -> None:
    """It needs none of an engine's hooks or layers, so it is on even where the plug-in steps aside."""
    if "autotune" not in skipped():
        from tilebook.client import autotune

        try:
            autotune.share_autotune()
        except TilebookError as error:
            log.warning("Tilebook leaves Triton's autotuner alone: %s", error)


def skip_fault(part: str) -> str | None:
    return f"TILEBOOK_SKIP names {part}" if part in skipped() else None


def check_skipped(log: logging.Logger) -> None:
    if unknown := skipped().difference(PARTS):
        log.warning("Tilebook ignores %s in TILEBOOK_SKIP: its parts are %s", sorted(unknown), ", ".join(PARTS))


def compiler_fault() -> str | None:
    if cuda_build.has_nvrtc():
        return None
    return "NVRTC does not load, and our Triton kernels alone are slower than the engine's"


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
