"""Attaches the kernels to vLLM, and follows its model's loading and its cap on SMs."""

import contextlib
import functools
import logging
from typing import Any

import torch
from vllm import envs
from vllm.model_executor.custom_op import op_registry_oot
from vllm.model_executor.kernels.linear import _POSSIBLE_FP8_BLOCK_KERNELS
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.layers.linear import LinearBase
from vllm.model_executor.model_loader import utils as loading
from vllm.platforms import PlatformEnum
from vllm.v1.worker.ubatch_utils import SMControlContextManager

from tilebook.client.engines import plugin, rank
from tilebook.client.engines.report import Report
from tilebook.client.engines.vllm import fusion
from tilebook.client.engines.vllm.layers import TilebookFp8BlockKernel, TilebookRMSNorm, linear_fault, norm_fault


def install(log: logging.Logger) -> None:
    if envs.VLLM_BATCH_INVARIANT:
        plugin.step_aside(log, "VLLM_BATCH_INVARIANT is set, and a tuned config's order of summation varies with m")
        return
    kernels = _POSSIBLE_FP8_BLOCK_KERNELS[PlatformEnum.CUDA]
    if TilebookFp8BlockKernel in kernels:
        return
    # The first kernel that fits wins, and `register_linear_kernel` would put ours last.
    kernels.insert(0, TilebookFp8BlockKernel)
    if "RMSNorm" not in op_registry_oot:  # another plug-in may have it
        RMSNorm.register_oot(TilebookRMSNorm)
        TilebookRMSNorm.name = RMSNorm.name  # registering renames it, but `custom_ops` must still switch it
    # These variables are in the key of vLLM's compile cache, where graphs with and without our ops must not mix.
    envs.environment_variables["VLLM_TILEBOOK"] = lambda: True
    fusion.install(log)
    _start_after_loading(log)
    _follow_cap()


def _survey(model: torch.nn.Module) -> Report:
    report = Report()
    for name, module in model.named_modules():
        if isinstance(module, LinearBase):
            report.add(name, "linear", linear_fault(module))
        elif isinstance(module, RMSNorm):
            report.add(name, "norm", norm_fault(module))
        elif hasattr(module, "w13_weight"):
            report.add(name, "experts", "experts stay on vLLM's kernels")
    return report


def _start_after_loading(log: logging.Logger) -> None:
    finalize = loading.finalize_model_weights

    @functools.wraps(finalize)
    def finalize_and_start(model: torch.nn.Module, *arguments: Any, **options: Any) -> Any:
        result = finalize(model, *arguments, **options)
        linears = [each for each in model.modules() if isinstance(each, LinearBase) and not linear_fault(each)]
        rank.start(log, _survey(model))
        fusion.attach(log, model, linears)
        return result

    loading.finalize_model_weights = finalize_and_start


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
