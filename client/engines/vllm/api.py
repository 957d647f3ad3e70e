"""All that the plug-in and `tilebook bench vllm` take from vLLM, and how the supported releases differ.

No other module imports vLLM: `from ...api import RMSNorm` looks the name up in the tables below. When vLLM moves or
renames something, put its new place in front of the old one. `missing` checks a part's table before that part is
imported, so a change costs only the parts that depend on it.
"""

import functools
import inspect
from typing import Any, NamedTuple

from tilebook.client.engines.names import INPUT, Name, Tables, is_one_of

RELEASES = "0.36.0", "0.35.0"

_LINEAR = "vllm.model_executor.kernels.linear"
_LAYERS = "vllm.model_executor.layers"
_MOE = f"{_LAYERS}.fused_moe"
_PASSES = "vllm.compilation.passes"
_KEYS = f"{_LAYERS}.quantization.utils.quant_utils"

_CORE = {
    "current_platform": Name("vllm.platforms:current_platform", has="is_cuda is_unspecified is_device_capability"),
    "envs": Name("vllm.envs", has="environment_variables VLLM_BATCH_INVARIANT"),
    "get_config": Name("vllm.config:get_current_vllm_config_or_none"),
    "VllmConfig": Name("vllm.config:VllmConfig", has="model_config parallel_config compilation_config"),
    "ModelConfig": Name("vllm.config:ModelConfig", has="served_model_name dtype get_hidden_size"),
    "ParallelConfig": Name("vllm.config:ParallelConfig", has="rank tensor_parallel_size use_ubatching"),
    "CompilationMode": Name("vllm.config:CompilationMode", has="NONE VLLM_COMPILE"),
    "LinearBase": Name(f"{_LAYERS}.linear:LinearBase", has="quant_method"),
    "finalize_model_weights": Name("vllm.model_executor.model_loader.utils:finalize_model_weights"),
}

_FP8 = {
    "STATIC_TENSOR": Name(f"{_KEYS}:kFp8StaticTensorSym"),
    "STATIC_CHANNEL": Name(f"{_KEYS}:kFp8StaticChannelSym"),
    "STATIC_TOKEN": Name(f"{_KEYS}:kFp8StaticTokenSym"),
    "DYNAMIC_TOKEN": Name(f"{_KEYS}:kFp8DynamicTokenSym"),
    "DYNAMIC_128": Name(f"{_KEYS}:kFp8Dynamic128Sym"),
    "QuantizedActivation": Name(
        f"{_LAYERS}.fusion.quant_activation:QuantizedActivation", takes="data,scale,orig_dtype,orig_shape,quant_key"
    ),
}

_LINEARS = {
    "PlatformEnum": Name("vllm.platforms:PlatformEnum", has="CUDA"),
    "BLOCK_KERNELS": Name(f"{_LINEAR}:_POSSIBLE_FP8_BLOCK_KERNELS"),
    "ROWWISE_KERNELS": Name(f"{_LINEAR}:_POSSIBLE_FP8_KERNELS"),
    "LinearConfig": Name(
        f"{_LINEAR}:Fp8LinearLayerConfig",
        f"{_LINEAR}.scaled_mm.ScaledMMLinearKernel:FP8ScaledMMLinearLayerConfig",
        has="weight_quant_key activation_quant_key weight_shape out_dtype",
    ),
    "BlockKernel": Name(
        f"{_LINEAR}:Fp8BlockLinearKernel",
        f"{_LINEAR}.scaled_mm.BlockScaledMMLinearKernel:Fp8BlockScaledMMLinearKernel",
        has="config can_implement(config) _get_layer_params(self,layer,kwargs) "
        "apply_weights(self,layer,x,bias,kwargs) apply_block_scaled_mm(self,A,B,As,Bs)",
    ),
    "BlockParams": Name(
        f"{_LINEAR}.fp8.block_base:FP8BlockParams",
        f"{_LINEAR}.scaled_mm.BlockScaledMMLinearKernel:FP8BlockParams",
        has="weight block_scale block_scale_attr",
    ),
    "DeepGemmKernel": Name(
        f"{_LINEAR}:DeepGemmFp8BlockLinearKernel", f"{_LINEAR}:DeepGemmFp8BlockScaledMMKernel", takes="config"
    ),
    "CutlassKernel": Name(
        f"{_LINEAR}:CutlassFp8LinearKernel",
        f"{_LINEAR}:CutlassFP8ScaledMMLinearKernel",
        has="logical_output_size quant_fp8 input_quant_key(self) _get_layer_params(self,layer) "
        "apply_weights(self,layer,x,bias)",
    ),
    "custom_ops": Name("vllm._custom_ops", has="cutlass_scaled_mm(a,b,scale_a,scale_b,out_dtype,bias)"),
    "as_quantized_activation": Name(
        f"{_LAYERS}.fusion.quant_activation:as_quantized_activation", takes="x,expected_key"
    ),
    "replace_parameter": Name("vllm.model_executor.utils:replace_parameter"),
}

