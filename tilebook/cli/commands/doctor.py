"""`tilebook doctor`."""

import contextlib
import importlib.metadata
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import typer

from tilebook.cli import options, output
from tilebook.client.engines import plugin, sglang, vllm
from tilebook.client.engines.names import is_one_of
from tilebook.client.remote.book_source import DEADLINE, Source
from tilebook.kernels.errors import TilebookError
from tilebook.kernels.runtime.cubins import cache_folder
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.tuner.books.keys import default_gpu
from tilebook.version import __version__

_PLUGINS = {"vllm": vllm, "sglang": sglang}
_ENTRY_POINTS = {"vllm": "vllm.general_plugins", "sglang": "sglang.srt.plugins"}
_ALLOW_LISTS = {"vllm": "VLLM_PLUGINS", "sglang": "SGLANG_PLUGINS"}
_NEEDED = "settings", "nvrtc", "book"
"""Without these a server stops, or runs on its own kernels. It gets by without its cache and the service."""


def doctor(as_json: options.Json = False) -> None:
    """Check that the vLLM or SGLang plug-in would load here.

    It needs no GPU and no model. It exits with 1 if a part of the plug-in, a setting, NVRTC or the book fails. A
    read-only cache or a service that does not answer is only a warning, since a server starts without them. In the
    JSON, `engines.NAME.parts` gives each part null or the reason why it fails.
    """
    with contextlib.redirect_stdout(sys.stderr):  # where the engines log
        engines = {name: _engine(name) for name in _ENTRY_POINTS if _version(name)}
    checks = {"settings": _settings, "nvrtc": _nvrtc, "cache": _cache, "book": _book, "service": _service}
    facts: dict[str, Any] = {
        "version": __version__,
        "python": platform.python_version(),
        "torch": _version("torch"),
        "triton": _version("triton"),
        "gpus": [device.gpu.name for device in visible_devices()],
        "engines": engines,
        **{name: _checked(check) for name, check in checks.items()},
    }
    failed = [reason for each in engines.values() for reason in each["parts"].values() if reason]
    facts["ok"] = not (failed or any(facts[name]["problem"] for name in _NEEDED))
    if as_json:
        output.print_json(facts)
    else:
        _print(facts, list(checks))
    raise typer.Exit(0 if facts["ok"] else 1)


def _version(package: str) -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    return None


def _engine(name: str) -> dict[str, Any]:
    """A part that `TILEBOOK_SKIP` names is not checked, since it would not be loaded."""
    whole, allowed = plugin.no_compiler_reason(), os.environ.get(_ALLOW_LISTS[name])
    if not importlib.metadata.entry_points(group=_ENTRY_POINTS[name], name="tilebook"):
        whole = f"{name} cannot find the plug-in: install Tilebook with pip into this environment"
    elif allowed is not None and "tilebook" not in allowed.split(","):
        whole = f"{_ALLOW_LISTS[name]} does not name tilebook"
    parts = _PLUGINS[name].parts
    checked = [part for part in (*parts.layers, *parts.others) if not parts.skip_reason(part)]
    reasons = {part: whole or parts.shortfall(part) for part in checked}
    if "autotune" not in plugin.skipped():
        reasons["autotune"] = _checked(_autotune)["problem"]
    return {"version": _version(name), "supported": list(_PLUGINS[name].api.RELEASES), "parts": reasons}


def _checked(check: Callable[[], str]) -> dict[str, str | None]:
    try:
        return {"found": check(), "problem": None}
    except (TilebookError, OSError) as error:
        return {"found": None, "problem": str(error)}


def _settings() -> str:
    is_on = plugin.wanted()
    if unknown := plugin.skipped().difference(plugin.PARTS):
        return f"the plug-ins ignore {', '.join(sorted(unknown))} in TILEBOOK_SKIP"
    if not is_on:
        return "the plug-ins stay off until TILEBOOK_BOOK or TILEBOOK_URL is set"
    return "the plug-ins are on" + f", without {', '.join(sorted(plugin.skipped()))}" * bool(plugin.skipped())


def _autotune() -> str:
    from tilebook.client import autotune  # it loads torch, which other commands do without

    autotune.share_autotune()
    if autotune.failure:
        raise TilebookError(autotune.failure)
    return "it loads"


def _nvrtc() -> str:
    if reason := plugin.no_compiler_reason():
        raise TilebookError(reason)
    return "it loads"


def _cache() -> str:
    folder = cache_folder()
    cubins = sum(1 for _ in folder.glob("cubins/*"))
    try:
        tempfile.TemporaryFile(dir=next(each for each in (folder, *folder.parents) if each.exists())).close()
    except OSError as error:
        raise TilebookError(f"{folder} has {cubins} kernels, and is not writable: {error.strerror}") from error
    return f"{folder} has {cubins} kernels"


def _book() -> str:
    """Without a GPU, a book file or an id is taken to be for the GPU that it names."""
    gpu = default_gpu()
    frozen, origin, _ = Source.of(None, None, DEADLINE).find(gpu)
    if frozen is None:
        return f"there is none for {gpu.name}, so the cost model chooses"
    if visible_devices() and frozen.gpu.arch != gpu.arch:
        raise TilebookError(f"{frozen.id} is for {frozen.gpu.name}, whose configs cannot run on {gpu.name}")
    return f"{frozen.id} ({origin}), for {frozen.gpu.name}"


def _service() -> str:
    if not (url := os.environ.get("TILEBOOK_URL")):
        return "none, since TILEBOOK_URL is not set"
    Source(url).ask(lambda client: client.books(limit=1))  # a read, so that the token is checked too
    return "it answers"


def _print(facts: dict[str, Any], checks: list[str]) -> None:
    libraries = ", ".join(f"{name} {facts[name] or 'not installed'}" for name in ("python", "torch", "triton"))
    print(f"Tilebook {facts['version']}; {libraries}; GPUs: {', '.join(facts['gpus']) or 'none'}")
    for name, engine in facts["engines"].items():
        is_tested = is_one_of(name, engine["supported"])
        print(name, engine["version"] + ("" if is_tested else f" (tested: {', '.join(engine['supported'])})"))
        for part, reason in engine["parts"].items():
            print(f"  {part}: {f'FAILS: {reason}' if reason else 'ok'}")
    if not facts["engines"]:
        print("Neither vLLM nor SGLang is installed here.")
    for name in checks:
        found, problem = facts[name]["found"], facts[name]["problem"]
        print(f"{name}: {found or ('FAILS: ' if name in _NEEDED else 'warning: ') + problem}")
