"""The routed and shared experts of a mixture-of-experts model, and which of its layers have them."""

import re
from dataclasses import dataclass

from tilebook.kernels.experts.activation import Activation
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields, shown, unreadable
from tilebook.tuner.plans.reading.mlp import Mlp, clamped_in
from tilebook.tuner.plans.reading.weights import Block, Handling, Split, Weight, by_heads, columns

_COUNT_FIELDS = ("n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts")
_TOP_K_FIELDS = ("num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_top_k", "moe_k", "top_k_experts")
_WIDTH_FIELDS = ("moe_intermediate_size", "expert_intermediate_size", "expert_ffn_hidden_size")
_SHARED_COUNT_FIELDS = ("n_shared_experts", "num_shared_experts", "num_shared_expert", "moe_num_shared_experts")
_SHARED_WIDTH_FIELDS = (
    "shared_expert_intermediate_size",
    "shared_experts_intermediate_size",
    "moe_shared_expert_intermediate_size",
    "shared_intermediate_size",
    "share_expert_dim",
)
_SCORING_FIELDS = (
    "scoring_func",
    "score_func",
    "score_function",
    "moe_router_activation",
    "moe_router_activation_func",
)
_WEIGHTS = "experts.w13", "experts.w2"
_MENTIONS_EXPERTS = re.compile(r"expert|(^|_)moe(_|$)")
_MENTIONS_SHARED_EXPERTS = re.compile(r"shared?_expert")