_EMBEDDINGS = f"{_LAYERS}.vocab_parallel_embedding"
_DENSE = {
    "GateLinear": Name(f"{_MOE}.router.gate_linear:GateLinear", has="out_dtype allow_cublas_router_gemm"),
    "ReplicatedLinear": Name(f"{_LAYERS}.linear:ReplicatedLinear", has="output_size bias"),
    "UnquantizedLinearMethod": Name(f"{_LAYERS}.linear:UnquantizedLinearMethod", has="_gemm_impl"),
}
_UNQUANTIZED = {
    "ColumnParallelLinear": Name(f"{_LAYERS}.linear:ColumnParallelLinear"),
    "RowParallelLinear": Name(f"{_LAYERS}.linear:RowParallelLinear"),
    "cublas_gemm": Name(f"{_LAYERS}.utils:cuda_unquantized_gemm", takes="layer,x,weight,bias"),
    "UnquantizedEmbeddingMethod": Name(f"{_EMBEDDINGS}:UnquantizedEmbeddingMethod", has="apply(self,layer,x,bias)"),
    "VocabParallelEmbedding": Name(f"{_EMBEDDINGS}:VocabParallelEmbedding", has="quant_method"),
    "ParallelLMHead": Name(f"{_EMBEDDINGS}:ParallelLMHead"),
    "LogitsProcessor": Name(f"{_LAYERS}.logits_processor:LogitsProcessor", has="head_dtype"),
}
LOW_LATENCY_METHODS = "KimiK3LowLatencyLinearMethod", "GLM52LowLatencyLinearMethod"
"""These run kernels of their own on a few batch sizes, and leave the rest to `UnquantizedLinearMethod`."""
PLAIN_SUBCLASS, FP32_SUBCLASS = "DeepSeekV2FusedQkvAProjLinear", "DeepseekV4CompressorKVScoreLinear"
"""Linears with a forward of their own: a plain one behind a flag below, and one that is `torch.mm` to fp32."""
OWN_KERNEL_FLAG = "use_skinny_gemm"
"""It is on where vLLM has a kernel that was made for the layer's sizes."""
LATENT_FLAG, LATENT_OP, LATENT_TOKENS = "_use_min_latency_gemm", "min_latency_fused_qkv_a_proj", 16
"""With the flag, DeepSeek-V3's `fused_qkv_a_proj` calls the op, which has a kernel of its own for so many tokens."""
SHORTCUT_FLAGS = "allow_ll_bf16_gemm", "allow_cublas_router_gemm", LATENT_FLAG
"""With these off, a layer goes on to its method."""
IN_HOST_MEMORY = "_vllm_is_uva_offloaded"
"""On for a parameter that `--cpu-offload-gb` has moved, and that kernels read in place."""
TOWERS = "_tower_model_names"
"""The names of a multimodal model's encoders."""

