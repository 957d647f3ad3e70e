"""Puts a model's layers together into one GPU's plan."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_TENSOR
from tilebook.tuner.ops.eligibility import unsupported_size_reason
from tilebook.tuner.plans import steps
from tilebook.tuner.plans.advice import misaligned
from tilebook.tuner.plans.assignments import Assignment, KernelAssigner
from tilebook.tuner.plans.checkpoint import Checkpoint, implied_method, quantization_of, read_checkpoint, uniform
from tilebook.tuner.plans.layers import Layer, Left, Shape, Skipped
from tilebook.tuner.plans.reading.experts import Routed, Router
from tilebook.tuner.plans.reading.fields import MAX_COUNT, shown
from tilebook.tuner.plans.reading.model import Model, dtype_of, nested_sections, read_model
from tilebook.tuner.plans.reading.weights import Split
from tilebook.tuner.plans.rows import Routing
from tilebook.tuner.plans.steps import Planned

_FORMATS = {"block": FP8_BLOCK, "rowwise": FP8_PER_TENSOR}
FORMATS = ("auto", *_FORMATS)
ENGINES = ("vllm", "sglang")

_UNQUANTIZED = (
    "The config names no quantisation, so its weights count as bf16. If the checkpoint has an hf_quant_config.json, "
    "give that too. If it is quantised as it loads, choose the format: --format rowwise for vLLM's --quantization fp8, "
    "fp8_per_tensor or fp8_per_channel, and --format block for fp8_per_block or accelerate(quantize=True)."
)
_FP16 = 'Its dtype is float16. If it is served with --dtype bfloat16, set "dtype": "bfloat16" in a copy of the config.'
_RECORD = "Any model can be tuned without a plan: serve it once with TILEBOOK_RECORD=FILE, then `tune --shapes FILE`"
# SGLang's own quantiser runs in front of its grouped GEMMs, and of a dense one whose input is fp8 already.
_SGLANG_TIMINGS = {"gemm": ("chained", "plain"), "gemm_contiguous": ("plain",), "gemm_masked": ("plain",)}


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
    assumed: bool
    """Whether it was planned in another format than the checkpoint's own."""
    notes: tuple[str, ...] = field(compare=False)
    """What it had to assume, in sentences."""
    engine: str
    _planned: tuple[Planned, ...] = field(repr=False, compare=False)

    @property
    def ops(self) -> list[str]:
        """All that `shapes` can be asked for."""
        return list(dict.fromkeys(layer.op for layer in (*self.layers, *self.on_request)))

    def timings(self, op: str) -> tuple[str, ...]:
        """Those that the engine's plug-in asks for."""
        return _SGLANG_TIMINGS.get(op, ("chained",)) if self.engine == "sglang" else ("chained",)

    def why_empty(self) -> str:
        """One line, for a plan without layers."""
        formats = " and ".join(dict.fromkeys(layer.format for layer in self.left))
        if self.skipped:
            return "every layer that we would take was skipped"
        reasons = dict.fromkeys(layer.reason for layer in self.left if layer.format.startswith("fp8") or self.assumed)
        return f"we take no layer of this model: {next(iter(reasons), f'its weights are {formats}, not fp8')}"

    def shapes(self, tokens: Sequence[int] | None = None, ops: Collection[str] | None = None) -> list[Shape]:
        """The problems to tune for batches of `tokens` tokens, by default the sizes that the engines capture.

        Each comes once. Those of one weight shape are together, by rising m, so a tuner can reuse its inputs.
        `ops` defaults to all of `layers`.
        """
        if tokens is not None:
            check_tokens(tokens)
        rows: dict[Shape, set[int]] = {}
        for layer, rows_for, *_ in self._chosen(ops):
            family = Shape(layer.op, 0, layer.n, layer.k, layer.groups, layer.variant)
            rows.setdefault(family, set()).update(rows_for(tokens))
        return [replace(family, m=m) for family, ms in rows.items() for m in sorted(ms)]

    def layers_of(self, ops: Collection[str] | None = None) -> list[Layer]:
        """Those that `shapes` tunes."""
        return list(dict.fromkeys(each.layer for each in self._chosen(ops)))

    def calls(self, layer: Layer) -> int:
        """How often one step of the model runs the layer."""
        return sum(each.calls for each in self._planned if each.layer == layer)

    def rows(self, layer: Layer, tokens: int) -> int:
        """The layer's m in a batch of so many tokens."""
        return min(next(each for each in self._planned if each.layer == layer).rows([tokens]))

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
            stored = Checkpoint(uniform(_FORMATS[format]), assumed=True)
        else:
            stored = read_checkpoint(nested_sections(config), model.naming, engine)
        assigner = KernelAssigner(model, stored, engine)
    except InputError as error:
        raise InputError(error.field, f"{error.reason}. {_RECORD}") from None
    split = _split(model, tp, ep, dp, extra_experts)
    assignments = list(assigner.assignments(split))
    skipped = tuple(dict.fromkeys(Skipped(v.weight.name, v.reason or "") for v in assignments if v.misaligned))
    if skipped and not skip_misaligned:
        raise misaligned(assigner, split, skipped)
    planned = tuple(_planned(model, assignments, split, engine))
    if not planned and (unknown := next((each for each in assignments if not each.quantization.known), None)):
        raise InputError("model", f"{unknown.reason}, so choose a format with --format. {_RECORD}")
    return Plan(
        layers=tuple(dict.fromkeys(each.layer for each in planned if each.asked)),
        left=tuple(dict.fromkeys(_left(assignments, split))),
        skipped=skipped,
        on_request=tuple(dict.fromkeys(each.layer for each in planned if not each.asked)),
        share=_share(model, assignments, split),
        assumed=stored.assumed,
        notes=notes_of(config, format),
        engine=engine,
        _planned=planned,
    )


