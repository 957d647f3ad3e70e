"""Attaches the parts to vLLM, and starts them once a model is loaded."""

import functools
import hashlib
import sys
import weakref
from pathlib import Path
from typing import Any

import torch

from tilebook import version
from tilebook.client.engines import plugin, rank
from tilebook.client.engines.record import Served
from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import api, log, parts, status
from tilebook.client.engines.vllm.platform import is_compiled, unsupported_gpu_reason
from tilebook.client.engines.vllm.survey import Survey, survey
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.ops import invariance


@functools.cache
def install() -> None:
    """Routing, fusion and attention wait for a model, since only a process that has one should import them."""
    if api.API_SERVER in sys.modules or "metrics" in plugin.required():
        parts.install("metrics")
    if not api.missing("worker"):
        api.WorkerBase.tilebook_status = status.of_worker
    if api.current_platform.is_unspecified():  # a front end without a GPU, whose workers are on other hosts
        return
    _start_after_loading()
    if reason := _aside_reason():
        plugin.step_aside(log, reason)
        return
    if invariance.is_on() and not api.envs.VLLM_BATCH_INVARIANT:
        log.warning("Tilebook's kernels are batch-invariant, but vLLM's own need VLLM_BATCH_INVARIANT=1")
    for part in "linears", "experts", "sm_cap":
        parts.install(part)
    # vLLM's variables are in the key of its compile cache. `additional_config` is too, but models copy their config.
    api.envs.environment_variables["VLLM_TILEBOOK"] = _compile_key


def _aside_reason() -> str | None:
    """The platform comes first, since ROCm has a `cuda` device too, and some of its GPUs report Hopper's capability."""
    return plugin.no_compiler_reason() if api.current_platform.is_cuda() else "vLLM's platform is not NVIDIA's"


@functools.cache
def _compile_key() -> str:
    """A graph holds our ops, with their schemas and the layouts of their outputs, as this very code made them."""
    digest, package = hashlib.sha256(), Path(version.__file__).parent
    for path in sorted(path for folder in ("client", "kernels") for path in (package / folder).rglob("*.py")):
        digest.update(path.read_bytes())
    off = [*filter(parts.off_reason, [*parts.layers, "unquantized"]), *["invariant"] * invariance.is_on()]
    return ",".join([version.__version__, digest.hexdigest(), *off])


def _start_after_loading() -> None:
    """A module's own hook would not know the whole model, and a `worker_cls` would displace the operator's."""
    finalize = api.finalize_model_weights
    started: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()

    @functools.wraps(finalize)
    def finalize_and_start(model: torch.nn.Module, *arguments: Any, **options: Any) -> Any:
        if model in started:  # a reload may come here too, and our layers read its weights at each call
            return finalize(model, *arguments, **options)
        started.add(model)
        if _aside_reason():
            return finalize(model, *arguments, **options)
        if reason := unsupported_gpu_reason():
            plugin.step_aside(log, reason)
            return finalize(model, *arguments, **options)
        rank.fetch_book()  # latent attention may run a linear in there, to see its weight in bf16
        result = finalize(model, *arguments, **options)
        _start(model)
        return result

    api.replace("finalize_model_weights", finalize_and_start)


def _start(model: torch.nn.Module) -> None:
    gpu, config = gpu_of(rank.device()), api.get_config()
    name = config.model_config.served_model_name if config and config.model_config else type(model).__name__
    found = survey(model)
    scope = found.scope
    if config and config.parallel_config.use_ubatching and not parts.load_error("sm_cap"):
        from tilebook.client.engines.vllm import sm_cap

        scope = scope._replace(caps=frozenset({sm_cap.compute_sms(gpu)}))
    loaded = rank.load(Served(name, "vllm", Report.of(found.reports.values()), found.op_shapes, scope))
    fuses_graph = _attach(model, found)
    if not status.models:  # a draft comes second, and need not have a layer that we take
        parts.check_required(found.reports, pending=["fusion"] * fuses_graph)
    for part, report in found.reports.items():
        status.reports[part].update(report, prefix=f"{len(status.models)}:" * bool(status.models))
    status.models.append(name)
    rank.announce(log, loaded, Report.of(found.reports.values()), fuses_graph=fuses_graph)


def _attach(model: torch.nn.Module, found: Survey) -> bool:
    """Once the kernels are loaded. Returns whether a compiled graph is yet to be fused."""
    if reason := parts.load_error("unquantized"):
        log.warning("Tilebook leaves unquantised linears to vLLM: %s", reason)
    else:
        from tilebook.client.engines.vllm import unquantized

        for layer in found.unquantized:
            unquantized.attach(layer)
    for each in *found.routers, *found.decoders:
        each.attach()
    if not parts.off_reason("fusion"):
        from tilebook.client.engines.vllm import fusion

        with parts.guarded("fusion"):
            found.reports["fusion"].update(fusion.attach(model, found.linears))
    parts.tell_losses(["routing", "fusion", "attention"])
    return not parts.off_reason("fusion") and bool(found.linears) and is_compiled()