_EXPERTS = {
    "Platform": Name("vllm.platforms:Platform", has="get_moe_backends()"),
    "moe_envs": Name("vllm.envs", has="is_set(name) VLLM_MOE_USE_DEEP_GEMM"),
    "LoadConfig": Name("vllm.config:LoadConfig", has="load_format"),
    "WeightCacheKey": Name(
        "vllm.preload.protocol:WeightCacheKey",
        "vllm.model_executor.model_loader.weight_cache.protocol:WeightCacheKey",
        has="from_model_config moe_backend",
    ),
    "MoEConfig": Name(
        f"{_MOE}.config:FusedMoEConfig",
        has="moe_backend moe_parallel_config is_lora_enabled hidden_dim intermediate_size_per_partition num_experts "
        "num_local_experts experts_per_token in_dtype activation has_bias swiglu_limit swiglu_alpha swiglu_beta",
    ),
    "MoEParallelConfig": Name(
        f"{_MOE}.config:FusedMoEParallelConfig",
        has="dp_size use_ep enable_eplb all2all_backend use_all2all_kernels use_ag_rs_all2all_kernels "
        "use_passthrough_all2all",
    ),
    "KernelConfig": Name("vllm.config:KernelConfig", has="monokernel"),
    "MoEQuantConfig": Name(
        f"{_MOE}.config:FusedMoEQuantConfig", has="make use_fp8_w8a8 w1_scale w2_scale w1_bias w2_bias"
    ),
    "MoEActivation": Name(f"{_MOE}.activation:MoEActivation", has="SWIGLUOAI SWIGLUOAI_UNINTERLEAVE"),
    "ActivationConfig": Name(
        f"{_MOE}.activation:ApplyMoEActivationConfig",
        takes="clamp_limit,alpha,beta,activation_situ_beta,activation_situ_linear_beta",
        has="from_configs(moe_config,quant_config)",
    ),
    "ActivationFormat": Name(f"{_MOE}.modular_kernel:FusedMoEActivationFormat", has="Standard"),
    "MoEKernel": Name(f"{_MOE}.modular_kernel:FusedMoEKernel", has="fused_experts prepare_finalize"),
    "MoEMethod": Name(f"{_MOE}.fused_moe_method_base:FusedMoEMethodBase", has="moe_kernel"),
    "TritonExperts": Name(
        f"{_MOE}.experts.triton_moe:TritonExperts",
        has="moe_config quant_config expects_unquantized_inputs post_gemm2_hook "
        "is_supported_config(cls,moe_config,weight_key,activation_key,activation_format) "
        "workspace_shapes(self,M,N,K,topk,global_num_experts,local_num_experts,expert_tokens_meta,activation) "
        "apply(self,output,hidden_states,w1,w2,topk_weights,topk_ids,activation,global_num_experts,expert_map,"
        "a1q_scale,a2_scale,workspace13,workspace2,expert_tokens_meta,apply_router_weight_on_input)",
    ),
    "RoutedExperts": Name(
        f"{_MOE}.routed_experts:RoutedExperts",
        has="moe_config quant_method top_k global_num_experts expert_map_manager",
    ),
    "ExpertMapManager": Name(f"{_MOE}.expert_map_manager:ExpertMapManager", has="num_fused_shared_experts"),
    "current_workspace_manager": Name("vllm.v1.worker.workspace:current_workspace_manager"),
    "WorkspaceManager": Name("vllm.v1.worker.workspace:WorkspaceManager", has="is_locked(self) get_simultaneous"),
}

MAX_TRITON_EXPERTS = 992
"""Its kernel that sorts tokens takes no more."""

_EXPERTS_LOADING = {
    "LoadedExperts": Name(
        f"{_MOE}.routed_experts:RoutedExperts", has="_get_quant_method _expert_routing_tables(self) params_dtype"
    ),
    "make_moe_kernel": Name(f"{_MOE}.oracle.base:make_moe_kernel"),
}


class StoredExperts(NamedTuple):
    """The parameters of one of vLLM's methods, without `w13_` or `w2_`."""

    family: str
    values: str
    scales: str | None
    is_gptq: bool = False
    """Its matrices have k first."""


