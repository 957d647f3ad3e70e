"""Turns a model's config into that of the model that is raced, and says how much cache it needs."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields

Config = dict[str, Any]

_TEXT_SECTIONS = ("text_config", "llm_config", "language_config")
# What tensor parallelism splits. Latents, routers and the hidden size are whole on every rank.
_SPLIT = (
    "num_attention_heads",
    "swa_num_attention_heads",
    "linear_num_key_heads",
    "linear_num_value_heads",
    "mamba_num_heads",
    "o_groups",
    "intermediate_size",
    "intermediate_size_mlp",
    "dense_intermediate_size",
    "moe_intermediate_size",
    "expert_intermediate_size",
    "shared_intermediate_size",
    "shared_expert_intermediate_size",
    "moe_shared_expert_intermediate_size",
)
# With fewer of these than ranks, several ranks hold a copy of one.
_SPLIT_OR_COPIED = ("num_key_value_heads", "num_global_key_value_heads", "swa_num_key_value_heads", "n_groups")
_LAYER_NUMBERS = ("mlp_only_layers", "moe_layers", "full_attn_idxs")
_VOCABULARY_MULTIPLE = 64  # vLLM pads to this
_PAGE_TOKENS = 64  # the largest page of vLLM's attention back ends on Hopper
_CACHE_MARGIN = 1.05
_CHECKPOINT_FILES = ["*.safetensors", "*.json", "*.txt", "*.model", "*.jinja", "*.py"]


class RacedModel(NamedTuple):
    folder: Path
    """A checkpoint, or for seeded weights only its config."""
    config: Config
    seeded: bool
    tp: int


def checkpoint_folder(model: str) -> Path:
    """Downloads a Hugging Face id, which would else count as part of a side's start."""
    folder = Path(model)
    if folder.is_file():
        raise InputError("model", "must be a checkpoint's folder or a Hugging Face id for --real-weights, not a file")
    if not folder.is_dir():
        from huggingface_hub import snapshot_download  # slow to import

        try:
            folder = Path(snapshot_download(model, allow_patterns=_CHECKPOINT_FILES, ignore_patterns="*/*"))
        except Exception as error:  # the Hub's errors differ between its releases
            raise InputError("model", f"cannot download {model!r}: {type(error).__name__}: {error}") from error
    if not any(file.suffix in (".safetensors", ".bin", ".pt") for file in folder.iterdir()):
        raise InputError("model", f"{model!r} holds no weights, which --real-weights needs")
    return folder.absolute()


def raced_config(config: Config, *, tp: int, layers: int | None, changes: Mapping[str, Any]) -> Config:
    config = copy.deepcopy(config)
    config.pop("auto_map", None)  # the code that it names does not come with the config
    text = text_section(config)
    for name, value in changes.items():
        (config if name in config and name not in text else text)[name] = value
    vocabulary(config)  # refused here, and not by an engine, if it is missing
    if layers:
        _keep_layers(text, layers)
    if tp > 1:
        _keep_one_rank(text, tp)
    # The GEMM is the same, but a seeded model whose head is its embedding only ever repeats its last token.
    config["tie_word_embeddings"] = text["tie_word_embeddings"] = False
    return config


def text_section(config: Config) -> Config:
    """The language model's fields, which a multimodal config nests beside its encoders."""
    return next((config[name] for name in _TEXT_SECTIONS if isinstance(config.get(name), dict)), config)


def depth(config: Config) -> int:
    return Fields(text_section(config)).size("num_hidden_layers", "n_layer", limit=MAX_COUNT)


def vocabulary(config: Config) -> int:
    return Fields(text_section(config)).size("vocab_size", limit=1 << 24)


