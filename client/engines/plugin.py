"""What the plug-ins for vLLM and SGLang share. Every process of those servers imports this, so it loads no torch."""

import logging
import os

from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.runtime import cuda_build

PARTS = "attention", "autotune", "experts", "fusion", "linears", "metrics", "routing"
PLUGIN = "1"
"""In `TILEBOOK_REQUIRE`, the plug-in as a whole."""
_OFF = frozenset({"0", "false", "no", "off"})


class NotAtWorkError(TilebookError):
    """Stops a start that lacks what `TILEBOOK_REQUIRE` asks for."""


def wanted() -> bool:
    """Whether the plug-in is switched on. It also checks `TILEBOOK_REQUIRE`, so that a mistake shows at once."""
    if unknown := required().difference(PARTS, [PLUGIN]):
        raise InputError("TILEBOOK_REQUIRE", f"must be 1 or some of {', '.join(PARTS)}, not {sorted(unknown)}")
    for part in skipped().intersection(PARTS):
        require(part, skip_reason(part))
    is_on = any(os.environ.get(name) for name in ("TILEBOOK_URL", "TILEBOOK_BOOK", "TILEBOOK_RECORD"))
    require(PLUGIN, None if is_on else "neither TILEBOOK_BOOK nor TILEBOOK_URL is set")
    return is_on


def skipped() -> frozenset[str]:
    """The parts that `TILEBOOK_SKIP` switches off."""
    return _words("TILEBOOK_SKIP")


def required() -> frozenset[str]:
    """What `TILEBOOK_REQUIRE` insists on. Any part needs the plug-in."""
    words = _words("TILEBOOK_REQUIRE") - _OFF
    return words and (words - {"true", "yes", "on"}) | {PLUGIN}


def require(part: str, reason: str | None) -> None:
    """Stops the start if the part is required and there is a reason why it is not at work."""
    if reason and part in required():
        what = "Tilebook" if part == PLUGIN else f"Tilebook's {part}"
        raise NotAtWorkError(f"TILEBOOK_REQUIRE is set, but the server would start without {what}: {reason}")


def lose(log: logging.Logger, part: str, reason: str) -> None:
    require(part, reason)
    log.warning("Tilebook has disabled its %s part: %s", part, reason)


def step_aside(log: logging.Logger, reason: str) -> None:
    """A pinned book that cannot be had stops the start here too: the same setting is wrong on every other host."""
    from tilebook.client.remote.book_source import DEADLINE, Source

    require(PLUGIN, reason)
    source = Source.of(None, None, DEADLINE)
    if source.file or (source.book_id and not source.name):  # a name needs no book for a GPU that we leave alone
        source.pinned()
    log.warning("Tilebook is disabled, and the engine runs its own kernels: %s", reason)


def share_autotune(log: logging.Logger) -> None:
    """It needs none of an engine's hooks or layers, so it is on even where the plug-in steps aside."""
    if "autotune" not in skipped():
        from tilebook.client import autotune

        try:
            autotune.share_autotune()
        except TilebookError as error:
            lose(log, "autotune", str(error))
        require("autotune", autotune.failure)


def skip_reason(part: str) -> str | None:
    return f"TILEBOOK_SKIP names {part}" if part in skipped() else None


def no_compiler_reason() -> str | None:
    if cuda_build.has_nvrtc():
        return None
    return "NVRTC does not load, and our Triton kernels alone are slower than the engine's"


def _words(variable: str) -> frozenset[str]:
    return frozenset(os.environ.get(variable, "").lower().replace(",", " ").split())