_QUANTIZED = f"{_LAYERS}.quantization"
_COMPRESSED = f"{_QUANTIZED}.compressed_tensors.compressed_tensors_moe.compressed_tensors_moe"
_MXFP4 = StoredExperts("mxfp4", "weight", "weight_scale")
_PACKED_MXFP4 = _MXFP4._replace(values="weight_packed")
EXPERT_METHODS = {
    f"{_MOE}.unquantized_fused_moe_method.UnquantizedFusedMoEMethod": StoredExperts("bf16", "weight", None),
    f"{_QUANTIZED}.mxfp4.GptOssMxfp4MoEMethod": _MXFP4,
    f"{_QUANTIZED}.mxfp4.Mxfp4MoEMethod": _MXFP4,
    "vllm.models.deepseek_v41.nvidia.quantization.MarlinMxfp4MoEMethod": _MXFP4,  # DeepSeek-V4's on Hopper
    f"{_QUANTIZED}.mxfp4.PackedMxfp4MoEMethod": _PACKED_MXFP4,
    f"{_COMPRESSED}_w4a4_mxfp4.CompressedTensorsW4A4Mxfp4MoEMethod": _PACKED_MXFP4,
    f"{_COMPRESSED}_w4a8_mxfp4.CompressedTensorsW4A8Mxfp4MoEMethod": _PACKED_MXFP4,
    f"{_COMPRESSED}_wna16.CompressedTensorsWNA16MoEMethod": StoredExperts("int", "weight_packed", "weight_scale"),
    f"{_QUANTIZED}.auto_gptq.AutoGPTQMoEMethod": StoredExperts("int", "qweight", "scales", is_gptq=True),
}
"""Their `apply` passes `w13_weight` and `w2_weight` to their `moe_kernel`. Read them again for each new release."""
EXPERT_LAYERS = frozenset(
    {
        f"{_MOE}.routed_experts.RoutedExperts",
        "vllm.model_executor.models.gpt_oss.GptOssRoutedExperts",
        "vllm.model_executor.models.transformers.moe.TransformersRoutedExperts",
    }
)
"""These differ only in how they load."""

_ROUTER = (
    "select_experts top_k global_num_experts scoring_func renormalize eplb_state capture_fn _routing_replay_out bias_vl"
)
# A router with a new parameter may follow a new rule.
_ROUTING = {
    "MoERunner": Name(
        f"{_MOE}.runner.moe_runner:MoERunner",
        has="moe_config gate router routed_experts shared_experts shared_expert_gate "
        "_forward_impl(self,hidden_states,router_logits,shared_experts_input,input_ids) "
        "_apply_quant_method(self,hidden_states,router_logits,shared_experts_input,input_ids,"
        "shared_experts_overlapping,hidden_states_scale)",
    ),
    "RoutedLayer": Name(
        f"{_MOE}.routed_experts:RoutedExperts",
        has="expert_map apply_router_weight_on_input "
        "forward_modular(self,x,topk_weights,topk_ids,shared_experts,shared_experts_input)",
    ),
    "RoutedConfig": Name(f"{_MOE}.config:FusedMoEConfig", has="dp_size pcp_size is_sequence_parallel"),
    "TopKRouter": Name(
        f"{_MOE}.router.fused_topk_router:FusedTopKRouter",
        takes="top_k,global_num_experts,scoring_func,renormalize,eplb_state",
        has=_ROUTER,
    ),
    "TopKBiasRouter": Name(
        f"{_MOE}.router.fused_topk_bias_router:FusedTopKBiasRouter",
        takes="top_k,global_num_experts,e_score_correction_bias,renormalize,routed_scaling_factor,eplb_state,"
        "scoring_func,hash_indices_table,num_fused_shared_experts,shared_expert_weight,bias_vl,image_sentinel_lo",
        has=f"{_ROUTER} e_score_correction_bias routed_scaling_factor _hash_indices_table",
    ),
    "GroupedTopKRouter": Name(
        f"{_MOE}.router.grouped_topk_router:GroupedTopKRouter",
        takes="top_k,global_num_experts,num_expert_group,topk_group,renormalize,scoring_func,routed_scaling_factor,"
        "e_score_correction_bias,num_fused_shared_experts,eplb_state,skip_padding",
        has=f"{_ROUTER} e_score_correction_bias routed_scaling_factor num_expert_group topk_group",
    ),
    "LocalDispatch": Name(f"{_MOE}.prepare_finalize.no_dp_ep:MoEPrepareAndFinalizeNoDPEPModular"),
    "get_moe_padding_mask": Name(f"{_MOE}.router.base_router:get_moe_padding_mask", takes="num_tokens"),
    "SharedExperts": Name(
        f"{_MOE}.runner.shared_experts:SharedExperts",
        has="output forward(self,shared_experts_input,order) maybe_forward_async(self,shared_experts_input) wait(self)",
    ),
    "SharedExpertsOrder": Name(f"{_MOE}.runner.shared_experts:SharedExpertsOrder", has="NO_OVERLAP"),
}

