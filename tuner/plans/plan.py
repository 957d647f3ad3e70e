"""Puts a model's layers together into one GPU's plan."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tilebook.kernels.attention.decode_config import Heads
from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_TENSOR
from tilebook.tuner.ops.eligibility import DecodeAttention, OpShape, routing_op_shape, unsupported_size_reason
from tilebook.tuner.plans import steps
from tilebook.tuner.plans.advice import misaligned
from tilebook.tuner.plans.assignments import Assignment, KernelAssigner
from tilebook.tuner.plans.checkpoint import (
    Checkpoint,
    has_fp8_cache,
    implied_method,
    quantization_of,
    read_checkpoint,
    uniform,
)
from tilebook.tuner.plans.layers import Layer, Left, Planned, Shape, Skipped, planned
from tilebook.tuner.plans.reading.attention import GroupedAttention
from tilebook.tuner.plans.reading.experts import Routed
from tilebook.tuner.plans.reading.fields import MAX_COUNT, shown
from tilebook.tuner.plans.reading.model import Head, Model, dtype_of, nested_sections, read_model
from tilebook.tuner.plans.reading.weights import Split
from tilebook.tuner.plans.rows import Routing, on_grid

_FORMATS = {"block": FP8_BLOCK, "rowwise": FP8_PER_TENSOR}
FORMATS = ("auto", *_FORMATS)
ENGINES = ("vllm", "sglang")

_UNQUANTIZED = (
    "The config names no quantization, so its weights count as bf16. If the checkpoint has an hf_quant_config.json, "
    "give that too. If it is quantized as it loads, choose the format: --format rowwise for vLLM's --quantization fp8, "
    "fp8_per_tensor or fp8_per_channel, and --format block for fp8_per_block or accelerate(quantize=True)."
)
_FP16 = 'Its dtype is float16. If it is served with --dtype bfloat16, set "dtype": "bfloat16" in a copy of the config.'
_RECORD = "Any model can be tuned without a plan: serve it once with TILEBOOK_RECORD=FILE, then `tune --shapes FILE`"


@dataclass(frozen=True)
class Plan:
    """What one GPU runs of a model."""

    layers: tuple[Layer, ...]
    left: tuple[Left, ...]
    skipped: tuple[Skipped, ...]
    """What `skip_misaligned` left out."""
    on_request: tuple[Layer, ...]
    """What the plug-in never asks for, and other callers may: the experts' grouped GEMMs, and some norms."""
    share: float = field(compare=False)
    """Of the bytes of weights that a step of one token reads, those in `layers`."""
    notes: tuple[str, ...] = field(compare=False)
    """What it had to assume, in sentences."""
    engine: str
    _planned: tuple[Planned, ...] = field(repr=False, compare=False)

    @property
    def ops(self) -> list[str]:
        """All that `shapes` can be asked for."""
        return list(dict.fromkeys(layer.op for layer in (*self.layers, *self.on_request)))

    def timings(self, op: str) -> tuple[str, ...]:
        """Those that the plug-in asks for. SGLang's also gets GEMMs whose input its own quantizer has made."""
        return ("chained", "plain") if (self.engine, op) == ("sglang", "gemm") else ("chained",)

    def why_empty(self) -> str:
        """One line, for a plan without layers."""
        if self.skipped:
            return "every layer that we would take was skipped"
        return f"we take no layer of this model: {self.left[0].reason}"

    def shapes(self, tokens: Sequence[int] | None = None, ops: Collection[str] | None = None) -> list[Shape]:
        """The problems to tune for batches of `tokens` tokens, by default the sizes that the engines capture.

        Each comes once. Those of one weight shape are together, by rising m, so a tuner can reuse its inputs.
        `ops` defaults to all of `layers`.
        """
        if tokens is not None:
            check_tokens(tokens)
        rows: dict[Shape, set[int]] = {}
        for layer, _, rows_for, _, dtype in self._chosen(ops):
            family = Shape(layer.op, 0, layer.n, layer.k, layer.groups, layer.variant, dtype)
            rows.setdefault(family, set()).update(on_grid(layer.op, rows_for(tokens)))
        return [replace(family, m=m) for family, ms in rows.items() for m in sorted(ms)]

    def layers_of(self, ops: Collection[str] | None = None) -> list[Layer]:
        """Those that `shapes` tunes."""
        return list(dict.fromkeys(each.layer for each in self._chosen(ops)))

    def calls(self, layer: Layer) -> int:
        """How often one step of the model runs the layer."""
        return sum(each.calls for each in self._planned if each.layer == layer)

    def rows(self, layer: Layer, tokens: int) -> int | None:
        """The layer's m in a batch of so many tokens. None if the engine's kernel runs such batches."""
        rows_for = next(each.rows for each in self._planned if each.layer == layer)
        return min(on_grid(layer.op, rows_for([tokens])), default=None)

    def _chosen(self, ops: Collection[str] | None) -> list[Planned]:
        return [each for each in self._planned if (each.asked if ops is None else each.layer.op in ops)]


