"""The row-wise ops between a model's GEMMs: norms, quantisation and the SiLU gate, as vLLM's plug-in fuses them.

An op writes fp8 only for a GEMM that is in the plan. That GEMM's k is the op's n.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.tuner.plans.assignments import Assignment
from tilebook.tuner.plans.layers import Layer
from tilebook.tuner.plans.reading.experts import LatentProjections, Router
from tilebook.tuner.plans.reading.mlp import Mlp
from tilebook.tuner.plans.reading.model import Model
from tilebook.tuner.plans.reading.weights import Split
from tilebook.tuner.plans.rows import head_rows, sequence_parallel_rows, token_rows

Rows = Callable[[Sequence[int] | None], set[int]]


class Planned(NamedTuple):
    layer: Layer
    rows: Rows = token_rows
    """Its values of m, for given token counts."""
    asked: bool = True
    """Whether the plug-in asks for it. If not, it is tuned only on request."""
    calls: int = 0
    """How often one step of the model runs it here."""


def rows_of(gemm: Assignment, split: Split) -> Rows:
    return functools.partial(sequence_parallel_rows, tp=split.tp) if gemm.weight.sequence_parallel else token_rows


def quantizers(gemms: Sequence[Assignment], split: Split) -> Iterator[Planned]:
    """One per width, named after the first GEMM that reads that width."""
    first: dict[object, Layer] = {}
    for gemm in gemms:
        for op_shape in gemm.op_shapes[1:]:
            layer = Layer(
                f"{gemm.weight.name}.input", op_shape.op, op_shape.n, variant=op_shape.variant, format=gemm.format.name
            )
            yield Planned(first.setdefault(op_shape, layer), rows_of(gemm, split), calls=gemm.layers)


def gates(gemms: Sequence[Assignment], split: Split) -> Iterator[Planned]:
    for gemm in gemms:
        mlp, is_last = gemm.block, gemm.weight == gemm.block.weights(split)[-1]
        if (
            isinstance(mlp, Mlp)
            and is_last
            and mlp.merged
            and mlp.activation.name == "silu"
            and not gemm.quantization.bounded
        ):
            fused = gemm.linear.quantizer(silu_mul=True)
            layer = Layer(f"{mlp.name}.act_fn", fused.op, fused.n, variant=fused.variant, format=gemm.format.name)
            yield Planned(layer, rows_of(gemm, split), calls=gemm.layers)


def norms(model: Model, gemms: Sequence[Assignment], split: Split) -> Iterator[Planned]:
    """Norms of 1 + weight, and those that quantise by the row, run on kernels that have no config."""
    gemms = [gemm for gemm in gemms if gemm.format.blockwise]
    stream = _post_norms(model) if model.post_norm else _pre_norms(model, gemms, split)
    for planned in *stream, *_inner_norms(model, gemms, split):
        if planned.layer.n <= MAX_WIDTH:
            yield planned._replace(asked=False) if model.offset_norm else planned


def _pre_norms(model: Model, gemms: Sequence[Assignment], split: Split) -> Iterator[Planned]:
    norm, n = model.norm, model.hidden
    yield Planned(Layer("input_layernorm", norm, n))  # what a framework without fusions calls for every norm
    readers = [gemm for gemm in gemms if gemm.weight == gemm.block.weights(split)[0]]
    for gemm in readers:
        if not isinstance(gemm.block, Mlp | Router | LatentProjections):
            first = int(gemm is readers[0])  # the first layer has no residual to add yet
            yield Planned(_quantizing("input_layernorm", norm, gemm), calls=first)
            yield Planned(_quantizing("input_layernorm", f"add_{norm}", gemm), calls=gemm.layers - first)
    for gemm in readers:
        if isinstance(gemm.block, Mlp) and gemm.block.name == "mlp":
            yield Planned(_quantizing("post_attention_layernorm", f"add_{norm}", gemm), calls=gemm.layers)
    if model.experts:  # the router reads it unquantised
        yield Planned(Layer("post_attention_layernorm", f"add_{norm}", n), calls=len(model.blocks[model.experts]))
    yield Planned(Layer("final_norm", f"add_{norm}", n), calls=1)  # and so does the output head


def _post_norms(model: Model) -> Iterator[Planned]:
    depth = len(set().union(*model.blocks.values()))
    # Each norm's output is also the next residual, so it cannot be written as fp8 alone.
    yield Planned(Layer("embeddings_layernorm", model.norm, model.hidden), calls=1)
    yield Planned(Layer("post_attention_layernorm", f"add_{model.norm}", model.hidden), calls=depth)
    yield Planned(Layer("post_mlp_layernorm", f"add_{model.norm}", model.hidden), calls=depth)


def _inner_norms(model: Model, gemms: Sequence[Assignment], split: Split) -> Iterator[Planned]:
    for block, layers in model.blocks.items():
        for norm in block.norms(split):
            rows = functools.partial(head_rows, heads=norm.heads) if norm.heads > 1 else token_rows
            fed = [gemm for gemm in gemms if gemm.block == block and gemm.weight.name == norm.feeds]
            unfused = len(layers) - sum(gemm.layers for gemm in fed)
            yield Planned(Layer(norm.name, norm.op or model.norm, norm.n), rows, asked=norm.op is None, calls=unfused)
            for gemm in fed:
                yield Planned(_quantizing(norm.name, model.norm, gemm), calls=gemm.layers)


def _quantizing(name: str, op: str, gemm: Assignment) -> Layer:
    return Layer(name, f"{op}_quantize", gemm.weight.k, format=gemm.format.name)