# The ops that the graph pass matches. Those of vLLM's CUDA library exist only on a GPU, and so are not checked.
ALL_REDUCE = "vllm::all_reduce"
ATTENTION = "vllm::unified_attention_with_output"
CACHE_WRITE = "vllm::unified_kv_cache_update"
RMS_NORM, ADD_RMS_NORM, ROPE = "vllm_ir::rms_norm", "vllm_ir::fused_add_rms_norm", "vllm_ir::rotary_embedding"
STATIC_QUANTIZER = "_C::static_scaled_fp8_quant"
ACTIVATIONS = {"_C::silu_and_mul": "silu", "_C::gelu_and_mul": "gelu", "_C::gelu_tanh_and_mul": "gelu_tanh"}

_FUSION = {
    "split_graph": Name("vllm.compilation.backends:split_graph", takes="graph,splitting_ops"),
    "cache_hashes": Name("vllm.compilation.caching:compute_env_and_config_hashes", takes="vllm_config"),
    "FusedModelConfig": Name("vllm.config:ModelConfig", has="using_transformers_backend"),
    "cache_envs": Name("vllm.envs", has="VLLM_CACHE_ROOT"),
    "PostGradPassManager": Name(f"{_PASSES}.pass_manager:PostGradPassManager", has="configure add(self,pass_)"),
    "CallableInductorPass": Name(f"{_PASSES}.inductor_pass:CallableInductorPass", takes="callable,uuid"),
    "PassConfig": Name("vllm.config:PassConfig", has="fuse_allreduce_rms"),
    "LayerNameType": Name("vllm.utils.torch_utils:LayerNameType"),
    "resolve_layer_name": Name("vllm.utils.torch_utils:_resolve_layer_name", takes="layer_name"),
    "register_custom_op": Name("vllm.utils.torch_utils:direct_register_custom_op"),
    "GeluAndMul": Name(f"{_LAYERS}.activation:GeluAndMul", has="approximate _forward_method forward_native(self,x)"),
    "SiluAndMul": Name(f"{_LAYERS}.activation:SiluAndMul", has="_forward_method forward_native(x)"),
    "ACTIVATION_QUANTIZERS": Name(f"{_LAYERS}.fusion.fused_act_quant:_FUSED_ACT_QUANT"),
    "ACTIVATION_QUANTIZER_CHECKS": Name(f"{_LAYERS}.fusion.fused_act_quant:_FUSED_ACT_QUANT_SUPPORT"),
    "Attention": Name(
        f"{_LAYERS}.attention.attention:Attention",
        has="impl attn_type head_size head_size_v num_heads num_kv_heads kv_cache_dtype query_quant",
    ),
    "get_attention_context": Name(f"{_LAYERS}.attention.attention:get_attention_context", takes="layer_name"),
    "write_kv_cache": Name(f"{_LAYERS}.attention.attention:unified_kv_cache_update", takes="key,value,layer_name"),
    "RMSNorm": Name(f"{_LAYERS}.layernorm:RMSNorm"),
    "GemmaRMSNorm": Name(f"{_LAYERS}.layernorm:GemmaRMSNorm"),
    "RMSNormGated": Name(f"{_LAYERS}.layernorm:RMSNormGated", has="activation"),
    "RotaryEmbedding": Name(f"{_LAYERS}.rotary_embedding.base:RotaryEmbedding", has="rotary_dim is_neox_style"),
    **{
        op: Name(f"torch:ops.{op.replace('::', '.')}")
        for op in (ALL_REDUCE, ATTENTION, CACHE_WRITE, RMS_NORM, ADD_RMS_NORM, ROPE)
    },
}

