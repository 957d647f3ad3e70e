"""The row-wise ops between a model's GEMMs: norms, quantisation and the SiLU gate, fused as far as a server can.

An op writes fp8 only for a GEMM that is in the plan. That GEMM's k is the op's n, so n is whole scale blocks.
"""

from collections.abc import Mapping

from tilebook.tuner.plans.layers import Layer
from tilebook.tuner.plans.reading.attention import GroupedAttention, LatentAttention
from tilebook.tuner.plans.reading.model import Model

_READ_THE_INPUT_NORM = ("qkv_proj", "fused_qkv_a_proj", "kv_a_proj_with_mqa", "q_proj")


def rowwise_layers(model: Model, tp: int, gemms: Mapping[str, Layer]) -> list[Layer]:
    """`gemms` holds the planned dense GEMMs, by name."""
    if isinstance(model.attention, LatentAttention):
        attention_norms = _latent_norms(model.attention, model.norm, gemms)
    else:
        attention_norms = _qk_norms(model.attention, model.norm, tp)
    stream_norms = _post_norms(model) if model.post_norm else _pre_norms(model, gemms)
    return [*stream_norms, *attention_norms, *_quantizers(gemms), *_gates(model, gemms)]


def rows_per_token(model: Model, tp: int) -> dict[str, int]:
    """The layers that see one row per head of each token, with this GPU's count of those heads."""
    attention = model.attention
    if isinstance(attention, GroupedAttention) and attention.qk_norm == "per_head":
        return {"q_norm": attention.heads // tp, "k_norm": attention.local_kv_heads(tp)}
    return {}


def _pre_norms(model: Model, gemms: Mapping[str, Layer]) -> list[Layer]:
    norm = model.norm
    to_attention = "_quantize" if any(name in gemms for name in _READ_THE_INPUT_NORM) else ""
    forms = [
        ("input_layernorm", norm),  # what a framework without fusions calls for every norm
        ("input_layernorm", f"{norm}{to_attention}"),  # the first layer has no residual to add yet
        ("input_layernorm", f"add_{norm}{to_attention}"),
    ]
    if model.dense_mlp:
        to_mlp = "_quantize" if model.dense_mlp.up_name in gemms else ""
        forms.append(("post_attention_layernorm", f"add_{norm}{to_mlp}"))
    if model.experts:
        forms.append(("post_attention_layernorm", f"add_{norm}"))  # the router reads it unquantised
    forms.append(("final_norm", f"add_{norm}"))  # and so does the output head
    return [Layer(name, op, model.hidden) for name, op in dict.fromkeys(forms)]


def _post_norms(model: Model) -> list[Layer]:
    # Each norm's output is also the next residual, so it cannot be written as fp8 alone.
    return [
        Layer("embeddings_layernorm", model.norm, model.hidden),
        Layer("post_attention_layernorm", f"add_{model.norm}", model.hidden),
        Layer("post_mlp_layernorm", f"add_{model.norm}", model.hidden),
    ]


def _latent_norms(attention: LatentAttention, norm: str, gemms: Mapping[str, Layer]) -> list[Layer]:
    layers = []
    if attention.q_rank:
        layers.append(Layer("q_a_layernorm", norm, attention.q_rank))
    if "q_b_proj" in gemms:
        layers.append(Layer("q_a_layernorm", f"{norm}_quantize", attention.q_rank))
    # This one's output goes to the KV cache, which does not use the GEMM's scales.
    layers.append(Layer("kv_a_layernorm", norm, attention.kv_rank))
    if attention.index_heads:
        layers.append(Layer("indexer.k_norm", "layernorm", attention.index_head_dim))
    return layers


def _qk_norms(attention: GroupedAttention, norm: str, tp: int) -> list[Layer]:
    if attention.qk_norm == "per_head" and attention.heads % tp == 0:
        return [Layer("q_norm", norm, attention.head_dim), Layer("k_norm", norm, attention.head_dim)]
    # Once its heads are on several GPUs, a norm over all of them is a collective and none of our ops.
    if attention.qk_norm == "per_layer" and tp == 1:
        return [
            Layer("q_norm", norm, attention.heads * attention.head_dim),
            Layer("k_norm", norm, attention.kv_heads * attention.head_dim),
        ]
    return []


def _quantizers(gemms: Mapping[str, Layer]) -> list[Layer]:
    """One per width, named after the first GEMM that reads that width."""
    by_width: dict[int, Layer] = {}
    for gemm in gemms.values():
        by_width.setdefault(gemm.k, Layer(f"{gemm.name}.input", "quantize", gemm.k))
    return list(by_width.values())


def _gates(model: Model, gemms: Mapping[str, Layer]) -> list[Layer]:
    return [
        Layer(f"{mlp.name}.act_fn", "silu_mul_quantize", gemms[mlp.down_name].k)
        for mlp in model.mlps
        if mlp.activation.silu_mul and mlp.down_name in gemms
    ]
