"""The plug-in for vLLM: its fp8 linears and experts, their routing, and the kernels between them.

It only adapts: the work is done by `client.ops`. vLLM is imported only once the plug-in is switched on.
"""

import logging
import os
import pkgutil

from tilebook.client.engines import plugin

log = logging.getLogger("vllm.tilebook")  # vLLM shows only the loggers under its own

_RAY_PREFIXES = "VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY"
_LINEAR = "vllm.model_executor.kernels.linear"
_BASE = f"{_LINEAR}.scaled_mm.BlockScaledMMLinearKernel:Fp8BlockScaledMMLinearKernel"
_CUTLASS = f"{_LINEAR}:CutlassFP8ScaledMMLinearKernel"
_KEYS = "vllm.model_executor.layers.quantization.utils.quant_utils"
_PLATFORM = "vllm.platforms:current_platform"
_HOOKS = {
    "vllm.envs:VLLM_BATCH_INVARIANT": None,
    "vllm.envs:environment_variables": None,
    "vllm.envs:VLLM_DBO_COMM_SMS": None,
    "vllm.config:get_current_vllm_config_or_none": None,
    f"{_LINEAR}:_POSSIBLE_FP8_BLOCK_KERNELS": None,
    f"{_LINEAR}.scaled_mm.deep_gemm:DeepGemmFp8BlockScaledMMKernel": "config",
    f"{_BASE}.can_implement": "config",
    f"{_BASE}._get_layer_params": "self layer kwargs",
    f"{_BASE}.apply_weights": "self layer x bias kwargs",
    f"{_BASE}.apply_block_scaled_mm": "self A B As Bs",
    f"{_LINEAR}:_POSSIBLE_FP8_KERNELS": None,
    f"{_LINEAR}.scaled_mm.ScaledMMLinearKernel:FP8ScaledMMLinearLayerConfig": None,
    f"{_CUTLASS}._get_layer_params": "self layer",
    f"{_CUTLASS}.input_quant_key": "self",
    f"{_CUTLASS}.apply_weights": "self layer x bias",
    "vllm._custom_ops:cutlass_scaled_mm": "a b scale_a scale_b out_dtype bias",
    "vllm.model_executor.layers.fusion.quant_activation:as_quantized_activation": "x expected_key",
    **{f"{_KEYS}:kFp8{scale}Sym": None for scale in ("StaticTensor", "StaticChannel", "StaticToken", "DynamicToken")},
    "vllm.config:CompilationMode.VLLM_COMPILE": None,
    "vllm.config:PassConfig.fuse_allreduce_rms": None,
    "vllm.model_executor.utils:replace_parameter": None,
    "vllm.model_executor.layers.linear:LinearBase": None,
    "vllm.model_executor.layers.layernorm:RMSNorm.register_oot": None,
    "vllm.model_executor.layers.layernorm:RMSNorm.forward_cuda": "self x residual",
    "vllm.model_executor.custom_op:op_registry_oot": None,
    "vllm.model_executor.model_loader.utils:finalize_model_weights": None,
    "vllm.v1.worker.ubatch_utils:SMControlContextManager": "comm_sms set_comm_sms set_compute_sms",
}


def register() -> None:
    """The entry point, which vLLM calls in each of its processes. It touches neither a GPU nor the network."""
    if not plugin.wanted():
        return
    # Ray's actors get only the variables that vLLM lists.
    prefixes = os.environ.get(_RAY_PREFIXES, "").replace(",", " ").split()
    os.environ[_RAY_PREFIXES] = ",".join(dict.fromkeys([*prefixes, "TILEBOOK_"]))
    plugin.check_skipped(log)
    plugin.share_autotune(log)
    if fault := _platform_fault() or plugin.compiler_fault() or plugin.moved_hook(_HOOKS):
        plugin.step_aside(log, fault)
        return
    from tilebook.client.engines.vllm import hooks

    hooks.install(log)


def _platform_fault() -> str | None:
    """It comes first, since ROCm has a `cuda` device too, and some of its GPUs report Hopper's capability."""
    if moved := plugin.moved_hook({_PLATFORM: None}):
        return moved
    return None if pkgutil.resolve_name(_PLATFORM).is_cuda() else "vLLM's platform is not NVIDIA's"
