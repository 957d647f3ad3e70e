"""All that the plug-in takes from SGLang. No other module imports SGLang: they look names up in the tables below."""

from collections.abc import Callable
from typing import Any

from tilebook.client.engines.names import INPUT, Name, Tables

RELEASES = ("1.0.1", "0.5.23")

_LAYERS = "sglang.srt.layers"
_MOE = f"{_LAYERS}.moe"
_WRAPPERS = f"{_LAYERS}.deep_gemm_wrapper.entrypoint"

_CORE = {
    "HookRegistry": Name("sglang.srt.plugins.hook_registry:HookRegistry", has="register(target,hook,hook_type,source)"),
    "HookType": Name("sglang.srt.plugins.hook_registry:HookType", has="AROUND"),
    "ModelRunner": Name("sglang.srt.model_executor.model_runner:ModelRunner", has="server_args is_draft_worker"),
    "load_model": Name("sglang.srt.model_executor.model_runner:ModelRunner.load_model", takes="self"),
    "ServerArgs": Name("sglang.srt.server_args:ServerArgs", has="served_model_name model_path"),
    "LinearBase": Name(f"{_LAYERS}.linear:LinearBase", has="quant_method params_dtype"),
    "is_deterministic": Name(
        f"{_LAYERS}.quantization.mxfp8_input:batch_invariant_or_deterministic",
        "sglang.srt.batch_invariant_ops:is_batch_invariant_mode_enabled",  # 0.5.23 also sets a variable that we read
        takes="",
    ),
    # GEMMs that took every SM would hold up the communication that they are meant to overlap.
    "cap_sms": Name(f"{_WRAPPERS}:configure_deep_gemm_num_sms", takes="num_sms"),
}

_LINEARS = {
    "block_linear": Name(
        f"{_LAYERS}.quantization.fp8_utils:deepgemm_w8a8_block_fp8_linear_with_fallback",
        takes="input,weight,block_size,weight_scale,input_scale,bias,act_scale_ue8m0,weight_bf16,output?",
    ),
    "dense_gemm": Name(f"{_WRAPPERS}:gemm_nt_f8f8bf16", takes="lhs,rhs,out,recipe"),
}

_EXPERTS = {
    "FusedMoE": Name(f"{_MOE}.fused_moe_triton.layer:FusedMoE", has="quant_method runner runner_backend"),
    "MoeRunnerBackend": Name(f"{_MOE}.utils:MoeRunnerBackend", has="is_triton"),
    "FUSED_FUNCTIONS": Name(f"{_MOE}.moe_runner.base:FusedOpPool._fused_funcs"),
    "triton_experts": Name(
        f"{_MOE}.moe_runner.triton:fused_experts_none_to_triton", takes="dispatch_output,quant_info,runner_config"
    ),
    "DispatchOutput": Name(f"{_MOE}.token_dispatcher.standard:StandardDispatchOutput", has="hidden_states topk_output"),
    "CombineInput": Name(f"{_MOE}.token_dispatcher.standard:StandardCombineInput", takes="hidden_states,route_index?"),
    "MoeRunner": Name(f"{_MOE}.moe_runner.runner:MoeRunner", has="config fused_func"),
    # A new field of either may stand for a layout or a step that we lack.
    "MoeRunnerConfig": Name(
        f"{_MOE}.moe_runner.base:MoeRunnerConfig",
        takes="num_experts,num_local_experts,hidden_size,intermediate_size_per_partition,layer_id,top_k,"
        "num_fused_shared_experts,params_dtype,routing_method_type,runner_backend,activation,is_gated,"
        "apply_router_weight_on_input,inplace,no_combine,no_combine_keep_router_weight,no_combine_rows?,"
        "routed_scaling_factor,gemm1_alpha,gemm1_beta,gemm1_clamp_limit,swiglu_limit,gate_up_interleaved,layer,"
        "use_tp_all_gather_activation,silu_mul_keep_fp32",
    ),
    "TritonQuantInfo": Name(
        f"{_MOE}.moe_runner.triton:TritonMoeQuantInfo",
        takes="w13_weight,w2_weight,b13,b2,use_mxfp8,use_fp8_w8a8,use_int8_w8a8,use_int8_w8a16,use_int4_w4a16,"
        "per_channel_quant,w13_scale,w2_scale,w13_zp,w2_zp,a13_scale,a2_scale,block_shape,w2_block_shape?,"
        "fuse_swiglu_interleaved",
    ),
}

_FUSED_OP = "_forward_method _resolve_forward_method(self) forward_native"
_FUSION = {
    "RMSNorm": Name(f"{_LAYERS}.layernorm:RMSNorm", has=f"{_FUSED_OP} _quant_linear"),
    "GemmaRMSNorm": Name(f"{_LAYERS}.layernorm:GemmaRMSNorm", has=_FUSED_OP),
    "SiluAndMul": Name(f"{_LAYERS}.activation:SiluAndMul", has=f"{_FUSED_OP} forward_cuda(self,x)"),
    "GeluAndMul": Name(f"{_LAYERS}.activation:GeluAndMul", has=f"{_FUSED_OP} forward_cuda(self,x) approximate"),
    "DualGemm": Name(f"{_LAYERS}.dual_gemm:DualGemm", has="can_run(self,x,gate_up_proj) __call__(self,x,gate_up_proj)"),
    "get_forward": Name("sglang.srt.runtime_context:get_forward", takes=""),
}

_BENCH = {
    "envs": Name("sglang.srt.environ:envs"),
    "fill_dummy_weights": Name("sglang.srt.model_loader.loader:initialize_dummy_weights"),
}

Original = Callable[..., Any]
"""SGLang's own function, which a hook calls for what we cannot do."""

SERVE = "-m", "sglang.launch_server", "--model-path"

TABLES = Tables("SGLang", core=_CORE, linears=_LINEARS, experts=_EXPERTS, fusion=_FUSION, bench=_BENCH)
__getattr__ = TABLES.get

_MODELS = "sglang.srt.models"
_DECODER = {"input_layernorm": "self_attn", "post_attention_layernorm": "mlp"}
NEXT_READERS = {
    **{f"{_MODELS}.{name}DecoderLayer": _DECODER for name in ("qwen3.Qwen3", "qwen3_moe.Qwen3Moe")},
    **{f"{_MODELS}.{name}Attention": {INPUT: "qkv_proj"} for name in ("qwen3.Qwen3", "qwen3_moe.Qwen3Moe")},
    f"{_MODELS}.qwen2.Qwen2MLP": {INPUT: "gate_up_proj", "act_fn": "down_proj"},
}
"""For `activation_cache`. Read these classes' `forward` again for each release that is added to `RELEASES`."""


def wrap(key: str, hook: Callable[..., Any]) -> None:
    """SGLang then calls the hook in place of that function, with the original as its first argument."""
    TABLES.get("HookRegistry").register(TABLES.names[key].path(), hook, TABLES.get("HookType").AROUND)