def plan_model(
    config: Mapping[str, Any],
    tp: int = 1,
    ep: int = 1,
    *,
    dp: int | None = None,
    extra_experts: int = 0,
    skip_misaligned: bool = False,
    format: str = "auto",
    engine: str = "vllm",
) -> Plan:
    """Plans one GPU's share of the model that `config` describes. Any input gives a plan or an `InputError`."""
    for name, count, least in ("tp", tp, 1), ("ep", ep, 1), ("extra_experts", extra_experts, 0):
        _check_count(name, count, least)
    for name, choice, choices in ("format", format, FORMATS), ("engine", engine, ENGINES):
        if choice not in choices:
            raise InputError(name, f"must be {', '.join(choices[:-1])} or {choices[-1]}, not {shown(choice)}")
    try:
        model = read_model(config)
        if format in _FORMATS:
            model, stored = replace(model, dtype="bf16"), Checkpoint(uniform(_FORMATS[format]), assumed=True)
        else:
            stored = read_checkpoint(nested_sections(config), model.naming, engine)
        assigner, fp8_cache = KernelAssigner(model, stored, engine), has_fp8_cache(nested_sections(config))
    except InputError as error:
        raise InputError(error.field, f"{error.reason}. {_RECORD}") from None
    split = _split(model, tp, ep, dp, extra_experts)
    assignments = list(assigner.assignments(split))
    skipped = tuple(dict.fromkeys(Skipped(v.weight.name, v.reason or "") for v in assignments if v.misaligned))
    if skipped and not skip_misaligned:
        raise misaligned(assigner, split, skipped)
    found = tuple(_planned(model, assignments, split, engine, fp8_cache=fp8_cache))
    takes_fp8 = any(each.op_shapes and each.format != BF16 for each in assignments)
    if not takes_fp8 and (unknown := next((each for each in assignments if not each.quantization.known), None)):
        raise InputError("model", f"{unknown.reason}, so choose a format with --format. {_RECORD}")
    return Plan(
        layers=tuple(dict.fromkeys(each.layer for each in found if each.asked)),
        left=tuple(dict.fromkeys(_left(assignments, split))),
        skipped=skipped,
        on_request=tuple(dict.fromkeys(each.layer for each in found if not each.asked)),
        share=_share(assignments, split),
        notes=notes_of(config, format),
        engine=engine,
        _planned=found,
    )


def notes_of(config: Mapping[str, Any], format: str) -> tuple[str, ...]:
    """What its plan has to assume, however it is split."""
    sections = nested_sections(config)
    in_fp16 = dtype_of(sections) == "fp16"
    if format != "auto":
        dtype = ", and served with --dtype bfloat16" * in_fp16
        return (f"This is for the model as if it were quantized to {_FORMATS[format].name}{dtype}.",)
    if (quantization := quantization_of(sections)) is None:
        return (_UNQUANTIZED,)
    notes = [_FP16] if in_fp16 else []
    if method := implied_method(quantization):
        notes.append(f"Its quantization_config has no quant_method, so it is read as vLLM's --quantization {method}.")
    return tuple(notes)


def _split(model: Model, tp: int, ep: int, dp: int | None, extra_experts: int) -> Split:
    if dp is not None:
        _check_count("dp", dp, least=1)
    if not model.experts:
        if ep > 1:
            raise InputError("ep", f"the model has no experts, so it must be 1, not {ep}")
        if extra_experts:
            raise InputError("extra_experts", f"the model has no experts, so it must be 0, not {extra_experts}")
        return Split(tp)
    if dp is not None and (dp > 1 or ep > tp):
        if ep not in (1, tp * dp):
            raise InputError("dp", f"the experts are spread over tp x dp = {tp * dp} GPUs, so ep cannot be {ep}")
        ep = tp * dp
    split = Split(tp, ep, extra_experts)
    if (groups := model.experts.per_gpu(split)) > MAX_COUNT:
        raise InputError("extra_experts", f"gives each GPU {groups:,} experts, and the most is {MAX_COUNT:,}")
    return split


