"""What becomes of each weight of a model: its format, and whether a plug-in takes it.

Sizes and formats are checked by `ops.eligibility`, as in the plug-ins.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tilebook.kernels.experts.activation import Activation
from tilebook.kernels.formats import BF16, WeightFormat
from tilebook.kernels.sizes import round_up
from tilebook.tuner.ops import eligibility
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.plans.checkpoint import Checkpoint, Quantization
from tilebook.tuner.plans.reading.experts import Routed
from tilebook.tuner.plans.reading.model import Model
from tilebook.tuner.plans.reading.weights import Block, Handling, Split, Weight

_CUTLASS_ALIGNMENT = 16
_REASONS = {
    Handling.SENSITIVE: "fp8 checkpoints keep it in bf16",
    Handling.UNQUANTIZED: "the engines run it in bf16",
    Handling.OWN_KERNEL: "the model multiplies by its weight itself",
}


class Assignment(NamedTuple):
    """A weight goes to our kernels or stays on the engine's, in the layers that have it in one format."""

    block: Block
    weight: Weight
    quantization: Quantization
    layers: int
    reason: str | None = None
    """Why it is not taken."""
    misaligned: bool = False
    """It would be taken at another tp or ep."""
    op_shapes: tuple[OpShape, ...] = ()
    """Its own op, and then its quantiser's. Both weights of the routed experts have the one op that runs them."""

    @property
    def format(self) -> WeightFormat:
        return self.quantization.format

    @property
    def linear(self) -> eligibility.Linear:
        given, n = self.quantization, round_up(self.weight.n, self.quantization.padded_to)
        return eligibility.Linear(n, self.weight.k, given.format, static=given.static, bounded=given.bounded)


class KernelAssigner:
    def __init__(self, model: Model, checkpoint: Checkpoint, engine: str) -> None:
        self.model, self._checkpoint, self._engine = model, checkpoint, engine
        self._dtype = "bf16" if checkpoint.assumed else model.dtype
        self._stored = {block: [self._how_stored(block, w) for w in block.weights(Split())] for block in model.blocks}

    def assignments(self, split: Split) -> Iterator[Assignment]:
        for block, stored in self._stored.items():
            weights = block.weights(split)
            for weight, counts in zip(weights, stored, strict=True):
                for (quantization, reason), count in counts.items():
                    assignment = Assignment(block, weight, quantization, count, reason)
                    yield assignment if reason else self._assigned(assignment, weights, split)

    def _how_stored(self, block: Block, weight: Weight) -> Counter[tuple[Quantization, str | None]]:
        """The number of layers that have it in each format, with the reason if it is left however it is split."""
        modules, routed = tuple(block.scope + name for name in weight.modules), isinstance(block, Routed)
        together = block.weights(Split()) if routed else [weight]
        found = (self._checkpoint.look_up(layer, modules, routed=routed) for layer in self.model.blocks[block])
        return Counter(self._stored_as(quantization, weight, together) for quantization in found)

    def _stored_as(
        self, quantization: Quantization, weight: Weight, together: list[Weight]
    ) -> tuple[Quantization, str | None]:
        format, assumed = quantization.format, self._checkpoint.assumed
        # Row-wise fp8 is made as the model loads, when the engine spares nothing.
        if weight.handling is Handling.UNQUANTIZED or (
            assumed and format.blockwise and weight.handling is Handling.SENSITIVE
        ):
            return Quantization(BF16), _REASONS[weight.handling]
        if format == BF16:
            return quantization, "the checkpoint keeps it in bf16"
        if format.rowwise and self._engine != "vllm":
            return quantization, "SGLang's plug-in takes only block fp8"
        if not quantization.known:
            return quantization, f"we know of no such layer in vLLM for {format.name}"
        if reason := quantization.unsupported_reason or eligibility.unsupported_format_reason(format):
            return quantization, reason
        if weight.handling is Handling.OWN_KERNEL:
            return quantization, _REASONS[weight.handling]
        if format.blockwise and (reason := next(filter(None, (each.off_block for each in together)), None)):
            return Quantization(BF16) if assumed else quantization, f"it fits at no tp: even unsplit, {reason}"
        return quantization, None

    def _assigned(self, assignment: Assignment, weights: list[Weight], split: Split) -> Assignment:
        block, weight, format = assignment.block, assignment.weight, assignment.format
        for each in (weight, *weights) if isinstance(block, Routed) else (weight,):
            if reason := each.uneven or (each.off_block if format.blockwise else None):
                return assignment._replace(reason=reason, misaligned=True)
        layer: eligibility.Linear | eligibility.Experts
        if isinstance(block, Routed) and self._engine == "vllm":  # SGLang has its own activation between two GEMMs
            down, groups = weights[-1], block.per_gpu(split)
            layer = eligibility.Experts(down.k, down.n, groups, block.top_k, groups * split.ep, format)
            layer = layer._replace(activation=Activation(block.each.activation.name), biased=block.biased)
        else:
            layer = assignment.linear
            # vLLM pads a weight for CUTLASS, after it has chosen a kernel.
            if format.rowwise and not layer.unsupported_reason():
                layer = layer._replace(n=round_up(weight.n, _CUTLASS_ALIGNMENT))
        reason = layer._replace(dtype=self._dtype).unsupported_reason()
        return assignment._replace(reason=reason, op_shapes=() if reason else tuple(layer.op_shapes()))
