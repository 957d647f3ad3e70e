"""The routed and shared experts of a mixture-of-experts model, and which of its layers have them."""

import re
from dataclasses import dataclass, replace

from tilebook.tuner.plans.layers import Skipped
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields, shown, unreadable
from tilebook.tuner.plans.reading.mlp import Activation, Mlp
from tilebook.tuner.plans.shards import Shard

_COUNT_FIELDS = ("n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts")
_SHARED_COUNT_FIELDS = ("n_shared_experts", "num_shared_experts", "num_shared_expert", "moe_num_shared_experts")
_SHARED_WIDTH_FIELDS = (
    "shared_expert_intermediate_size",
    "shared_experts_intermediate_size",
    "moe_shared_expert_intermediate_size",
    "shared_intermediate_size",
)
_MENTIONS_EXPERTS = re.compile(r"expert|(^|_)moe(_|$)")
_MENTIONS_SHARED_EXPERTS = re.compile(r"shared?_expert")


@dataclass(frozen=True)
class Experts:
    count: int
    top_k: int
    each: Mlp
    shared: Mlp | None

    def per_gpu(self, ep: int, extra: int) -> int:
        return self.count // ep + extra

    def shards(self, tp: int, ep: int, extra: int) -> list[Shard]:
        """The routed weights, each under both grouped ops: servers prefill with one and decode with the other."""
        names = ("experts.w13" if self.each.activation.gated else "experts.w1", "experts.w2")
        if self.count % ep:
            return [Skipped(name, f"{self.count} experts do not split evenly over {ep} GPUs") for name in names]
        shards: list[Shard] = []
        # Under expert parallelism a GPU holds whole experts. Without it, a slice of every one.
        for name, shard in zip(names, self.each.shards(tp if ep == 1 else 1), strict=True):
            if isinstance(shard, Skipped):
                shards.append(replace(shard, name=name))
            else:
                groups = self.per_gpu(ep, extra)
                shards += [replace(shard, name=name, op=op, groups=groups) for op in ("gemm_contiguous", "gemm_masked")]
        return shards


def read_experts(fields: Fields, hidden: int, activation: Activation) -> Experts:
    count = fields.size(*_COUNT_FIELDS, limit=MAX_COUNT)
    top_k = fields.size("num_experts_per_tok", "num_experts_per_token", "moe_topk", "moe_k", limit=count)
    width = fields.size("moe_intermediate_size", "expert_intermediate_size", "intermediate_size")
    shared_width = _shared_width(fields, width)
    shared = Mlp("shared_experts", hidden, shared_width, activation) if shared_width else None
    return Experts(count, top_k, Mlp("experts", hidden, width, activation), shared)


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


def sparse_layers(fields: Fields) -> list[bool]:
    """Whether each layer has experts in place of a dense MLP. A single entry stands for a model of like layers."""
    if not fields.find(*_COUNT_FIELDS):
        _refuse_mention(fields, _MENTIONS_EXPERTS, "experts", "num_experts")
    if not fields.optional_size(*_COUNT_FIELDS, limit=MAX_COUNT):
        return [False]
    if kinds := fields.per_layer("mlp_layer_types", ("dense", "sparse")):
        return [kind == "sparse" for kind in kinds]
    if fields.is_list("moe_layer_freq"):
        return [bool(entry) for entry in fields.per_layer("moe_layer_freq", (0, 1))] or [False]
    if fields.find("moe_layers"):
        listed = fields.layer_indices("moe_layers")
        return [layer in listed for layer in range(_depth(fields))]
    return _sparse_by_rule(fields)


def _sparse_by_rule(fields: Fields) -> list[bool]:
    first = fields.optional_size("first_k_dense_replace", "num_dense_layers", "moe_layer_start_index")
    dense = fields.layer_indices("mlp_only_layers")
    if (last := fields.last_layer("moe_layer_end_index")) is not None:
        dense.update(range(last + 1, _depth(fields)))
    # DeepSeek's period starts with its sparse layer. The others' ends with it.
    frequency = fields.optional_size("moe_layer_freq") or 1
    step = fields.optional_size("decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_interval") or 1
    if not first and not dense and frequency == step == 1:
        return [True]
    return [
        layer >= first and layer not in dense and layer % frequency == 0 and (layer + 1) % step == 0
        for layer in range(_depth(fields))
    ]


def _depth(fields: Fields) -> int:
    return fields.size("num_hidden_layers", limit=MAX_COUNT)


def _refuse_mention(fields: Fields, pattern: re.Pattern[str], subject: str, count_name: str) -> None:
    """A model that counts its experts under a name we do not know must not pass for one without them."""
    if name := next(filter(pattern.search, fields.switched_on()), None):
        raise unreadable(f"{shown(name)} speaks of {subject}, but no known field counts them; add {count_name}")
