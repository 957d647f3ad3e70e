"""What runs between a model's GEMMs: norms, gates, quantizers and RoPE, as the plug-ins fuse them.

A step writes fp8 only for a GEMM that is in the plan. That GEMM's k is the step's n.
"""

import functools
from collections.abc import Iterator, Sequence

from tilebook.kernels.attention.rope_config import Rope
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.rows.steps import BLOCK, Step
from tilebook.tuner.ops.eligibility import rope_shape, step_shape
from tilebook.tuner.plans.assignments import Assignment
from tilebook.tuner.plans.layers import Planned, planned
from tilebook.tuner.plans.reading.attention import GroupedAttention
from tilebook.tuner.plans.reading.experts import Router
from tilebook.tuner.plans.reading.model import Model
from tilebook.tuner.plans.reading.weights import Block, Split
from tilebook.tuner.plans.rows import head_rows, token_rows


def quantizers(linears: Sequence[Assignment]) -> Iterator[Planned]:
    """One per width, named after the first GEMM that reads that width."""
    first: dict[object, Assignment] = {}
    for gemm in linears:
        for op_shape in gemm.op_shapes[1:]:
            named = first.setdefault(op_shape, gemm)
            yield planned(f"{named.weight.name}.input", op_shape, gemm.layers, gemm.rows, named.format)


class Fusions:
    def __init__(self, model: Model, linears: Sequence[Assignment], split: Split, *, fp8_cache: bool) -> None:
        """`linears` has those that we leave too."""
        self._model, self._linears, self._split, self._fp8_cache = model, linears, split, fp8_cache
        self._norm = Step(norm=model.norm, offset=model.offset_norm and model.norm == "rmsnorm")

    def planned(self) -> Iterator[Planned]:
        yield from self._post_norms() if self._model.post_norm else self._pre_norms()
        for block, layers in self._model.blocks.items():
            # Where the queries come with a gate, one kernel of vLLM's splits that off, and does the norms and RoPE.
            is_vllms = isinstance(block, GroupedAttention) and block.gate == "with_query"
            rope = None if is_vllms else self._rope(block)
            yield from self._inner_norms(block, len(layers), in_rope=is_vllms or (rope is not None and rope.norm))
            if rope and isinstance(block, GroupedAttention):
                yield planned(f"{block.prefix}rotary_emb", rope_shape(rope), len(layers))
        for block in self._model.blocks:
            yield from self._gates(block)

    def _pre_norms(self) -> Iterator[Planned]:
        hidden, with_add, is_first = self._model.hidden, self._norm._replace(add=True), True
        # What a framework without fusions calls for every norm.
        yield from _step("input_layernorm", self._norm, hidden, calls=0)
        for block in self._model.blocks:
            inputs = [weight.name for weight in block.weights(self._split)[:-1] if weight.k == hidden]
            # A bf16 linear beside the first one needs the norm's result as it is, too.
            keep = any(not other.scaling for name in inputs[1:] for other in self._of(block, name))
            for reader in self._of(block, block.weights(self._split)[0].name) if block.norm_name else ():
                if is_first:  # the first layer has no residual to add yet
                    yield from self._in_front(block.norm_name, self._norm, reader, 1, keep=keep)
                yield from self._in_front(block.norm_name, with_add, reader, reader.layers - is_first, keep=keep)
                is_first = False
        yield from _step("final_norm", with_add, hidden, calls=1)

    def _post_norms(self) -> Iterator[Planned]:
        """Each norm's output is also the next residual, so it cannot be written as fp8 alone."""
        hidden, depth = self._model.hidden, len(set().union(*self._model.blocks.values()))
        yield from _step("embeddings_layernorm", self._norm, hidden, calls=1)
        for name in "post_attention_layernorm", "post_mlp_layernorm":
            yield from _step(name, self._norm._replace(add=True), hidden, calls=depth)

    def _inner_norms(self, block: Block, layers: int, *, in_rope: bool) -> Iterator[Planned]:
        for norm in block.norms(self._split):
            readers = self._of(block, norm.feeds)
            rows = functools.partial(head_rows, heads=norm.heads) if norm.heads > 1 else token_rows
            step = Step(norm=norm.op) if norm.op else self._norm
            # The plug-in loads a fused norm's plain form too, in case the graph does not match.
            for each in _step(norm.name, step, norm.n, calls=0 if readers or in_rope else layers):
                yield each._replace(rows=rows, asked=each.asked and not norm.op)
            for reader in readers:
                yield from self._in_front(norm.name, step, reader, reader.layers)

    def _in_front(self, name: str, norm: Step, reader: Assignment, calls: int, keep: bool = False) -> Iterator[Planned]:
        """Only in a graph can the plug-in see which linear reads a norm. A router's norm also feeds the experts."""
        fuses = self._model.compiled and not isinstance(reader.block, Router)
        return _step(name, norm.then(reader.scaling * fuses, keep), reader.weight.k, calls, reader)

    def _gates(self, block: Block) -> Iterator[Planned]:
        if (gate := block.gate_step()) is None:
            return
        last = block.weights(self._split)[-1]
        name = f"{last.name.rpartition('.')[0] or 'self_attn'}.{'act_fn' if gate.packed else 'output_gate'}"
        # Shared experts run inside vLLM's MoE op, and so outside the graph.
        in_graph = self._model.compiled and bool(block.norm_name)
        for down in (each for each in self._of(block, last.name) if each.op_shapes and not each.quantization.bounded):
            step = gate.then(down.scaling)
            if down.scaling == BLOCK and not in_graph:
                yield from (each._replace(asked=self._model.compiled) for each in _step(name, step, last.k, 0, down))
                step = gate.then(BLOCK, keep=True) if self._model.known_mlp else gate
            yield from (each._replace(rows=down.rows) for each in _step(name, step, last.k, down.layers, down))
            if in_graph:
                yield from self._gated_gemms(block, step, down)

    def _gated_gemms(self, block: Block, step: Step, down: Assignment) -> Iterator[Planned]:
        if step._replace(keep=False) == Step(gate="silu", packed=True, quantize=BLOCK):
            for up in (each for each in self._of(block, block.weights(self._split)[0].name) if each.op_shapes):
                if gated := up.linear.gated():
                    yield planned(up.weight.name, gated, min(up.layers, down.layers), up.rows, up.format)

    def _rope(self, block: Block) -> Rope | None:
        model = self._model
        if not (isinstance(block, GroupedAttention) and block.rotary and model.compiled):
            return None
        q_heads, kv_heads = block.local_heads(self._split.tp)
        rope = Rope(block.head_dim, q_heads, kv_heads, block.head_dim, by_token=True)
        if not model.from_transformers:
            rope = rope._replace(by_token=False, rotary=block.rotary, norm=block.qk_norm == "per_head")
            rope = rope._replace(neox=not model.interleaved_rope, fp32_table=model.fp32_rope)
        rope = rope._replace(fp8_query=self._fp8_cache, fp8_cache=self._fp8_cache)
        return None if rope.unsupported_reason() or block.heads % self._split.tp else rope

    def _of(self, block: Block, name: str | None) -> list[Assignment]:
        """One for each format that the layers have this weight in."""
        return [each for each in self._linears if each.weight.name == name and each.block == block]