def notes_of(config: Mapping[str, Any], format: str) -> tuple[str, ...]:
    """What its plan has to assume, however it is split."""
    sections = nested_sections(config)
    in_fp16 = dtype_of(sections) == "fp16"
    if format != "auto":
        dtype = ", and served with --dtype bfloat16" * in_fp16
        return (f"This is for the model as if it were quantised to {_FORMATS[format].name}{dtype}.",)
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


def _planned(model: Model, assignments: list[Assignment], split: Split, engine: str) -> Iterator[Planned]:
    gemms = [each for each in assignments if each.op_shapes and not isinstance(each.block, Routed)]
    for gemm in gemms:
        yield Planned(_layer(gemm.weight.name, gemm), steps.rows_of(gemm, split), calls=gemm.layers)
    experts = list(_experts(assignments, split, engine))
    yield from experts
    if gemms or any(each.asked for each in experts):
        in_vllm = engine == "vllm"  # SGLang keeps its norms and gates
        # vLLM's plug-in takes the norms only along with a linear that our quantiser feeds.
        fuses = in_vllm and not all(each.quantization.bounded for each in gemms)
        yield from (each._replace(asked=each.asked and fuses) for each in steps.norms(model, gemms, split))
        yield from steps.quantizers(gemms, split)
        yield from (each._replace(asked=in_vllm) for each in steps.gates(gemms, split))


def _experts(assignments: list[Assignment], split: Split, engine: str) -> Iterator[Planned]:
    for assignment in assignments:
        block, weight = assignment.block, assignment.weight
        if not isinstance(block, Routed):
            continue
        routing = Routing(block.top_k, block.per_gpu(split), split.tp, split.ep)
        if assignment.op_shapes and engine == "vllm":
            calls = assignment.layers if weight == block.weights(split)[0] else 0  # one call runs both weights
            yield Planned(_layer("experts", assignment), routing.layer_rows, calls=calls)
        unfit = weight.uneven or weight.off_block or unsupported_size_reason(weight.n, weight.k)
        if assignment.format == FP8_BLOCK and not unfit:
            # SGLang prefills with one of these and decodes with the other.
            for op, rows in ("gemm_contiguous", routing.contiguous_rows), ("gemm_masked", routing.masked_rows):
                layer = Layer(weight.name, op, weight.n, weight.k, routing.groups, format=FP8_BLOCK.name)
                yield Planned(
                    layer, rows, asked=engine == "sglang" and bool(assignment.op_shapes), calls=assignment.layers
                )


def _layer(name: str, assignment: Assignment) -> Layer:
    own = assignment.op_shapes[0]
    return Layer(name, own.op, own.n, own.k, own.groups, own.variant, assignment.format.name)


def _left(assignments: list[Assignment], split: Split) -> Iterator[Left]:
    for assignment in assignments:
        block, weight, format, reason = assignment.block, assignment.weight, assignment.format, assignment.reason
        if reason and not assignment.misaligned and not (isinstance(block, Router) and format == BF16):
            groups = block.per_gpu(split) if isinstance(block, Routed) else 1
            yield Left(weight.name, weight.n, weight.k, groups, format.name, reason)


def _share(model: Model, assignments: list[Assignment], split: Split) -> float:
    routers = sum(
        block.router_size * len(layers) for block, layers in model.blocks.items() if isinstance(block, Routed)
    )
    taken, rest = 0.0, BF16.bits * (routers + model.head_size / split.tp)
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