_FLASH = "vllm.v1.attention.backends.flash_attn"
_DECODE = {
    "SpeculatingConfig": Name("vllm.config:VllmConfig", has="num_speculative_tokens kv_transfer_config"),
    "ContextParallelConfig": Name(
        "vllm.config:ParallelConfig", has="decode_context_parallel_size prefill_context_parallel_size"
    ),
    "CUDAGraphMode": Name("vllm.config:CUDAGraphMode", has="PIECEWISE"),
    "get_forward_context": Name("vllm.forward_context:get_forward_context"),
    "ForwardContext": Name("vllm.forward_context:ForwardContext", has="cudagraph_runtime_mode"),
    "AttentionLayer": Name(
        f"{_LAYERS}.attention.attention:Attention",
        has="impl layer_name dtype head_size head_size_v kv_sharing_target_layer_name",
    ),
    # A new parameter of the layer, or a new field of a step, may ask for something that our kernel does not compute.
    "FlashAttentionImpl": Name(
        f"{_FLASH}:FlashAttentionImpl",
        takes="num_heads,head_size,scale,num_kv_heads,alibi_slopes,sliding_window,kv_cache_dtype,logits_soft_cap,"
        "attn_type,kv_sharing_target_layer_name,sinks",
        has="get_impl_variants(self) "
        "forward(self,layer,query,key,value,kv_cache,attn_metadata,output,output_scale,output_block_scale)",
    ),
    "FlashAttentionMetadata": Name(
        f"{_FLASH}:FlashAttentionMetadata",
        takes="num_actual_tokens,max_query_len,query_start_loc,max_seq_len,seq_lens,block_table,slot_mapping,"
        "max_dcp_context_kv_len,dcp_context_kv_lens,num_decode_reqs,num_prefill_reqs,num_decode_tokens,"
        "num_prefill_tokens,scheduler_metadata,max_num_splits,causal,mm_prefix_query_range_tensor,rswa_prefix_lens,"
        "rswa_window,rswa_window_tensor",
    ),
    "FlashAttentionBuilder": Name(
        f"{_FLASH}:FlashAttentionMetadataBuilder",
        has="layer_names device _get_scheduler_metadata(self,aot_schedule,batch_size,cu_query_lens,max_query_len,"
        "seqlens,max_seq_len,causal,max_num_splits)",
    ),
}

_SM_CAP = {
    "SMControl": Name(
        "vllm.v1.worker.ubatch_utils:SMControlContextManager",
        takes="comm_sms,set_comm_sms,set_compute_sms",
        has="compute_sms",
    ),
    "overlap_envs": Name("vllm.envs", has="VLLM_DBO_COMM_SMS"),
}

_WORKER = {"WorkerBase": Name("vllm.v1.worker.worker_base:WorkerBase", has="parallel_config")}

API_SERVER = "vllm.entrypoints.launchers.api_server.app_state"
_METRICS = {
    "EngineClient": Name("vllm.engine.protocol:EngineClient", has="collective_rpc"),
    "finish_app_state": Name(f"{API_SERVER}:init_endpoint_plugins_state", takes="engine_client,state,args"),
}

_BENCH = {
    "LLM": Name("vllm:LLM"),
    "SamplingParams": Name("vllm:SamplingParams"),
    "register_model_loader": Name("vllm.model_executor.model_loader:register_model_loader"),
    "DummyModelLoader": Name("vllm.model_executor.model_loader.dummy_loader:DummyModelLoader"),
    "benchmark": Name("vllm.benchmarks.serve:benchmark"),
    "TaskType": Name("vllm.benchmarks.serve:TaskType"),
    "SampleRequest": Name("vllm.benchmarks.serve:SampleRequest"),
    "get_tp_group": Name("vllm.distributed:get_tp_group"),
    "InductorPass": Name(f"{_PASSES}.inductor_pass:InductorPass"),
    "all_reduce_fusion": Name(f"{_PASSES}.fusion.allreduce_rms_fusion"),
    "RowParallelLinear": Name(f"{_LAYERS}.linear:RowParallelLinear"),
    "VocabParallelEmbedding": _UNQUANTIZED["VocabParallelEmbedding"],
}
SERVE = "-m", "vllm.entrypoints.cli.main", "serve"