@dataclass(frozen=True)
class Routed(Block):
    count: int
    top_k: int
    each: Mlp
    biased: bool
    weighs_input: bool
    """Whether the router's weights scale the experts' input, and not their output."""
    scoring: str
    """`softmax`, `sigmoid`, or a way of routing that is the model's own."""
    groups: int
    top_groups: int
    scope, norm_name = "mlp.", ""

    def per_gpu(self, split: Split) -> int:
        return max(1, self.count // split.ep) + split.extra_experts

    def weights(self, split: Split) -> list[Weight]:
        """Of one expert, which the tp / ep GPUs that hold it slice between them."""
        both = self.each.weights(Split(max(1, split.tp // split.ep)))
        # An engine runs both in one format, so they are looked up under one name.
        named = [w._replace(name=name, modules=("experts",)) for w, name in zip(both, _WEIGHTS, strict=True)]
        return by_heads(named, self.count, "experts", split.ep)


@dataclass(frozen=True)
class LatentProjections(Block):
    """Into and out of the narrower stream that some models' routed experts work in."""

    hidden: int
    latent: int
    names: tuple[str, str]
    handling: Handling
    scope, norm_name = "mlp.", ""

    def weights(self, split: Split) -> list[Weight]:
        both = columns(self.names[0], [self.latent], self.hidden), columns(self.names[1], [self.hidden], self.latent)
        return [weight._replace(handling=self.handling, sequence_parallel=split.sequence_parallel) for weight in both]


@dataclass(frozen=True)
class Router(Block):
    hidden: int
    experts: int
    handling: Handling
    weighs_shared: bool
    """Whether the shared expert has a router of its own, with one output."""
    scope, norm_name = "mlp.", "post_attention_layernorm"

    def weights(self, split: Split) -> list[Weight]:
        own = columns("router", [self.experts], self.hidden)._replace(modules=("gate",), handling=self.handling)
        shared = columns("router.shared_expert", [1], self.hidden).kept(Handling.UNQUANTIZED)
        return [own, shared] if self.weighs_shared else [own]


def read_experts(fields: Fields, hidden: int, activation: Activation, layer: int) -> list[Block]:
    count = fields.size(*_COUNT_FIELDS, limit=MAX_COUNT)
    width = fields.size(fields.find(*_WIDTH_FIELDS) or "intermediate_size")
    top_k = fields.size(*_TOP_K_FIELDS, limit=count)
    blocks: list[Block] = []
    if shared_width := _shared_width(fields, width):
        own = clamped_in(activation, fields, "swiglu_limits_shared", layer)
        whole, merged = not fields.flag("slices_shared_mlp"), not fields.flag("unmerged_mlp")
        blocks.append(
            Mlp(hidden, shared_width, own, "shared_experts", "mlp.shared_experts.", whole, merged, norm_name="")
        )
    if latent := fields.optional_size("moe_latent_size"):
        blocks.append(LatentProjections(hidden, latent, ("fc1_latent_proj", "fc2_latent_proj"), Handling.SENSITIVE))
    elif latent := fields.optional_size("routed_expert_hidden_size"):
        names = "routed_expert_down_proj", "routed_expert_up_proj"
        blocks.append(LatentProjections(hidden, latent, names, Handling.UNQUANTIZED))
    each = Mlp(latent or hidden, width, clamped_in(activation, fields, "swiglu_limits", layer))
    # In a few models vLLM quantizes the router like any other linear, unless the checkpoint's list spares it.
    handling = Handling.SENSITIVE if fields.flag("quantized_router") else Handling.UNQUANTIZED
    handling = Handling.FP32 if fields.flag("fp32_router") else handling
    weighs_shared = bool(shared_width and fields.flag("weighs_shared"))
    router = Router(hidden, count + fields.optional_size("zero_expert_num"), handling, weighs_shared)
    routed = Routed(
        count,
        top_k,
        each,
        biased=fields.is_on("biased_moe"),
        weighs_input=fields.is_on("router_weighs_input"),
        scoring="own" if fields.flag("own_routing") else fields.text(*_SCORING_FIELDS) or "softmax",
        groups=fields.optional_size("n_group", "num_expert_group") or 1,
        top_groups=fields.optional_size("topk_group") or 1,
    )
    return [*blocks, router, routed]


def _shared_width(fields: Fields, expert_width: int) -> int:
    """Servers merge all shared experts into one wider MLP."""
    count_name = fields.find(*_SHARED_COUNT_FIELDS)
    if not count_name and not fields.find(*_SHARED_WIDTH_FIELDS):
        _refuse_mention(fields, _MENTIONS_SHARED_EXPERTS, "shared experts", "n_shared_experts")
    count = fields.optional_size(*_SHARED_COUNT_FIELDS, limit=MAX_COUNT)
    width = fields.optional_size(*_SHARED_WIDTH_FIELDS)
    if not width or (count_name and not count):
        return count * expert_width
    if count > 1 and width != count * expert_width:
        raise unreadable(
            f"a shared width of {width} may mean each of the {count} shared experts or all of them; "
            f"set {count_name} to 1 and the width to their total"
        )
    return width


def sparse_layers(fields: Fields, depth: int) -> list[bool]:
    """Whether each layer has experts."""
    if not fields.find(*_COUNT_FIELDS):
        _refuse_mention(fields, _MENTIONS_EXPERTS, "experts", "num_experts")
    if not fields.optional_size(*_COUNT_FIELDS, limit=MAX_COUNT):
        return [False] * depth
    if kinds := fields.per_layer("mlp_layer_types", ("dense", "sparse"), depth):
        return [kind == "sparse" for kind in kinds]
    if fields.is_list("moe_layer_freq"):
        return [bool(entry) for entry in fields.per_layer("moe_layer_freq", (0, 1), depth)] or [False] * depth
    if name := fields.find("moe_layers", "moe_layers_enum"):
        listed = fields.layer_indices(name)
        return [layer in listed for layer in range(depth)]
    return _sparse_by_rule(fields, depth)


def _sparse_by_rule(fields: Fields, depth: int) -> list[bool]:
    first = fields.optional_size("first_k_dense_replace", "num_dense_layers", "moe_layer_start_index")
    dense = fields.layer_indices("mlp_only_layers")
    if (last := fields.last_layer("moe_layer_end_index")) is not None:
        dense.update(range(last + 1, depth))
    # DeepSeek's period starts with its sparse layer. The others' ends with it.
    frequency = fields.optional_size("moe_layer_freq") or 1
    step = fields.optional_size("decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval") or 1
    if first or dense or frequency > 1 or step > 1:
        fields.size("num_hidden_layers")  # which only a model of like layers can do without
    return [
        layer >= first and layer not in dense and layer % frequency == 0 and (layer + 1) % step == 0
        for layer in range(depth)
    ]


def _refuse_mention(fields: Fields, pattern: re.Pattern[str], subject: str, count_name: str) -> None:
    """A model that counts its experts under a name we do not know must not pass for one without them."""
    if name := next(filter(pattern.search, fields.switched_on), None):
        raise unreadable(f"{shown(name)} speaks of {subject}, but no known field counts them; add {count_name}")