def _planned(
    model: Model, assignments: list[Assignment], split: Split, engine: str, *, fp8_cache: bool
) -> Iterator[Planned]:
    linears = [each for each in assignments if not isinstance(each.block, Routed)]
    gemms = [each for each in linears if each.op_shapes]
    for gemm in gemms:
        yield planned(gemm.weight.name, gemm.op_shapes[0], gemm.layers, gemm.rows, gemm.format)
    for assignment in assignments:
        if isinstance(assignment.block, Routed):
            yield from _experts(assignment.block, assignment, split, engine)
    if engine == "vllm":
        yield from _attention(model, split, "fp8" if fp8_cache else "bf16")
    if any(each.op_shapes for each in assignments):
        # The plug-ins take norms and gates only along with a linear that they can feed.
        fuses = not all(v.quantization.bounded or isinstance(v.block, Head) for v in gemms)
        kind = steps.Fusions if engine == "vllm" else steps.SglangFusions
        fusions = kind(model, linears, split, fp8_cache=fp8_cache)
        yield from (each._replace(asked=each.asked and fuses) for each in fusions.planned())
        yield from steps.quantizers(gemms)


def _experts(block: Routed, assignment: Assignment, split: Split, engine: str) -> Iterator[Planned]:
    weight, calls = assignment.weight, assignment.layers
    routing = Routing(block.top_k, block.per_gpu(split), split.tp, split.ep)
    if assignment.op_shapes and weight == block.weights(split)[0]:  # one call runs both weights
        yield planned("experts", assignment.op_shapes[0], calls, routing.layer_rows, assignment.format)
        rule = Rule(block.top_k, block.scoring == "sigmoid", block.groups, block.top_groups)
        # vLLM routes where tokens move between GPUs, or where there are spare or folded-in experts.
        is_local = split.ep <= split.tp and not split.extra_experts and block.groups < block.count
        can_route = block.scoring in ("softmax", "sigmoid") and not rule.unsupported_reason(block.count)
        if engine == "vllm" and is_local and can_route:
            yield planned("routing", routing_op_shape(rule, block.count), calls)
    unfit = weight.uneven or weight.off_block or unsupported_size_reason(weight.n, weight.k)
    if assignment.format == FP8_BLOCK and not unfit:
        for op, rows in ("gemm_contiguous", routing.contiguous_rows), ("gemm_masked", routing.masked_rows):
            grouped = planned(weight.name, OpShape(op, weight.n, weight.k, routing.groups), calls, rows, FP8_BLOCK)
            yield grouped._replace(asked=False)


def _attention(model: Model, split: Split, cache: str) -> Iterator[Planned]:
    for block, layers in model.blocks.items():
        # BERT's kind has no cache.
        if isinstance(block, GroupedAttention) and block.is_plain(split.tp) and not model.post_norm:
            layer = DecodeAttention(
                Heads(*block.local_heads(split.tp), block.head_dim, cache), block.window, model.dtype
            )
            if not layer.unsupported_reason():
                own = layer.op_shapes()[0]
                named = Layer(f"{block.prefix}attention", own.op, own.n, own.k, variant=own.variant, format=cache)
                yield Planned(named, len(layers), dtype=cache)


def _left(assignments: list[Assignment], split: Split) -> Iterator[Left]:
    for assignment in assignments:
        block, weight, format, reason = assignment.block, assignment.weight, assignment.format, assignment.reason
        if reason and not assignment.misaligned:
            groups = block.per_gpu(split) if isinstance(block, Routed) else 1
            yield Left(weight.name, weight.n, weight.k, groups, format.name, reason)


def _share(assignments: list[Assignment], split: Split) -> float:
    taken = rest = 0.0
    for assignment in assignments:
        # A token goes to top-k experts, which are spread over ep GPUs. Each group of tp GPUs brings a token.
        reads = assignment.block.top_k / min(split.ep, split.tp) if isinstance(assignment.block, Routed) else 1
        bits = assignment.weight.n * assignment.weight.k * assignment.format.bits * assignment.layers * reads
        taken, rest = (taken + bits, rest) if assignment.op_shapes else (taken, rest + bits)
    return taken / (taken + rest)


def _check_count(name: str, value: int, least: int) -> None:
    if type(value) is not int or not least <= value <= MAX_COUNT:
        raise InputError(name, f"must be a whole number from {least} to {MAX_COUNT:,}, not {shown(value)}")


def check_tokens(tokens: Sequence[int]) -> None:
    if not tokens:
        raise InputError("m", "give at least one token count, or leave it out for the default ones")
    for count in tokens:
        if type(count) is not int or count < 1:
            raise InputError("m", f"a token count must be a whole number of at least 1, not {shown(count)}")
