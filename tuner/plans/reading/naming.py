"""What one model calls its modules. The blocks name theirs as Llama and DeepSeek do."""

import re
from typing import NamedTuple

NO_LAYER = -1
"""In place of a layer's number, for the output head."""

_W123 = {"0.gate_proj": "0.w1", "0.up_proj": "0.w3", "0.down_proj": "0.w2"}
_SPARSE = {"mlp.experts": "block_sparse_moe.experts", "mlp.shared_experts": "block_sparse_moe.shared_experts"}

# Each replacement works on the result of the last. It has two words where vLLM and the checkpoints differ.
_RENAMED: dict[str, dict[str, str]] = {
    r"qwen2_moe|qwen3.*|flint|lara_mini|laguna|llama4.*": {"shared_experts": "shared_expert"},
    r"hunyuan_v1_moe|hy_v3": {"shared_experts": "shared_experts shared_mlp"},
    r"llama4.*|falcon_h1|bamba|lfm2.*|internlm2": {"mlp.": "feed_forward."},
    r"mixtral|phimoe|minimax_m[23].*|kimi_linear|lfm2_moe|deepseek_v4": _W123,
    r"mixtral|phimoe|granitemoe.*|minimax_m3.*": _SPARSE,
    r"minimax_m2": {"mlp.": "mlp. block_sparse_moe."},
    r"kimi_linear": _SPARSE | {"mlp.routed": "block_sparse_moe.routed"},
    r"granitemoe.+": {
        "block_sparse_moe.shared_experts": "mlp",
        "mlp.gate_up_proj": "shared_mlp.input_linear",
        "mlp.down_proj": "shared_mlp.output_linear",
    },
    r"granitemoehybrid": {"mamba.": "mamba. mixer."},
    r"deepseek_v4": {"self_attn.": "attn.", "mlp.": "ffn.", "s.gate_proj": "s.w1", "s.down_proj": "s.down_proj s.w2"},
    r"nemotron_h.*": {"self_attn.": "mixer.", "mlp.": "mixer.", "mamba.": "mixer."},
    r"step3p[57].*": {"mlp.shared_experts": "share_expert moe.share_expert", "mlp.experts": "moe moe.experts"},
    r"gemma4.*": {"mlp.experts": "experts moe.experts"},
    r"afmoe": {".g_proj": ".gate_proj"},
    r"lfm2.*|opt": {".o_proj": ".out_proj"},
    r"lfm2.*|internlm2": {"d.gate_proj": "d.w1", "d.up_proj": "d.w3", "d.down_proj": "d.w2"},
    r"internlm2": {"self_attn.": "attention.", ".qkv_proj": ".wqkv", ".o_proj": ".wo"},
    r"bailing_moe|gpt_neox": {"self_attn.": "attention.", ".qkv_proj": ".query_key_value"},
    r"bailing_.*|gpt_neox|phi": {".o_proj": ".dense"},
    r"gpt2|gpt_bigcode": {"self_attn.": "attn.", ".qkv_proj": ".c_attn", ".o_proj": ".c_proj"},
    r"gpt2|gpt_bigcode|starcoder2": {".fc1": ".c_fc", ".fc2": ".c_proj"},
    r"gpt_neox": {".fc1": ".dense_h_to_4h", ".fc2": ".dense_4h_to_h"},
    r"nemotron|arcee|apertus.*|jais2": {".fc1": ".up_proj", ".fc2": ".down_proj"},
}
_STACKS = {
    r"gpt2|gpt_bigcode": "transformer.h",
    r"gpt_neox": "gpt_neox.layers",
    r"nemotron_h.*": "model.layers backbone.layers language_model.backbone.layers",
    r"deepseek_v4": "model.layers layers",
}
_MULTIMODAL = "language_model.model.layers model.language_model.layers thinker.model.layers"


class Naming(NamedTuple):
    model_type: str
    nested: bool
    """Its text model is a part of a multimodal one."""

    def layer_paths(self, layer: int) -> list[str]:
        """What the names of a layer's modules may start with."""
        if layer == NO_LAYER:
            return ["", "language_model."]
        own = next((paths for types, paths in _STACKS.items() if re.fullmatch(types, self.model_type)), "model.layers")
        stacks = f"{own} {_MULTIMODAL}" if self.nested or self.model_type.endswith("_text") else own
        return [f"{stack}.{layer}." for stack in stacks.split()]

    def spell(self, modules: tuple[str, ...]) -> list[str]:
        """Its names, within a layer, for these modules."""
        names = list(modules)
        for types, renamed in _RENAMED.items():
            for old, new in renamed.items() if re.fullmatch(types, self.model_type) else ():
                names = list(dict.fromkeys(name.replace(old, each) for name in names for each in new.split()))
        return names
