"""A config read into its blocks, before any sharding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tilebook.kernels.sizes import round_up
from tilebook.tuner.plans.reading.attention import read_heads
from tilebook.tuner.plans.reading.experts import Routed
from tilebook.tuner.plans.reading.families import reader_of
from tilebook.tuner.plans.reading.fields import MAX_LAYERS, Fields, shown, unreadable
from tilebook.tuner.plans.reading.implied import default_fields, implied_fields
from tilebook.tuner.plans.reading.mlp import Mlp, read_activation
from tilebook.tuner.plans.reading.naming import NO_LAYER, Naming
from tilebook.tuner.plans.reading.transformer import Layers, Stack
from tilebook.tuner.plans.reading.weights import Block, Split, Weight, columns

_TEXT_SECTIONS = ("text_config", "llm_config", "language_config", "thinker_config")
_NEVER_FP16 = ("gemma2", "gemma3", "gemma3_text", "glm4")
_MAX_NESTING = 4
_MAX_BLOCKS = 128
_MAX_VOCABULARY = 1 << 24
_VOCABULARY_MULTIPLE = 64  # vLLM pads to this


@dataclass(frozen=True)
class Head(Block):
    hidden: int
    vocabulary: int
    scope = norm_name = ""

    def weights(self, split: Split) -> list[Weight]:
        # A vocabulary is no reason to advise another tp.
        n = round_up(self.vocabulary, _VOCABULARY_MULTIPLE) // split.tp
        return [columns("lm_head", [n], self.hidden)]


@dataclass(frozen=True)
class Model:
    naming: Naming
    dtype: str
    """Of its activations, unless the server is told otherwise."""
    hidden: int
    heads: int
    norm: str
    """The op: `layernorm` or `rmsnorm`."""
    offset_norm: bool
    """Its norms multiply by 1 + weight."""
    post_norm: bool
    compiled: bool
    """Whether vLLM runs it under torch.compile."""
    from_transformers: bool
    """Whether vLLM runs transformers' code for it."""
    known_mlp: bool
    """Whether the plug-in knows that its MLP passes the activation straight to `down_proj`."""
    sglang_known_decoder: bool
    sglang_known_mlp: bool
    """Whether SGLang's plug-in knows that its norms, or its gates, lead straight to a linear."""
    interleaved_rope: bool
    fp32_rope: bool
    blocks: Mapping[Block, list[int]]
    """The layers that have each: the mixers, then the dense MLPs, then the routed experts, and the head."""

    @property
    def experts(self) -> Routed | None:
        return next((block for block in self.blocks if isinstance(block, Routed)), None)


def read_model(config: object) -> Model:
    model_type = ""
    for fields in (sections := nested_sections(config)):
        model_type = fields.text("model_type") or model_type
    outer = {"is_encoder_decoder": any(each.flag("is_encoder_decoder") for each in sections)}
    # A null switches a part off, as DeepSeek-V2-Lite's q_lora_rank does, so it takes no default.
    defaults = {name: value for name, value in default_fields(model_type).items() if name not in sections[-1].nulls}
    fields = sections[-1].with_defaults(implied_fields(model_type) | defaults).with_overrides(outer)
    read = reader_of(fields, model_type)
    hidden, heads, norm = fields.size("hidden_size", "n_embd"), read_heads(fields), _read_norm(fields)
    depth = fields.optional_size("num_hidden_layers", "n_layer", "num_layers", limit=MAX_LAYERS)
    stack = Stack(fields, hidden, depth or fields.length("layer_types") or 1, read_activation(fields, norm))
    blocks, post_norm = _gathered(read(stack)), _is_post_norm(fields, norm)
    # Without a depth, the head's share of the model is open. BERT's kind are served for their embeddings.
    if (vocabulary := fields.optional_size("vocab_size", limit=_MAX_VOCABULARY)) and depth and not post_norm:
        blocks[Head(hidden, vocabulary)] = [NO_LAYER]
    return Model(
        naming=Naming(model_type, nested=len(sections) > 1),
        dtype=dtype_of(sections),
        hidden=hidden,
        heads=heads,
        norm=norm,
        offset_norm=bool(fields.flag("use_gemma_norm", "zero_centered")),
        post_norm=post_norm,
        compiled=not fields.is_on("runs_eagerly"),
        from_transformers=fields.is_on("from_transformers"),
        known_mlp=not fields.is_on("unknown_mlp"),
        sglang_known_decoder=fields.is_on("sglang_known_decoder"),
        sglang_known_mlp=fields.is_on("sglang_known_mlp"),
        interleaved_rope=fields.is_on("interleaved_rope"),
        fp32_rope=fields.is_on("fp32_rope"),
        blocks=blocks,
    )


def nested_sections(config: object) -> list[Fields]:
    """From the whole config down to the text model's, which a multimodal config nests beside its encoders."""
    if not isinstance(config, Mapping):
        raise unreadable(f"must be the JSON object of a config.json, not {shown(config)}")
    sections = [Fields(config)]
    while inner := sections[-1].section(*_TEXT_SECTIONS):
        if len(sections) == _MAX_NESTING:
            raise unreadable("the text model's config is nested too deeply; give that object itself")
        sections.append(inner)
    return sections


def dtype_of(sections: Sequence[Fields]) -> str:
    """vLLM runs an fp32 checkpoint in bf16, and likewise those that overflow in fp16."""
    stated = next(filter(None, (each.text("dtype", "torch_dtype") for each in sections)), None)
    return "fp16" if stated == "float16" and sections[0].text("model_type") not in _NEVER_FP16 else "bf16"


def _gathered(layers: Layers) -> dict[Block, list[int]]:
    blocks: dict[Block, list[int]] = {}
    for index, layer in enumerate(layers):
        for block in layer:
            blocks.setdefault(block, []).append(index)
        if len(blocks) > _MAX_BLOCKS:
            raise unreadable(f"its layers have blocks of over {_MAX_BLOCKS} different sizes")
    if not blocks:
        raise unreadable("the config lists no layer with a weight")
    return dict(sorted(blocks.items(), key=lambda item: (isinstance(item[0], Routed), isinstance(item[0], Mlp))))


def _read_norm(fields: Fields) -> str:
    if stated := fields.text("norm_type"):
        norm = stated.lower().replace("_", "")
        if norm not in ("layernorm", "rmsnorm"):
            raise unreadable(f'norm_type must be "layernorm" or "rmsnorm", not {shown(stated)}')
        return norm
    if fields.find("rms_norm_eps"):
        return "rmsnorm"
    if fields.find("layer_norm_eps", "layer_norm_epsilon", "norm_epsilon"):
        return "layernorm"
    raise unreadable('no field says which norm the model uses; add "norm_type": "rmsnorm" or "layernorm" to the config')


def _is_post_norm(fields: Fields, norm: str) -> bool:
    before = fields.flag("do_layer_norm_before", "pre_norm")
    if before is not None:
        return not before
    # Token types come with BERT's schema, whose blocks normalise after the residual add.
    return norm == "layernorm" and fields.find("type_vocab_size") is not None
