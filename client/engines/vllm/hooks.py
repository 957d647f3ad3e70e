"""Attaches the kernels to vLLM, and follows its model's loading and its cap on SMs."""

import contextlib
import functools
import logging
import weakref
from typing import Any

import torch
from vllm import envs
from vllm.config import get_current_vllm_config_or_none
from vllm.model_executor.custom_op import op_registry_oot
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.model_loader import utils as loading
from vllm.v1.worker.ubatch_utils import SMControlContextManager

from tilebook.client.engines import plugin, rank
from tilebook.client.engines.record import Served
from tilebook.client.engines.vllm import fusion, moe
from tilebook.client.engines.vllm.layers import linear
from tilebook.client.engines.vllm.layers.norm import TilebookRMSNorm
from tilebook.client.engines.vllm.layers.platform import dtype_name, gpu_fault
from tilebook.client.engines.vllm.survey import survey
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.ops import invariance


def install(log: logging.Logger) -> None:
    if linear.is_installed():
        return
    if invariance.is_on() and not envs.VLLM_BATCH_INVARIANT:
        log.warning("Tilebook keeps its kernels' bits from the batch, but vLLM's own need VLLM_BATCH_INVARIANT=1")
    linear.install()
    if "RMSNorm" not in op_registry_oot:  # another plug-in may have it
        RMSNorm.register_oot(TilebookRMSNorm)
        TilebookRMSNorm.name = RMSNorm.name  # registering renames it, but `custom_ops` must still switch it
    # These variables are in the key of vLLM's compile cache, where graphs with and without our ops must not mix.
    envs.environment_variables["VLLM_TILEBOOK"] = lambda: ",".join(["on", *sorted(plugin.skipped())])
    moe.install()
    fusion.install(log)
    _start_after_loading(log)
    _follow_cap()


def _start_after_loading(log: logging.Logger) -> None:
    finalize = loading.finalize_model_weights
    started: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()

    @functools.wraps(finalize)
    def finalize_and_start(model: torch.nn.Module, *arguments: Any, **options: Any) -> Any:
        if model in started:  # a reload may come here too, and our layers read its weights at each call
            return finalize(model, *arguments, **options)
        started.add(model)
        if fault := gpu_fault():
            plugin.step_aside(log, fault)
            return finalize(model, *arguments, **options)
        rank.fetch_book()  # latent attention may run a linear in there, to see its weight in bf16
        result = finalize(model, *arguments, **options)
        _start(log, model)
        return result

    loading.finalize_model_weights = finalize_and_start


def _start(log: logging.Logger, model: torch.nn.Module) -> None:
    gpu, config = gpu_of(rank.device()), get_current_vllm_config_or_none()
    name, dtype = type(model).__name__, "bf16"
    if config and config.model_config:
        name, dtype = config.model_config.served_model_name, dtype_name(config.model_config.dtype)
    found = survey(model, gpu, dtype)
    scope = found.scope
    if config and config.parallel_config.use_ubatching:
        scope = scope._replace(caps=frozenset({max(1, gpu.num_sms - envs.VLLM_DBO_COMM_SMS)}))
    rank.start(log, Served(name, "vllm", found.report, found.families, scope))
    for router in found.routers:
        router.attach()
    fusion.attach(log, model, found.linears)


def _follow_cap() -> None:
    enter, leave = SMControlContextManager.__enter__, SMControlContextManager.__exit__
    cap = contextlib.ExitStack()

    def enter_capped(self: Any) -> Any:
        result = enter(self)
        cap.enter_context(rank.capped(self.compute_sms))
        return result

    def leave_capped(self: Any, *error: object) -> Any:
        cap.close()
        return leave(self, *error)

    SMControlContextManager.__enter__, SMControlContextManager.__exit__ = enter_capped, leave_capped
