"""What becomes of each weight of a model: its format, and whether a plug-in takes it.

Sizes and formats are checked by `ops.eligibility`, as in the plug-ins.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tilebook.kernels.formats import BF16, FP8_BLOCK, MXFP4, WeightFormat
from tilebook.kernels.sizes import round_up
from tilebook.tuner.ops import eligibility
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.plans.checkpoint import Checkpoint, Quantization
from tilebook.tuner.plans.reading.experts import Routed
from tilebook.tuner.plans.reading.model import Model
from tilebook.tuner.plans.reading.weights import Block, Handling, Split, Weight
from tilebook.tuner.plans.rows import Rows, sequence_parallel_rows, token_rows

_FP32 = WeightFormat("fp32", 32)
_CUTLASS_ALIGNMENT = 16
_WIDTH_MULTIPLES = {MXFP4: 64, BF16: 32}
"""vLLM pads an expert's width to these for its default back ends on Hopper, before we see it."""

_Stored = tuple[Quantization, str | None]
"""With the reason if it is left, however it is split."""


class Assignment(NamedTuple):
    """A weight goes to our kernels or stays on the engine's, in the layers that have it in one format."""

    block: Block
    weight: Weight
    quantization: Quantization
    layers: int
    rows: Rows
    reason: str | None = None
    """Why it is not taken."""
    misaligned: bool = False
    """It would be taken at another tp or ep."""
    op_shapes: tuple[OpShape, ...] = ()
    """Its own op, and then its quantizer's. Both weights of the routed experts have the one op that runs them."""

    @property
    def format(self) -> WeightFormat:
        return self.quantization.format

    @property
    def scaling(self) -> str:
        """How a step of ours in front of it quantizes."""
        return self.linear.scaling if self.op_shapes else ""

    @property
    def linear(self) -> eligibility.Linear:
        given, n = self.quantization, round_up(self.weight.n, self.quantization.padded_to)
        return eligibility.Linear(n, self.weight.k, given.format, static=given.static, bounded=given.bounded)


class KernelAssigner:
    def __init__(self, model: Model, checkpoint: Checkpoint, engine: str) -> None:
        self.model, self._checkpoint, self._engine = model, checkpoint, engine
        self._stored = {block: [self._how_stored(block, w) for w in block.weights(Split())] for block in model.blocks}

    def assignments(self, split: Split) -> Iterator[Assignment]:
        for block, stored in self._stored.items():
            weights = block.weights(split)
            for weight, counts in zip(weights, stored, strict=True):
                rows = partial(sequence_parallel_rows, tp=split.tp) if weight.sequence_parallel else token_rows
                for (quantization, reason), count in counts.items():
                    assignment = Assignment(block, weight, quantization, count, rows, reason)
                    yield assignment if reason else self._assigned(assignment, weights, split)

    def _how_stored(self, block: Block, weight: Weight) -> Counter[_Stored]:
        """The number of layers that have it in each format."""
        modules, routed = tuple(block.scope + name for name in weight.modules), isinstance(block, Routed)
        together = block.weights(Split()) if routed else [weight]
        off_block = next(filter(None, (each.off_block for each in together)), None)
        found = (self._checkpoint.look_up(layer, modules, routed=routed) for layer in self.model.blocks[block])
        return Counter(self._stored_as(each, weight.handling, off_block, routed=routed) for each in found)

    def _stored_as(
        self, quantization: Quantization, handling: Handling, off_block: str | None, *, routed: bool
    ) -> _Stored:
        # Row-wise fp8 is made as the model loads, when the engine spares nothing.
        to_blocks = self._checkpoint.assumed and quantization.format == FP8_BLOCK
        if handling in (Handling.UNQUANTIZED, Handling.FP32) or (to_blocks and handling is Handling.SENSITIVE):
            quantization = Quantization(BF16)
        format, reason = quantization.format, quantization.unsupported_reason
        if self._engine == "sglang" and (format.bits == 4 if routed else format != FP8_BLOCK):
            reason = f"SGLang's plug-in takes {'no 4-bit experts' if routed else 'only block-fp8 linears'}"
        elif not quantization.known:
            reason = f"we know of no such layer in vLLM for {format.name}"
        elif handling is Handling.OWN_KERNEL:
            reason = "the model multiplies by its weight itself"
        elif handling is Handling.FP32:
            quantization, reason = Quantization(_FP32), "vLLM runs it in fp32"
        elif format == FP8_BLOCK and off_block:
            return Quantization(BF16) if to_blocks else quantization, f"it fits at no tp: even unsplit, {off_block}"
        return quantization, reason

    def _assigned(self, assignment: Assignment, weights: list[Weight], split: Split) -> Assignment:
        block, weight, format = assignment.block, assignment.weight, assignment.format
        layer: eligibility.Linear | eligibility.Experts = assignment.linear
        if isinstance(block, Routed):
            down, groups = weights[-1], block.per_gpu(split)
            width = round_up(down.k, _WIDTH_MULTIPLES.get(format, 1)) if self._engine == "vllm" else down.k
            layer = eligibility.Experts(width, down.n, groups, block.top_k, groups * split.ep, format)
            layer = layer._replace(activation=block.each.activation, biased=block.biased)
        elif format.rowwise and not layer.unsupported_reason():
            # vLLM pads a weight for CUTLASS, after it has chosen a kernel.
            layer = assignment.linear._replace(n=round_up(weight.n, _CUTLASS_ALIGNMENT))
        reason = layer._replace(dtype=self.model.dtype).unsupported_reason()
        if isinstance(block, Routed):
            reason = self._unsupported_experts_reason(block, format) or reason
        for each in (weight, *weights) if isinstance(block, Routed) else (weight,):
            why = each.uneven or (each.off_block if format == FP8_BLOCK else None)
            if why and (format == FP8_BLOCK or self.model.dtype == "bf16"):  # its shard's sizes then mean nothing
                return assignment._replace(reason=why, misaligned=True)
        return assignment._replace(reason=reason, op_shapes=() if reason else tuple(layer.op_shapes()))

    def _unsupported_experts_reason(self, block: Routed, format: WeightFormat) -> str | None:
        """What the engine's plug-in leaves, whatever the sizes."""
        if self._engine == "sglang" and block.weighs_input:
            return "its router's weights scale the experts' input"
        if block.biased and (format.bits == 8 or self._engine == "sglang"):
            return "the engine interleaves the gate and up rows of these experts"
        return None