TABLES = Tables(
    "vLLM",
    core=_CORE,
    linears=_FP8 | _LINEARS,
    experts=_FP8 | _EXPERTS,
    experts_loading=_EXPERTS_LOADING,
    unquantized=_DENSE | _UNQUANTIZED,
    routing=_DENSE | _ROUTING,
    fusion=_FP8 | _FUSION,
    attention=_DECODE,
    sm_cap=_SM_CAP,
    worker=_WORKER,
    metrics=_WORKER | _METRICS,
    bench=_BENCH,
)
__getattr__, missing = TABLES.get, TABLES.missing

PAGED_CACHE_WRITERS = frozenset(
    f"vllm.v1.attention.backends.{name}.do_kv_cache_update"
    for name in ("flash_attn.FlashAttentionImpl", "flashinfer.FlashInferImpl", "triton_attn.TritonAttentionImpl")
)
"""These keep [pages, heads, page size, key beside value], and divide by a scale to get fp8."""

SHARING_LOADERS = frozenset({"ipc_cache", "model_share", "modelexpress"})
"""They take weights from another process, in the layout of the kernels that it has chosen."""

GATED_NORM = "_fused_gdn_gated_rms_norm"
"""The attribute in which a linear-attention layer keeps its gated norm, when it is not compiled."""
SIGMOID_GATE = "fused_sigmoid_gate_mul"
"""A function that the module of an attention layer imports."""
OWN_ROPE = "use_fused_qk_norm_rope_gate"
"""On in an attention layer that runs its heads' norms and RoPE in a kernel of vLLM's."""

_MODELS = "vllm.model_executor.models"
_DECODER = {"input_layernorm": "self_attn", "post_attention_layernorm": "mlp"}
_ATTENTION, _MLP = {INPUT: "qkv_proj"}, {INPUT: "gate_up_proj", "act_fn": "down_proj"}
NEXT_READERS = {
    **{f"{_MODELS}.{name}DecoderLayer": _DECODER for name in ("llama.Llama", "qwen3.Qwen3", "qwen3_moe.Qwen3Moe")},
    f"{_MODELS}.gemma3.Gemma3DecoderLayer": {"input_layernorm": "self_attn", "pre_feedforward_layernorm": "mlp"},
    "vllm.models.qwen3_5.nvidia.model.Qwen3_5DecoderLayer": _DECODER | {"input_layernorm": "self_attn linear_attn"},
    **{
        f"{_MODELS}.{name}Attention": _ATTENTION
        for name in ("gemma3.Gemma3", "llama.Llama", "qwen3.Qwen3", "qwen3_moe.Qwen3Moe")
    },
    f"{_MODELS}.qwen3_next.Qwen3NextAttention": _ATTENTION | {SIGMOID_GATE: "o_proj"},
    f"{_LAYERS}.mamba.gdn.qwen_gdn_linear_attn.QwenGatedDeltaNetAttention": {
        INPUT: "in_proj_qkvz",
        GATED_NORM: "out_proj",
    },
    **{
        f"{_MODELS}.{name}MLP": _MLP
        for name in (
            *("deepseek_v2.DeepseekV2", "gemma3.Gemma3", "glm4_moe.Glm4Moe"),
            *("llama.Llama", "qwen3.Qwen3", "qwen3_moe.Qwen3Moe"),
        )
    },
}
"""For `activation_cache`. Read these classes' `forward` again for each release that is added to `RELEASES`."""


def class_of(value: object) -> str:
    """As the tables here name a class."""
    return f"{type(value).__module__}.{type(value).__name__}"


def replace(key: str, value: object) -> None:
    """Puts our function in the place of vLLM's, where vLLM has no public way in."""
    TABLES.names[key].set(value)


@functools.cache
def is_supported_release() -> bool:
    return is_one_of("vllm", RELEASES)


def sigmoid_gate_returns_scales(function: Any) -> bool | None:
    """From 0.36 on, it returns its result and that result's scales. None stands for a form that we do not know."""
    forms = {("x", "gate", "scale"): False, ("x", "gate", "scale", "key"): True}
    return forms.get(tuple(inspect.signature(function).parameters))
