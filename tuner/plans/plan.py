"""Puts a model's layers together into one GPU's plan."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.tuner.books.variants import variant_of
from tilebook.tuner.plans.advice import misaligned
from tilebook.tuner.plans.layers import Layer, Shape, Skipped
from tilebook.tuner.plans.norms import rows_per_token, rowwise_layers
from tilebook.tuner.plans.reading.fields import MAX_COUNT, shown
from tilebook.tuner.plans.reading.model import Model, read_model
from tilebook.tuner.plans.rows import Routing, head_rows, token_rows


@dataclass(frozen=True)
class Plan:
    """What one GPU runs of a model, and what `skip_misaligned` left out."""

    layers: tuple[Layer, ...]
    skipped: tuple[Skipped, ...]
    on_request: tuple[Layer, ...]
    """The grouped GEMMs that an `experts` layer stands in place of, for callers that run them one by one."""
    _routing: Routing | None = field(repr=False)
    _heads: Mapping[str, int] = field(repr=False, hash=False)

    @property
    def ops(self) -> list[str]:
        """All that `shapes` can be asked for."""
        return list(dict.fromkeys(layer.op for layer in (*self.layers, *self.on_request)))

    def shapes(self, tokens: Sequence[int] | None = None, ops: Collection[str] | None = None) -> list[Shape]:
        """The problems to tune for batches of `tokens` tokens, by default the sizes that the engines capture.

        Each comes once. Those of one weight shape are together, by rising m, so a tuner can reuse its inputs.
        `ops` defaults to those of `layers`.
        """
        if tokens is not None:
            _check_tokens(tokens)
        layers = self.layers if ops is None else [each for each in (*self.layers, *self.on_request) if each.op in ops]
        rows: dict[Shape, set[int]] = {}
        for layer in layers:
            family = Shape(layer.op, 0, layer.n, layer.k, layer.groups, layer.variant)
            rows.setdefault(family, set()).update(self._rows(layer, tokens))
        return [replace(family, m=m) for family, ms in rows.items() for m in sorted(ms)]

    def _rows(self, layer: Layer, tokens: Sequence[int] | None) -> set[int]:
        if self._routing and layer.op == "experts":
            return self._routing.layer_rows(tokens)
        if self._routing and layer.op == "gemm_masked":
            return self._routing.masked_rows(tokens)
        if self._routing and layer.op == "gemm_contiguous":
            return self._routing.contiguous_rows(tokens)
        if layer.name in self._heads:
            return head_rows(tokens, self._heads[layer.name])
        return token_rows(tokens)


def plan_model(
    config: Mapping[str, Any], tp: int = 1, ep: int = 1, *, extra_experts: int = 0, skip_misaligned: bool = False
) -> Plan:
    """Plans one GPU's share of the model that `config` describes. Any input gives a plan or an `InputError`."""
    _check_count("tp", tp, least=1)
    _check_count("ep", ep, least=1)
    _check_count("extra_experts", extra_experts, least=0)
    model = read_model(config)
    routing = _routing(model, tp, ep, extra_experts)
    shards = model.shards(tp, ep, extra_experts)
    skipped = tuple(shard for shard in shards if isinstance(shard, Skipped))
    if skipped and not skip_misaligned:
        raise misaligned(model, tp, ep, skipped)
    gemms = [shard for shard in shards if isinstance(shard, Layer)]
    dense = {gemm.name: gemm for gemm in gemms if gemm.op == "gemm"}
    grouped = tuple(gemm for gemm in gemms if gemm.op != "gemm")
    whole = _expert_layer(model, grouped, ep)
    layers = *dense.values(), *([whole] if whole else grouped), *rowwise_layers(model, tp, dense)
    return Plan(layers, skipped, grouped if whole else (), routing, rows_per_token(model, tp))


def _expert_layer(model: Model, grouped: Sequence[Layer], ep: int) -> Layer | None:
    """None if the op cannot run these experts: they have another activation, or one of their weights is skipped."""
    if not (model.experts and model.experts.each.activation.silu_mul and len({each.name for each in grouped}) == 2):
        return None
    down = grouped[-1]
    variant = variant_of(top_k=model.experts.top_k, total=down.groups * ep)
    return Layer("experts", "experts", down.k, down.n, down.groups, variant)


def _routing(model: Model, tp: int, ep: int, extra_experts: int) -> Routing | None:
    if model.experts:
        groups = model.experts.per_gpu(ep, extra_experts)
        if groups > MAX_COUNT:
            raise InputError("extra_experts", f"gives each GPU {groups:,} experts, and the most is {MAX_COUNT:,}")
        return Routing(model.experts.top_k, groups, tp, ep)
    if ep > 1:
        raise InputError("ep", f"the model has no experts, so it must be 1, not {ep}")
    if extra_experts:
        raise InputError("extra_experts", f"the model has no experts, so it must be 0, not {extra_experts}")
    return None


def _check_count(name: str, value: int, least: int) -> None:
    if type(value) is not int or not least <= value <= MAX_COUNT:
        raise InputError(name, f"must be a whole number from {least} to {MAX_COUNT:,}, not {shown(value)}")


def _check_tokens(tokens: Sequence[int]) -> None:
    if not tokens:
        raise InputError("m", "give at least one token count, or leave it out for the default ones")
    for count in tokens:
        if type(count) is not int or count < 1:
            raise InputError("m", f"a token count must be a whole number of at least 1, not {shown(count)}")