class SglangFusions(Fusions):
    """That plug-in has no graph. It takes the RMSNorms and the MLPs' activations next to its GEMMs."""

    def planned(self) -> Iterator[Planned]:
        widths = {each.weight.k for each in self._linears if each.op_shapes}
        for each in super().planned():
            yield each if each.layer.k or each.layer.n in widths else each._replace(asked=False)

    def _in_front(self, name: str, norm: Step, reader: Assignment, calls: int, keep: bool = False) -> Iterator[Planned]:
        is_known = self._model.sglang_known_decoder and not isinstance(reader.block, Router)
        return _step(name, norm.then(reader.scaling * is_known, keep=True), reader.weight.k, calls, reader)

    def _gates(self, block: Block) -> Iterator[Planned]:
        if (gate := block.gate_step()) and gate.packed:
            last = block.weights(self._split)[-1]
            for down in (each for each in self._of(block, last.name) if each.op_shapes):
                name = f"{last.name.rpartition('.')[0]}.act_fn"
                step = gate.then(down.scaling * self._model.sglang_known_mlp, keep=True)
                yield from (each._replace(rows=down.rows) for each in _step(name, step, last.k, down.layers, down))
                yield from self._gated_gemms(block, step, down)

    def _rope(self, block: Block) -> None:
        return None


def _step(name: str, step: Step, n: int, calls: int, reader: Assignment | None = None) -> Iterator[Planned]:
    if n % step.width_multiple or (n > MAX_WIDTH and step.kernel != "quantize"):
        return
    format = reader.format if reader and step.quantize else None
    yield planned(name, step_shape(step, n), calls, format=format)
    if step.offset and not step.quantize:  # for callers of the public norms
        yield planned(name, step_shape(step._replace(offset=False), n), 0)._replace(asked=False)
