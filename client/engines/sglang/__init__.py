"""The plug-in for SGLang: its dense block-fp8 linear, its three DeepGEMM wrappers, and on request its experts.

It only adapts: the work is done by `client.ops`. SGLang is imported only once the plug-in is switched on.
"""

import logging
import pkgutil

from tilebook.client.engines import plugin
from tilebook.client.engines.names import moved_hook

log = logging.getLogger("sglang.tilebook")

RELEASES = ("1.0.1",)

_WRAPPERS = "sglang.srt.layers.deep_gemm_wrapper.entrypoint"
_QUANTIZATION = "sglang.srt.layers.quantization"

# Each function that a method of `Hooks` goes around, and the parameters that it must have.
_WRAPPED = {
    "linear": (
        f"{_QUANTIZATION}.fp8_utils:deepgemm_w8a8_block_fp8_linear_with_fallback",
        "input weight block_size weight_scale input_scale bias act_scale_ue8m0 weight_bf16 output",
    ),
    "dense": (f"{_WRAPPERS}:gemm_nt_f8f8bf16", "lhs rhs out recipe"),
    "contiguous": (f"{_WRAPPERS}:grouped_gemm_nt_f8f8bf16_contig", "lhs rhs out m_indices recipe_a recipe_b"),
    "masked": (
        f"{_WRAPPERS}:grouped_gemm_nt_f8f8bf16_masked",
        "lhs rhs out masked_m expected_m overlap_args max_block_n recipe_a recipe_b",
    ),
    "cap": (f"{_WRAPPERS}:configure_deep_gemm_num_sms", "num_sms"),
    "load_model": ("sglang.srt.model_executor.model_runner:ModelRunner.load_model", "self"),
}
_USED = {
    "sglang.srt.plugins.hook_registry:HookRegistry.register": "target hook hook_type source",
    "sglang.srt.plugins.hook_registry:HookType.AROUND": None,
    "sglang.srt.layers.deep_gemm_wrapper.compile_utils:contiguous_m_alignment": "",
    f"{_QUANTIZATION}.mxfp8_input:batch_invariant_or_deterministic": "",
    "sglang.srt.layers.linear:LinearBase": None,
}


def missing() -> str | None:
    """Says what SGLang lacks of all that the plug-in uses, or gives None."""
    return moved_hook(_USED | dict(_WRAPPED.values()))


def register() -> None:
    """The entry point, which SGLang calls in each of its processes. It touches neither a GPU nor the network."""
    if not plugin.wanted():
        return
    plugin.check_skipped(log)
    plugin.share_autotune(log)
    if reason := plugin.no_compiler_reason() or missing():
        plugin.step_aside(log, reason)
        return
    from tilebook.client.engines.sglang.hooks import Hooks

    hooks, registry = Hooks(log), pkgutil.resolve_name("sglang.srt.plugins.hook_registry")
    for method, (target, _) in _WRAPPED.items():
        registry.HookRegistry.register(target.replace(":", "."), getattr(hooks, method), registry.HookType.AROUND)