def plain_tokens(config: Config) -> range:
    """Clear of special tokens."""
    size = vocabulary(config)
    return range(min(1000, size // 2), min(30_000, size))


def max_context(config: Config) -> float:
    """Infinite where the config does not say, or scales its rotation: vLLM is then the judge."""
    text = text_section(config)
    scaled = any("factor" in str(text.get(name)) for name in ("rope_scaling", "rope_parameters"))
    return math.inf if scaled else Fields(text).optional_size("max_position_embeddings") or math.inf


def has_state(config: Config) -> bool:
    """Whether some layers keep a state for each sequence, as Mamba and linear attention do."""
    return _state_bytes(Fields(text_section(config))) > 0


def cache_bytes(config: Config, sequences: int, tokens: int) -> int:
    """Enough for sequences of that many tokens. Left to itself, vLLM would take the whole GPU."""
    text = text_section(config)
    fields, layers = Fields(text), depth(config)
    size = fields.optional_size
    if size("kv_lora_rank"):
        token_bytes = 2 * (size("kv_lora_rank") + size("qk_rope_head_dim") + size("index_head_dim"))
    else:
        heads = fields.size("num_attention_heads", "n_head")
        kv_heads = max(size("num_key_value_heads") or heads, size("swa_num_key_value_heads"))
        token_bytes = 4 * kv_heads * _head_dim(fields)
    pages = math.ceil(tokens / _PAGE_TOKENS)
    kinds = text["layer_types"] if fields.is_list("layer_types") else []
    total = (layers - kinds.count("linear_attention")) * pages * _PAGE_TOKENS * token_bytes
    if state_bytes := _state_bytes(fields):  # every layer's page is then padded to hold a state, with its convolution's
        total += layers * (state_bytes * 9 // 8 + 2 * _PAGE_TOKENS * token_bytes)
    return int(_CACHE_MARGIN * (sequences + 1) * total)


def _state_bytes(fields: Fields) -> int:
    size = fields.optional_size
    return 4 * (
        size("linear_num_value_heads") * size("linear_key_head_dim") * size("linear_value_head_dim")
        + size("mamba_num_heads") * size("mamba_head_dim") * size("ssm_state_size")
    )


def _head_dim(fields: Fields) -> int:
    return fields.optional_size("head_dim") or (
        fields.size("hidden_size", "n_embd") // fields.size("num_attention_heads", "n_head")
    )


def _keep_layers(text: Config, layers: int) -> None:
    had, fields = depth(text), Fields(text)
    if layers > had:
        raise InputError("layers", f"the model has only {had}")
    with_drafts = had + fields.optional_size("num_nextn_predict_layers", "mtp_num_hidden_layers")
    for name, value in text.items():
        if name in _LAYER_NUMBERS and isinstance(value, list):
            text[name] = sorted(layer for layer in fields.layer_indices(name) if layer < layers)
        elif name == "hybrid_override_pattern" and isinstance(value, str):
            text[name] = value[:layers]
        elif isinstance(value, list) and len(value) in (had, with_drafts) and not name.endswith(("_id", "_ids")):
            text[name] = value[:layers] + value[had:]
    text["n_layer" if "n_layer" in text else "num_hidden_layers"] = layers


def _keep_one_rank(text: Config, tp: int) -> None:
    fields = Fields(text)
    fields.size("num_attention_heads")
    sizes = [(text, name) for name in (*_SPLIT, *_SPLIT_OR_COPIED)]
    if isinstance(kimi_linear := text.get("linear_attn_config"), dict):
        sizes.append((kimi_linear, "num_heads"))
    if kimi_linear or not fields.optional_size("kv_lora_rank"):
        text["head_dim"] = _head_dim(fields)  # which would else grow as the heads get fewer
    for section, name in sizes:
        if whole := Fields(section).optional_size(name):
            if whole % tp and not (name in _SPLIT_OR_COPIED and tp % whole == 0):
                raise InputError("tp", f"{name} is {whole}, which does not split evenly over {tp} GPUs")
            section[name] = max(1, whole // tp)
    text["vocab_size"] = math.ceil(vocabulary(text) / tp / _VOCABULARY_MULTIPLE) * _VOCABULARY_MULTIPLE
    for name in ("bos_token_id", "eos_token_id", "pad_token_id"):
        if text.get(name) is not None:
            text[name] = 0  # it may lie in another rank's part of the vocabulary
